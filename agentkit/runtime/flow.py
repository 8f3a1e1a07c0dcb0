"""A call to foreign code that gives pieces on the way to its value."""

import threading
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from agentkit.errors import DeadlineError
from agentkit.runtime.cancelling import patience
from agentkit.runtime.threads import take
from agentkit.runtime.work import CLEAN_UP, POOL, Work, within

_END = object()


class Flow(Work):
    """Work whose `call` gives an iterator, and whose `acall` an async one.

    Items of the class `piece` are passed on, and any other is the result. The iterator is read and closed
    by one thread or task, since a connection or a timeout inside it may be tied to that.
    """

    def pieces(self, piece: type) -> Generator[Any, None, None]:
        """Make the call, until it ends, the deadline passes or this generator is closed."""
        items = self._read() if patience(self.deadline) is None else self._read_on_time()
        try:
            for item in items:
                if isinstance(item, piece):
                    yield item
                else:
                    self._value = item
        except Exception as error:
            self._error = error
        finally:
            items.close()

    async def apieces(self, piece: type) -> AsyncGenerator[Any, None]:
        """The same, without blocking the event loop."""
        import asyncio

        queue: asyncio.Queue[Any] = asyncio.Queue()
        stop, loop = threading.Event(), asyncio.get_running_loop()
        if self.acall:
            reader: asyncio.Future[None] = asyncio.ensure_future(self._apump(queue.put_nowait))
        else:

            def put(item: object) -> None:
                with suppress(RuntimeError):  # The loop is closed, so nobody waits.
                    loop.call_soon_threadsafe(queue.put_nowait, item)

            reader = asyncio.wrap_future(POOL.submit(lambda: self._pump(put, stop)))
        try:
            while True:
                self.deadline.check()
                item = await within(self.deadline, queue.get()) if queue.empty() else queue.get_nowait()
                if item is _END:
                    return
                if isinstance(item, piece):
                    yield item
                else:
                    self._value = item
        except DeadlineError as error:
            self._error = error
        finally:
            stop.set()
            if reader.cancel():
                await asyncio.wait([reader], timeout=CLEAN_UP)

    def _read(self) -> Generator[Any, None, None]:
        yield from self.call()  # Closing this closes that.

    def _read_on_time(self) -> Generator[Any, None, None]:
        queue: SimpleQueue[Any] = SimpleQueue()
        stop = threading.Event()
        reader = POOL.submit(lambda: self._pump(queue.put, stop))
        try:
            while (item := take(queue, self.deadline)) is not _END:
                self.deadline.check()
                yield item
        finally:
            stop.set()
            reader.cancel()

    def _pump(self, put: Callable[[Any], None], stop: threading.Event) -> None:
        items = self._read()
        try:
            for item in items:
                if stop.is_set():
                    items.close()
                put(item)
        except Exception as error:
            self._error = error
        finally:
            put(_END)

    async def _apump(self, put: Callable[[Any], None]) -> None:
        try:
            assert self.acall
            items: Any = self.acall()
            try:
                async for item in items:
                    put(item)
            finally:
                if hasattr(items, "aclose"):
                    await items.aclose()
        except Exception as error:
            self._error = error
        finally:
            put(_END)
