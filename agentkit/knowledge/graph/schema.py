"""What kinds of thing the graph holds: exact counts, and a quick profile from samples."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from agentkit.knowledge import values
from agentkit.knowledge.graph.decoding import labels
from agentkit.knowledge.graph.tables import LAST_HOP
from agentkit.knowledge.graph.view import Graph
from agentkit.knowledge.search.arrays import ranks
from agentkit.knowledge.search.words import words
from agentkit.knowledge.store import terms
from agentkit.knowledge.store.log import Array

_SAMPLE = 32  # Facts of each relation.
_YEAR = re.compile(r"(1[0-9]|20)\d\d(-\d\d(-\d\d.*)?)?")
_NUMBER = re.compile(r"[-+]?[\d,]*\.?\d+")


class Schema(NamedTuple):
    """Counts: entities by type, facts by relation, facts and passages by source, and all passages."""

    types: dict[str, int]
    relations: dict[str, int]
    sources: dict[str, int]
    passages: int

    @classmethod
    def of(cls, graph: Graph) -> Self:
        """Count exactly. A fact that two sources state counts once."""
        ends = np.zeros((0, 2), np.int64)
        relations: Counter[str] = Counter()
        names = graph.terms(np.array(list(graph.counts), np.int64))
        for relation in graph.counts:
            if relation == terms.HAS_TYPE:
                ends = np.unique(_statements(graph, relation)[:, :2], axis=0)
            elif relation > terms.LAST_BUILTIN:
                rows = _statements(graph, relation)
                rows = rows[np.lexsort(rows.T)]
                relations[names[relation][1]] += 1 + int((rows[1:] != rows[:-1]).any(axis=1).sum())
        kinds, counts = np.unique(ends[:, 1], return_counts=True)
        texts = graph.terms(kinds)
        types = Counter({texts[kind][1]: n for kind, n in zip(kinds.tolist(), counts.tolist(), strict=True)})
        sources: Counter[str] = Counter()
        for part in graph.parts:
            for relation, origin, count in part.groups[part.groups[:, 2] > 0].tolist():
                sources[graph.sources[origin]] += count * (relation >= terms.HAS_PASSAGE)
        ranked = (dict(counts.most_common()) for counts in (types, relations, sources))
        return cls(next(ranked), next(ranked), next(ranked), graph.counts.get(terms.HAS_PASSAGE, 0))

    def __str__(self) -> str:
        sections = {"types": self.types, "relations": self.relations, "sources": self.sources}
        lines = [
            f"{title}: " + ", ".join(f"{k} ({n:,})" for k, n in c.items())
            for title, c in sections.items()
            if c
        ]
        return "\n".join([*lines, f"passages: {self.passages:,}"])


def _statements(graph: Graph, relation: int) -> Array:
    """Give a row for each visible statement: subject, object and a number for its properties."""
    found, codes = [], {"": 0}
    for part in graph.parts:
        table = part.facts
        rows = (table.relations == relation).nonzero()[0]
        rows = rows[part.visible(rows)]
        properties = table.properties(rows)
        column = np.zeros(len(rows), np.int64)
        column[rows.searchsorted(list(properties))] = [
            codes.setdefault(p, len(codes)) for p in properties.values()
        ]
        ends = graph.canonical(table.subjects[rows]), graph.canonical(table.objects[rows])
        found.append(np.column_stack([*ends, column]))
    return np.concatenate(found)


@dataclass(frozen=True, eq=False)
class Profile:
    """What lies at the end of each hop. Hops are numbered densely here; `hops` gives the graph's numbers.

    Attributes:
        relations: The name of each relation; hop `h` follows relation `h // 2`, backwards if `h` is odd.
        ends: Sample nodes that each hop arrives at.
        follows: The share of the nodes that hop `g` arrives at that have hop `h`, as `follows[g, h]`.
        types: For each hop, the share of its ends that have each declared type.
        type_names: The names of those types, by term.
        name_words: Hops, each with a word that most of its ends have in their names, such as `Team`.
        descriptions: What was said of each relation that has a description.
        dates, numbers, flags: The share of each hop's ends that are dates or years, numbers, and booleans.
    """

    hops: Array
    relations: list[str]
    ends: list[Array]
    follows: Array
    types: list[dict[str, float]]
    type_names: dict[int, str]
    name_words: list[tuple[int, str]]
    descriptions: dict[int, str]
    dates: Array
    numbers: Array
    flags: Array

    @staticmethod
    def key(graph: Graph) -> object:
        """Give what a profile depends on. It changes when a relation comes, goes or grows by an eighth."""
        sizes = tuple((relation, int(8 * math.log(count))) for relation, count in graph.counts.items())
        return sizes, labels(graph, np.fromiter(graph.counts, np.int64), terms.HAS_DESCRIPTION)

    @classmethod
    def of(cls, graph: Graph) -> Self:
        """Sample every relation."""
        relations = np.array([r for r in graph.counts if r > terms.LAST_BUILTIN], np.int64)
        hops = (2 * relations[:, None] + [0, 1]).ravel()
        subjects, sampled, objects = _sample(graph, relations).T
        dense = 2 * relations.searchsorted(sampled)
        pairs = np.unique(np.concatenate([dense << 32 | objects, (dense + 1) << 32 | subjects]))
        arrival, nodes = pairs >> 32, pairs & LAST_HOP
        sizes = np.maximum(np.bincount(arrival, minlength=len(hops)), 1)

        onward = graph.edges(nodes, cap=1)
        has = np.unique(onward.owners << 32 | hops.searchsorted(onward.hops))
        follows = np.zeros((len(hops), len(hops)), np.float32)
        np.add.at(follows, (arrival[has >> 32], has & LAST_HOP), 1 / sizes[arrival[has >> 32]])
        # A rare relation is missed among the ends of a common one, but its own sample shows that they meet.
        flip = np.arange(len(hops)) ^ 1
        follows = np.maximum(follows, (follows[flip][:, flip].T > 0.25) / _SAMPLE)

        types: list[dict[str, float]] = [{} for _ in hops]
        for at, own in labels(graph, nodes, terms.HAS_TYPE).items():
            for name in own:
                types[arrival[at]][name] = types[arrival[at]].get(name, 0) + 1 / sizes[arrival[at]]
        texts = graph.terms(np.concatenate([nodes, relations]))
        shapes = np.array([_shape(*texts[node]) for node in nodes.tolist()]).reshape(-1, 3)
        dates, numbers, flags = (np.bincount(arrival, column, len(hops)) / sizes for column in shapes.T)
        kinds = graph.terms(np.unique(graph.edges(nodes, 2 * terms.HAS_TYPE).targets))
        type_names = {term: name for term, (_, name) in kinds.items()}
        described = {at: own[-1] for at, own in labels(graph, relations, terms.HAS_DESCRIPTION).items()}
        spelled = Counter(
            (hop, word)
            for hop, node in zip(arrival.tolist(), nodes.tolist(), strict=True)
            if texts[node][0] == values.NAME and len(own := words(texts[node][1])) > 1
            for word in {own[0], own[-1]}
        )
        common = [pair for pair, count in spelled.items() if count >= max(3, 0.6 * sizes[pair[0]])]
        ends = np.split(nodes, arrival.searchsorted(np.arange(1, len(hops))))
        return cls(
            hops,
            [texts[r][1] for r in relations.tolist()],
            ends,
            follows,
            types,
            type_names,
            common,
            described,
            dates,
            numbers,
            flags,
        )


def _shape(kind: str, text: str) -> tuple[bool, bool, bool]:
    plain = kind in (values.NAME, "int") or kind.startswith(values.TEXT)
    date = kind in ("date", "datetime", "time") or (plain and bool(_YEAR.fullmatch(text)))
    return (
        date,
        kind in ("int", "float", "decimal") or (plain and bool(_NUMBER.fullmatch(text))),
        kind == "bool",
    )


def _sample(graph: Graph, relations: Array) -> Array:
    """Give the subject, relation and object of some visible facts of each relation."""
    found = []
    for part in graph.parts:
        table = part.facts
        rows = table.samples[part.visible(table.samples)]
        if part.hidden:
            # All of a relation's samples may have been removed while other facts remain.
            lost = np.setdiff1d(part.groups[part.groups[:, 2] > 0, 0], table.relations[rows])
            rest = np.isin(table.relations, lost).nonzero()[0] if len(lost) else lost
            rows = np.concatenate([rows, rest[part.visible(rest)]])
        ends = graph.canonical(table.subjects[rows]), graph.canonical(table.objects[rows])
        found.append(np.column_stack([ends[0], table.relations[rows], ends[1]]).astype(np.int64))
    facts = np.concatenate(found)
    facts = facts[np.isin(facts[:, 1], relations)]
    facts = facts[facts[:, 1].argsort(kind="stable")]
    stride = -(-np.bincount(relations.searchsorted(facts[:, 1])) // _SAMPLE)
    return np.asarray(facts[ranks(facts[:, 1]) % stride[relations.searchsorted(facts[:, 1])] == 0])
