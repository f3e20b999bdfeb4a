"""The event loop of all servers that run inside the tests. Each leaves its idle SQL processes to the next."""

from contextlib import ExitStack
from functools import cache, partial

from anyio.from_thread import start_blocking_portal

from api.workers.processes import SqlProcesses

_opened = ExitStack()
close = _opened.close


@cache
def portal():
    """It is uvloop, as in `catchment serve`."""
    opened = _opened.enter_context(start_blocking_portal(backend_options={"use_uvloop": True}))
    # After Ctrl+C, a call may still be under way.
    _opened.callback(opened.call, partial(opened.stop, cancel_remaining=True))
    # Idle processes last while any of their users does.
    lasting = SqlProcesses(most_seconds=60)
    _opened.callback(opened.call, lasting.aclose)
    opened.call(lasting.warm_up)
    return opened
