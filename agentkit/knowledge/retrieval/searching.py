"""The work of one tier: reading the question against the graph, finding passages, and crossing between."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from agentkit.knowledge.evidence import Evidence, Tier
from agentkit.knowledge.reading.guessing import guess
from agentkit.knowledge.reading.lessons import Taught
from agentkit.knowledge.reading.linking import link
from agentkit.knowledge.reading.question import Question
from agentkit.knowledge.reading.reader import Reader, Reading
from agentkit.knowledge.reading.scene import Scene
from agentkit.knowledge.retrieval.bridges import follow_passages, names_reached
from agentkit.knowledge.retrieval.deciding import decide
from agentkit.knowledge.retrieval.encoding import Encoding
from agentkit.knowledge.retrieval.passages import search_passages
from agentkit.knowledge.retrieval.request import Request
from agentkit.knowledge.retrieval.subgraph import fill
from agentkit.knowledge.store.log import Array
from agentkit.knowledge.store.terms import HAS_PASSAGE
from agentkit.runtime.admission import Level
from agentkit.runtime.deadline import Deadline


class Search:
    """One request against one scene."""

    def __init__(
        self, scene: Scene, request: Request, encoding: Encoding | None, taught: Taught | None
    ) -> None:
        self.scene, self.request, self.question = scene, request, Question(request.text)
        self._encoding, self._taught = encoding, taught

    def run(self, tier: Tier) -> tuple[Evidence, bool]:
        """Give a tier's evidence, and whether the deadline cut a walk short. Raises DeadlineError."""
        scene, request, question = self.scene, self.request, self.question
        evidence, timings, full = Evidence(tier), request.timings, tier == "full"
        # With no encoder, the subgraph tier is the highest, and does all that it can.
        thorough = (full or not self._encoding) and request.level == Level.WHOLE
        reader, verdict = None, None
        if scene.lexicon.profile.relations:
            readings, nearby = self.read(reader := self.reader(full))
            with timings.stage("follow"):
                verdict = decide(reader, readings, request, thorough)
                request.deadline.check()
                fill(evidence, reader, verdict, nearby, thorough)
        if request.k and HAS_PASSAGE in scene.graph.counts:
            crossing = thorough and not evidence.confident
            with timings.stage("passages"):
                request.deadline.check()
                vector = self._encode([question.whole])[0] if full else None
                names = names_reached(reader, verdict.executions) if reader and verdict and crossing else []
                evidence.passages = search_passages(scene, request, vector, names, thorough)
            if reader and crossing and evidence.passages:
                with timings.stage("bridge"):
                    request.deadline.check()
                    follow_passages(evidence, reader, scene, question)
        return evidence, bool(verdict and verdict.hurried)

    def reader(self, full: bool) -> Reader:
        """Give a reader for the scene, with the encoder if `full`."""
        scene = self.scene
        if not full:
            known = scene.lexicon.understood  # The kinds that the encoder gave earlier cost nothing now.
            return Reader(
                scene.graph, known.by_spelling if known else scene.lexicon.spelled, None, self._taught
            )
        assert self._encoding
        while not (vocabulary := scene.lexicon.understood):
            waiting = scene.lexicon.understanding.of(partial(scene.understand, self._encoding.vectors))
            late = self._encoding.is_late_for(self.request.deadline)
            waiting(Deadline(0)) if late else self.request.wait("encode", waiting)
        return Reader(scene.graph, vocabulary, self._encode, self._taught)

    def read(self, reader: Reader) -> tuple[list[Reading], list[int]]:
        """Link the question's names, and give its readings and the fact rows around those names."""
        request = self.request
        with request.timings.stage("link"):
            mentions = link(self.question, self.scene, reader.vocabulary)
            if reader.embed and not mentions and request.level == Level.WHOLE:
                mentions = guess(self.question, self.scene, reader.vocabulary, reader.embed)
        with request.timings.stage("read"):
            return reader.read(self.question, mentions, request.deadline)

    def _encode(self, texts: Sequence[str]) -> Array:
        assert self._encoding
        known = self._encoding.known(texts)
        if all(vector is not None for vector in known):
            return np.array(known)
        return self.request.wait("encode", partial(self._encoding.complete, texts, known))
