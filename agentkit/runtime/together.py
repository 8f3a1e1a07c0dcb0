"""Several sequences of work at once."""

from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from agentkit.runtime.cancelling import patience
from agentkit.runtime.threads import Job
from agentkit.runtime.work import NEVER, POOL, Work, stop

Strand = Generator[Work, None, None]


def together(strands: Sequence[Strand]) -> Work:
    """Give work that ends when every strand has. Each piece of a strand keeps its own deadline.

    Only the pieces run on other threads. The strands' own code stays on the thread that does this work.
    """
    return Work(NEVER, partial(_on_threads, strands), partial(_in_tasks, strands))


def in_turn(strand: Generator[Work, None, Any]) -> Work:
    """Give work that does a strand's pieces one by one, and whose result is what the strand returns."""

    def do() -> Any:
        with closing(strand):
            try:
                while True:
                    next(strand).do()
            except StopIteration as end:
                return end.value

    async def ado() -> Any:
        with closing(strand):
            try:
                while True:
                    await next(strand).ado()
            except StopIteration as end:
                return end.value

    return Work(NEVER, do, ado)


def _on_threads(strands: Sequence[Strand]) -> None:
    ended: SimpleQueue[Job[Any]] = SimpleQueue()
    running: dict[Job[Any], tuple[Work, Strand]] = {}

    def advance(strand: Strand) -> None:
        for work in strand:
            if work.deadline.left:
                running[POOL.start(work.whole, ended.put)] = work, strand
                return
            work.settle(work.deadline.check)

    try:
        for strand in strands:
            advance(strand)
        while running:
            waits = [patience(work.deadline) for work, _ in running.values()]
            with suppress(Empty):
                ended.get(timeout=min((wait for wait in waits if wait is not None), default=None))
            for job, (work, strand) in list(running.items()):
                if job.done or not work.deadline.left:
                    job.wanted = False
                    work.settle(job.result if job.done else work.deadline.check)
                    del running[job]
                    advance(strand)
    finally:
        for job in running:
            job.wanted = False


async def _in_tasks(strands: Sequence[Strand]) -> None:
    import asyncio

    async def follow(strand: Strand) -> None:
        with closing(strand):
            for work in strand:
                await work.ado()

    tasks = [asyncio.ensure_future(follow(strand)) for strand in strands]
    try:
        await asyncio.wait(tasks)  # gather would wait for a task that ignores its cancellation.
    finally:
        await stop(tasks, NEVER)
    for task in tasks:
        task.result()
