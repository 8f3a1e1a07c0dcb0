"""A function that runs in a process of its own, fed with lines of JSON.

`multiprocessing` would import the user's `__main__` again, or fork a process that holds threads.
This starts a bare interpreter instead, which exits as soon as its parent's end of the pipe closes.
"""

import contextlib
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future, InvalidStateError
from importlib import import_module
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, cast

from agentkit.errors import AgentKitError

_START = "import sys; sys.path.append(sys.argv[1]); from agentkit.runtime.worker import serve; serve()"


class Worker:
    """Calls `module.function(request, check)` in another process, one request at a time.

    `check()` raises once the request's future is cancelled. The process starts with the first
    request, and again after it dies. Failures are raised as `error`. A function that is a generator
    sends what it yields to the request's `on_item`, and its result is what it returns.
    """

    def __init__(self, module: str, function: str, error: type[AgentKitError]) -> None:
        self._target = (module, function)
        self._error = error
        self._lock = threading.Lock()
        self._child: _Child | None = None

    def submit(self, request: Any, on_item: Callable[[Any], None] = lambda _: None) -> Future[Any]:
        """Queue a request. It, its items and its result are JSON data. `on_item` must not block or raise."""
        with self._lock:
            if not (self._child and self._child.usable):
                self._child = _Child(self._target, self._error)
            return self._child.submit(request, on_item)

    def close(self) -> None:
        """End the process, failing the requests that it still holds."""
        with self._lock:
            if self._child and self._child.usable:
                self._child.process.kill()
                self._child.process.wait()


class _Child:
    def __init__(self, target: tuple[str, str], error: type[AgentKitError]) -> None:
        # -P keeps the working folder off the path, where a user's file could shadow a library.
        command = [sys.executable, "-P", "-c", _START, str(Path(__file__).parents[2]), *target]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._error = error
        self._owner = os.getpid()
        self._ids = itertools.count()
        self._waiting: dict[int, tuple[Future[Any], Callable[[Any], None]]] = {}
        self._writing = threading.Lock()
        threading.Thread(target=self._listen, name="agentkit-worker", daemon=True).start()

    @property
    def usable(self) -> bool:
        return self._owner == os.getpid() and self.process.poll() is None

    def submit(self, request: Any, on_item: Callable[[Any], None]) -> Future[Any]:
        number = next(self._ids)
        future: Future[Any] = Future()
        self._waiting[number] = future, on_item
        future.add_done_callback(lambda _: future.cancelled() and self._send({"id": number}))
        if not self._send({"id": number, "request": request}):
            self._fail(number)
        return future

    def _send(self, message: dict[str, Any]) -> bool:
        with self._writing, contextlib.suppress(OSError):
            _write(cast(IO[bytes], self.process.stdin), message)
            return True
        return False

    def _listen(self) -> None:
        for line in cast(IO[bytes], self.process.stdout):
            if line.endswith(b"\n"):  # A process that dies may leave half a line.
                self._settle(json.loads(line))
        for number in list(self._waiting):
            self._fail(number)

    def _fail(self, number: int) -> None:
        problem = (
            f"The worker process ended with status {self.process.wait()}; -9 often means that memory "
            "ran out. The next request starts a new one."
        )
        self._settle({"id": number, "error": problem})

    def _settle(self, reply: dict[str, Any]) -> None:
        if "item" in reply:
            if waiting := self._waiting.get(reply["id"]):
                waiting[1](reply["item"])
        elif waiting := self._waiting.pop(reply["id"], None):
            future = waiting[0]
            with contextlib.suppress(InvalidStateError):  # It was cancelled.
                if "error" in reply:
                    future.set_exception(self._error(reply["error"]))
                else:
                    future.set_result(reply["result"])


def serve() -> None:
    """Be the worker process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not land among the replies.
    requests: SimpleQueue[dict[str, Any]] = SimpleQueue()
    wanted: set[int] = set()

    def listen() -> None:
        try:
            for message in map(json.loads, sys.stdin.buffer):
                if "request" in message:
                    wanted.add(message["id"])
                    requests.put(message)
                else:
                    wanted.discard(message["id"])
        finally:
            os._exit(0)

    def check() -> None:
        if message["id"] not in wanted:
            raise AgentKitError("The request was cancelled.")

    def relay(items: Generator[Any, None, Any]) -> Any:
        try:
            while True:
                _write(replies, {"id": message["id"], "item": next(items)})
        except StopIteration as end:
            return end.value

    threading.Thread(target=listen, daemon=True).start()
    module, name = sys.argv[2:]
    while True:
        message = requests.get()
        try:
            function: Callable[[Any, Callable[[], None]], Any] = getattr(import_module(module), name)
            result = function(message["request"], check)
            reply = {"result": relay(result) if isinstance(result, Generator) else result}
        except Exception as error:
            reply = {"error": str(error) if isinstance(error, AgentKitError) else repr(error)}
        wanted.discard(message["id"])
        _write(replies, {"id": message["id"], **reply})


def _write(pipe: IO[bytes], message: dict[str, Any]) -> None:
    pipe.write(json.dumps(message).encode() + b"\n")
    pipe.flush()
