import asyncio


async def rounds(count=20):
    """Lets every task that is ready take that many steps."""
    for _ in range(count):
        await asyncio.sleep(0)


async def started(coroutine):
    task = asyncio.create_task(coroutine)
    await rounds()
    return task


async def cancel(task):
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()


class Gate:
    """Holds up whoever passes, until it is opened."""

    def __init__(self):
        self.reached, self.open = asyncio.Event(), asyncio.Event()

    async def pass_through(self, *_):
        self.reached.set()
        await self.open.wait()

    async def holding(self, coroutine):
        """The coroutine's task, once that has come to the gate."""
        task = asyncio.create_task(coroutine)
        task.add_done_callback(lambda _: self.reached.set())
        await self.reached.wait()
        assert not task.done(), task.exception()
        return task
