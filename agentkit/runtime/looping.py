"""An event loop for one coroutine, which leaves nothing behind that would keep the process alive."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from agentkit.runtime.threads import DaemonPool

T = TypeVar("T")

_POOL = DaemonPool(1024)  # Its own, so that what hangs here takes no thread from sync calls.


class _Daemons(ThreadPoolExecutor):
    """Serves `asyncio.to_thread`. A loop takes no other class, whose own threads would block exit."""

    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return _POOL.submit(partial(function, *args, **kwargs))


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    """Do what `asyncio.run` does."""
    with asyncio.Runner() as runner:
        runner.get_loop().set_default_executor(_Daemons())
        return runner.run(coroutine)
