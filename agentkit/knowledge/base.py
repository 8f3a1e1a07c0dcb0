"""KnowledgeBase, the front of everything in this package."""

import asyncio
import os
import re
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Self

from agentkit.errors import InputError
from agentkit.knowledge import removal
from agentkit.knowledge.embedding import Choice, Embedding
from agentkit.knowledge.evidence import Evidence, Tier
from agentkit.knowledge.formats import dgl_graph, export
from agentkit.knowledge.graph.decoding import all_entities, all_facts
from agentkit.knowledge.graph.schema import Schema
from agentkit.knowledge.graph.view import Graph
from agentkit.knowledge.ingest import Ingest
from agentkit.knowledge.live.replica import Replica
from agentkit.knowledge.reading import question as questions
from agentkit.knowledge.records import Entity, Fact
from agentkit.knowledge.report import Extraction, Report
from agentkit.knowledge.retrieval.request import Request
from agentkit.knowledge.serving import Server
from agentkit.knowledge.store.writer import Writer
from agentkit.runtime.admission import PRIORITIES, Priority
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.timers import Timings

if TYPE_CHECKING:
    import networkx

    from agentkit.knowledge.learning.evaluation import Evaluation
    from agentkit.knowledge.learning.examples import Example
    from agentkit.knowledge.learning.teaching import Teaching
    from agentkit.knowledge.query import Query
    from agentkit.models.protocol import Model

Sources = str | Iterable[str] | None
Table = dict[str, Any] | None

_LARGE = 1000  # Facts and documents. Beside adding so many, preparing for questions costs little.
# Work ends early by this share of the deadline, up to two of Python's thread slices, to hand over in time.
_EARLY, _EARLIEST = 0.08, 0.01


