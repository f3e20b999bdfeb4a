"""Operations run on the server's event loop, where heavy ones side by side would leave producers no time."""

import asyncio
import time

_STRETCH_SECONDS = 0.5
# A write takes dozens of rounds of the loop, so one long sleep, which another operation can fill, would not do.
_ROUNDS, _ROUND_SECONDS = 60, 0.001
# A stretch that ran over is followed by a longer gap.
_SHARE = 0.25


class Turns:
    """One operation's. After each stretch it waits in line with the other heavy ones, and leaves a gap."""

    def __init__(self, line: asyncio.Lock) -> None:
        self._line = line
        self._until = time.monotonic() + _STRETCH_SECONDS
        self._gap: asyncio.Task[None] | None = None
        self._gap_ended = asyncio.Event()

    async def give_way(self) -> None:
        # Its resolvers all wait for the same gap, so that they go on together and still share their loads.
        while (overdue := time.monotonic() - self._until) > 0:
            if self._gap is None:
                self._gap_ended.clear()
                self._gap = asyncio.create_task(self._leave_gap(overdue))
            await self._gap_ended.wait()

    async def _leave_gap(self, overdue: float) -> None:
        async with self._line:
            for _ in range(_ROUNDS):
                await asyncio.sleep(_ROUND_SECONDS + min(overdue, 1) * _SHARE / _ROUNDS)
        self._gap, self._until = None, time.monotonic() + _STRETCH_SECONDS
        self._gap_ended.set()
