"""Serving retrievals: from the cache if it can, in turn if there is a deadline, and never stale."""

import asyncio
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from functools import partial

from agentkit.errors import DeadlineError, OverloadError
from agentkit.knowledge.embedding import Embedding
from agentkit.knowledge.evidence import EVERYTHING, Evidence, Tier
from agentkit.knowledge.live.replica import Replica
from agentkit.knowledge.live.snapshot import Snapshot
from agentkit.knowledge.retrieval.cached import Results, key_of
from agentkit.knowledge.retrieval.request import Request
from agentkit.knowledge.retrieval.tiers import Retriever
from agentkit.knowledge.search.encoder import OnnxEncoder
from agentkit.runtime import meters, tracing
from agentkit.runtime.admission import GATE, MOST_AWAY, Level, Priority, Turn
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.once import Once
from agentkit.runtime.threads import DaemonPool, Job

# A thread is taken with the turn, so there must always be one beside those that wait on something else.
_POOL, _UNQUEUED = DaemonPool(2 * MOST_AWAY), DaemonPool(256)
_FIRST_QUESTION = "Which of them was it that Someone gave to the others?"


class Server:
    """One knowledge base's retrievals."""

    def __init__(self, replica: Replica, embedding: Embedding, cache: int) -> None:
        self._replica, self._embedding = replica, embedding
        self._retriever = Retriever(embedding.encoder(replica.snapshot.encoder))
        self._results = Results(cache) if cache else None
        self._catching_up, self._checking = Once(), Once()
        if self._results is not None:
            replica.on_change = self._results.clear

    def retriever(self, snapshot: Snapshot) -> Retriever:
        """Give the retriever that has the snapshot's encoder."""
        retriever, encoder = self._retriever, self._embedding.encoder(snapshot.encoder)
        if retriever.encoder is not encoder:
            retriever = self._retriever = Retriever(encoder)
        return retriever

    def warm(self, encoder_is_up: bool = False) -> None:
        """Ask a first question, since loading libraries and an ONNX model holds up every thread."""
        retriever = self.retriever(snapshot := self._replica.snapshot)
        if snapshot.mark.facts:
            at_hand = isinstance(retriever.encoder, OnnxEncoder) and retriever.encoder.is_downloaded
            tier: Tier = "full" if encoder_is_up or at_hand else "subgraph"
            retriever.retrieve(retriever.scene(snapshot, None), Request(_FIRST_QUESTION, tier=tier))

    def retrieve(self, request: Request, priority: Priority) -> Evidence:
        """Serve a request on this thread."""
        with tracing.retrieval(request.text, request.k) as note:
            with request.timings.stage("retrieve"):
                evidence = self._at_once(request, priority) or self._serve(request)
            return note(_finished(evidence, request))

    async def aretrieve(self, request: Request, priority: Priority) -> Evidence:
        """Serve a request on another thread, unless that would cost more than serving it."""
        with tracing.retrieval(request.text, request.k) as note:
            with request.timings.stage("retrieve"):
                evidence = self._at_once(request, priority) or await self._apart(request)
            return note(_finished(evidence, request))

    def _at_once(self, request: Request, priority: Priority) -> Evidence | None:
        """Give what is cached, or the summary if there is no room. Otherwise give the request its place."""
        seconds, snapshot = request.deadline.timeout, self._replica.surely_current()
        if seconds == 0:
            return self._shed(request) if snapshot else None
        if snapshot and self._results is not None:
            key = key_of(snapshot, snapshot.graph(request.scope), request)
            if cached := self._results.hit(key):
                return cached.evidence()
        if seconds is None or request.tier == "schema":
            return None
        request.level = GATE.level(priority, seconds)
        if request.level < Level.SHED:
            request.turn = Turn(priority)
        elif priority == "low":
            meters.count("refusal", priority)
            raise OverloadError("Retrieval is at its capacity, and refuses low priority. Try again shortly.")
        elif snapshot:
            return self._shed(request)
        return None

    async def _apart(self, request: Request) -> Evidence:
        """Wait for the turn without a thread, so that a queue of any length keeps its order of priority."""
        work = partial(copy_context().run, self._serve, request)
        if request.deadline.timeout is None:
            return await asyncio.to_thread(work)
        if not (turn := request.turn):
            return await asyncio.wrap_future(_UNQUEUED.submit(work))
        served: Future[Evidence] = Future()
        served.set_running_or_notify_cancel()  # Once it has the turn, it must run, to pass it on.

        def settle(job: Job[Evidence]) -> None:
            try:
                served.set_result(job.result())
            except BaseException as error:
                served.set_exception(error)

        result = asyncio.wrap_future(served)
        turn.ask(lambda: _POOL.start(work, settle))
        try:
            await asyncio.wait([result], timeout=request.deadline.left)
            return self._shed(request) if not result.done() and turn.withdraw() else await result
        except asyncio.CancelledError:
            result.cancel()
            turn.withdraw()
            raise

    def _shed(self, request: Request) -> Evidence:
        """Give the summary, waiting for nothing."""
        request.level, request.deadline, request.turn = Level.SHED, Deadline(0), None
        return self._serve(request)

    def _serve(self, request: Request) -> Evidence:
        try:
            if request.turn:
                with request.timings.stage("queue"), suppress(DeadlineError):
                    request.turn.take(request.deadline)
            snapshot = self._current(request)
            while not self._embedding.knows(
                snapshot.encoder
            ):  # Checking another writer's encoder calls ours.
                request.wait("prepare", self._checking.of(partial(self.retriever, snapshot)))
            retriever = self.retriever(snapshot)
            find = partial(retriever.retrieve, scene := retriever.scene(snapshot, request.scope), request)
            if self._results is None or request.deadline.left == 0:
                return find()
            key = key_of(snapshot, scene.graph, request)
            return self._results.serve(key, find, request, lambda: self._replica.snapshot is not snapshot)
        except DeadlineError:
            return Evidence("schema", degraded=True)  # The snapshot at hand may hold what has been removed.
        finally:
            if request.turn:
                request.turn.end()

    def _current(self, request: Request) -> Snapshot:
        """Give a snapshot with every write that was acknowledged before the request."""
        if request.deadline.timeout is None:
            return self._replica.current()
        for _ in range(2):  # The first call that is waited for may have begun before the last write.
            if not self._replica.behind(wait=False):
                break
            request.wait("catch up", self._catching_up.of(self._replica.current))
        return self._replica.snapshot


def _finished(evidence: Evidence, request: Request) -> Evidence:
    evidence.timings, evidence.question = request.timings, request.text
    if request.text != EVERYTHING:  # An agent's prompt asks for that, and no user.
        meters.count("tier", evidence.tier)
        meters.record(request.timings)
    return evidence