class KnowledgeBase:
    """Facts and documents that answer questions in milliseconds. Safe across threads and processes.

    Args:
        location: A folder, made if its parent exists. Without one, the knowledge is kept in memory.
        encoder: A model id or folder, "openai:NAME", a function, an `Encoder`, or None to turn embedding
            off. By default, the one that the knowledge base was made with.
        create: Whether to make the knowledge base if it is not there.
        cache: Bytes of memory for the results of retrievals. 0 turns that off.
    """

    bounded = True  # It keeps deadlines itself.

    def __init__(
        self,
        location: str | os.PathLike[str] | None = None,
        encoder: Choice = ...,
        *,
        create: bool = True,
        cache: int = 32 << 20,
    ) -> None:
        if not isinstance(cache, int) or isinstance(cache, bool) or cache < 0:
            raise InputError(f"cache must be a number of bytes, 0 or more, not {cache!r:.60}.")
        self._embedding = Embedding(encoder)
        self._replica = Replica(_folder(location), create)
        try:
            self._server = Server(self._replica, self._embedding, cache)
            self._server.warm()
        except BaseException:
            self.close()
            raise

    def add(
        self, data: object, source: str | None = None, *, expires: float | None = None, table: Table = None
    ) -> Report:
        """Add a file, a folder, a DataFrame, or an iterable of triples, entities and documents.

        A string is always a path. Adding a file again replaces what that file gave. `source` is a label,
        by default the file's name. With `expires`, the data stops answering after that many seconds.
        `table` overrides what is inferred about tables, as in `{"key": "sku", "dates": "dmy"}`.
        """
        report = Ingest(self._replica, self._embedding, source, expires, table).add(data)
        if report.facts + report.documents >= _LARGE:
            self._server.warm(encoder_is_up=True)
        return report

    def remove(
        self,
        source: str | None = None,
        facts: Iterable[object] | None = None,
        documents: Iterable[str] | None = None,
    ) -> int:
        """Remove a source, or some facts or documents, and give the number of facts and passages removed.

        With `source` as well, facts and documents are removed from that source only.
        """
        with self._replica.write() as write:
            return removal.remove(write, source, facts, documents)

    def retrieve(
        self,
        question: str,
        k: int = 5,
        deadline: float | None = None,
        tier: Tier | None = None,
        sources: Sources = None,
        priority: Priority = "normal",
    ) -> Evidence:
        """Give the evidence for a question, with no language model.

        Args:
            question: In plain words.
            k: The number of passages.
            deadline: Seconds. The best tier that finishes in time is returned; 0 gives the schema tier.
            tier: The highest tier to try.
            sources: The only sources that the request can see.
            priority: The order in which requests with a deadline are served. When there are too many, a
                "low" one raises OverloadError.
        """
        return self._server.retrieve(_request(question, k, deadline, tier, sources, priority), priority)

    async def aretrieve(
        self,
        question: str,
        k: int = 5,
        deadline: float | None = None,
        tier: Tier | None = None,
        sources: Sources = None,
        priority: Priority = "normal",
    ) -> Evidence:
        """Do `retrieve` without blocking the event loop."""
        return await self._server.aretrieve(
            _request(question, k, deadline, tier, sources, priority), priority
        )

    def query(self, query: "Query | Mapping[str, Any]", sources: Sources = None) -> Evidence:
        """Answer a `Query`, or its JSON form, exactly."""
        from agentkit.knowledge.retrieval.querying import run_query

        snapshot, timings = self._replica.current(), Timings()
        with timings.stage("query"):
            evidence = run_query(self._server.retriever(snapshot).scene(snapshot, _scope(sources)), query)
        evidence.timings = timings
        return evidence

    def teach(self, examples: object, *, replace: bool = False) -> "Teaching":
        """Learn your wording from pairs of a question and all its answers, or from a JSON Lines file of them.

        Lessons are stored and used at once. With `replace`, earlier ones are forgotten.
        """
        from agentkit.knowledge.learning import teaching
        from agentkit.knowledge.learning.examples import as_examples

        given = as_examples(examples)
        with self._replica.write() as write:
            retriever = self._server.retriever(write.before)
            lessons = teaching.store(write.connection, given, replace)
            return teaching.learn(write.connection, lessons, retriever, retriever.scene(write.before, None))

    def extract(
        self,
        model: "Model | str",
        sources: Sources = None,
        *,
        limit: int | None = None,
        concurrency: int | None = None,
    ) -> Extraction:
        """Have a language model state the facts in passages. Each is checked against its passage."""
        from agentkit.knowledge import extraction

        return extraction.extract(
            self._replica, self._embedding, model, _scope(sources), limit=limit, concurrency=concurrency
        )

    def lessons(self) -> "list[Example]":
        """Give the stored lessons. To forget some, teach the rest with `replace=True`."""
        from agentkit.knowledge.learning import teaching

        with self._replica.read() as connection:
            return teaching.stored(connection)

    def evaluate(self, examples: object, sources: Sources = None) -> "Evaluation":
        """Measure accuracy, coverage, precision and latency on examples such as `teach` takes."""
        from agentkit.knowledge.learning.evaluation import evaluate
        from agentkit.knowledge.learning.examples import as_examples

        return evaluate(partial(self.retrieve, sources=_scope(sources)), as_examples(examples))

    async def aquery(self, query: "Query | Mapping[str, Any]", sources: Sources = None) -> Evidence:
        """Do `query` without blocking the event loop."""
        return await asyncio.to_thread(self.query, query, sources)

    async def aadd(
        self, data: object, source: str | None = None, *, expires: float | None = None, table: Table = None
    ) -> Report:
        """Do `add` without blocking the event loop."""
        return await asyncio.to_thread(self.add, data, source, expires=expires, table=table)

    async def aremove(
        self,
        source: str | None = None,
        facts: Iterable[object] | None = None,
        documents: Iterable[str] | None = None,
    ) -> int:
        """Do `remove` without blocking the event loop."""
        return await asyncio.to_thread(self.remove, source, facts, documents)

    def facts(self, sources: Sources = None) -> list[Fact]:
        """Give all stated facts, oldest first."""
        return all_facts(self._graph(sources))

    def entities(self, sources: Sources = None) -> list[Entity]:
        """Give the entities that have an id, a type or an alias."""
        return all_entities(self._graph(sources))

    def schema(self, sources: Sources = None) -> Schema:
        """Give the types, relations and sources, with counts."""
        return Schema.of(self._graph(sources))

    def export(self, path: str | os.PathLike[str], sources: Sources = None) -> None:
        """Write the facts and entities to a `.csv`, `.nt` or `.graphml` file, which `add` can read back."""
        with self._replica.read() as connection:
            inputs = {origin.path for origin in Writer(connection).origins()}
        export.write(*self._stated(sources), path, inputs)

    def to_networkx(self, sources: Sources = None) -> "networkx.MultiDiGraph":
        """Give a graph with an edge for each fact, which `add` can read back."""
        from agentkit.knowledge.formats import networkx_graph

        return networkx_graph.build(*self._stated(sources))

    def to_dgl(self, sources: Sources = None) -> Any:
        """Give a `DGLGraph` with an edge for each fact, which `add` can read back. Needs the `dgl` extra."""
        return dgl_graph.build(*self._stated(sources))

    def reindex(self, encoder: Choice = ..., *, index: str | EllipsisType | None = ...) -> None:
        """Change the encoder or the vector index, for good. Queries go on as before until it is done.

        Args:
            encoder: Everything is embedded again with it.
            index: A FAISS factory string, such as "IVF256,PQ96x4fs", or None to have one chosen.
        """
        with self._replica.write() as write:
            self._embedding.reindex(write, encoder, index)
        if encoder is not ... and self._replica.snapshot.taught:
            self.teach([])  # The weights were fitted beside the old encoder's scores.

    def compact(self) -> None:
        """Rebuild the indexes now, which also erases removed data from their files."""
        with self._replica.write() as write:
            write.rebuild = True

    def close(self) -> None:
        """Wait for writes in progress, and release the files."""
        self._replica.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _stated(self, sources: Sources) -> tuple[list[Fact], list[Entity]]:
        graph = self._graph(sources)
        return all_facts(graph), all_entities(graph)

    def _graph(self, sources: Sources) -> Graph:
        return self._replica.current().graph(_scope(sources))


