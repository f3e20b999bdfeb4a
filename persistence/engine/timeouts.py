import asyncio
from types import TracebackType

_LATE_SECONDS = 0.5


class LoopAwareTimeout:
    """A timeout that is extended if the event loop was blocked when it ran out: the reply may be waiting unread."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._timeout = seconds, asyncio.timeout(None)
        self._loop = asyncio.get_running_loop()

    @property
    def has_run_out(self) -> bool:
        return self._timeout.expired()

    async def __aenter__(self) -> None:
        await self._timeout.__aenter__()
        self._wait(self._seconds)

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._timer.cancel()
        await self._timeout.__aexit__(kind, error, traceback)

    def _wait(self, seconds: float) -> None:
        self._timer = self._loop.call_later(seconds, self._run_out, self._loop.time() + seconds)

    def _run_out(self, due: float) -> None:
        if self._loop.time() - due > _LATE_SECONDS:
            self._wait(_LATE_SECONDS)
        else:
            self._timeout.reschedule(due)