def _request(
    question: str, k: int, deadline: float | None, tier: Tier | None, sources: Sources, priority: Priority
) -> Request:
    end = Deadline(deadline)
    if not isinstance(k, int) or k < 0:
        raise InputError(f"k must be a whole number, 0 or more, not {k!r}.")
    if tier not in (None, "full", "subgraph", "schema"):
        raise InputError(f"tier must be 'full', 'subgraph' or 'schema', not {tier!r}.")
    if priority not in PRIORITIES:
        raise InputError(f"priority must be 'high', 'normal' or 'low', not {priority!r}.")
    if deadline:
        end = Deadline(deadline - min(_EARLY * deadline, _EARLIEST))
    return Request(questions.check(question), k, tier or "full", _scope(sources), end, Timings())


def _folder(location: str | os.PathLike[str] | None) -> Path | None:
    if location is None:
        return None
    if not isinstance(location, str | os.PathLike) or not str(location) or re.search("://|\0", str(location)):
        raise InputError("The location of a knowledge base must be the path of a folder, or None for memory.")
    return Path(location).expanduser().absolute()


def _scope(sources: Sources) -> frozenset[str] | None:
    if sources is None:
        return None
    labels = list(sources) if isinstance(sources, Iterable) and not isinstance(sources, str) else [sources]
    if not all(isinstance(label, str) for label in labels):
        raise InputError(f"sources must be a list of source labels, not {sources!r:.80}.")
    return frozenset(labels)
