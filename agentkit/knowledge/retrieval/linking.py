"""Finding the entities that a question mentions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agentkit.knowledge.graph.view import Graph
from agentkit.knowledge.retrieval import english
from agentkit.knowledge.retrieval.question import Question
from agentkit.knowledge.retrieval.vocabulary import Vocabulary
from agentkit.knowledge.retrieval.weights import WEIGHTS
from agentkit.knowledge.search.arrays import hashes
from agentkit.knowledge.search.names import LONGEST, NameIndex
from agentkit.knowledge.store import terms
from agentkit.knowledge.store.log import Array

NAMESAKES = 12  # Entities read for one mention. With more, the question is not settled.
_SPELLINGS = 256  # Terms whose words are the same.


class Mention(NamedTuple):
    """Words `start` to `end` of the question, and the entities that they may name."""

    start: int
    end: int
    nodes: list[int]
    scores: list[float]  # For each node, best first.
    certain: bool  # False for a guess, or when there were too many namesakes to read.


def link(
    question: Question, indexes: Sequence[NameIndex], graph: Graph, vocabulary: Vocabulary
) -> list[Mention]:
    """Give every run of words that is a name or alias, best first."""
    words, spans, names = question.words, [], []
    for start, name in enumerate(words):
        spans.append((start, start + 1))
        names.append(name)
        for end in range(start + 1, min(start + LONGEST, len(words))):
            spans.append((start, end + 1))
            names.append(name := f"{name} {words[end]}")
    keys = hashes(names)
    found = [index.find(keys, _SPELLINGS) for index in indexes]
    owners, matched = (np.concatenate(column) for column in zip(*found, strict=True))
    matched = matched.astype(np.int64)
    texts = graph.terms(matched)
    scored = [
        (spans[owner], term, _score(question, spans[owner], texts[term][1], vocabulary))
        for owner, term in zip(owners.tolist(), matched.tolist(), strict=True)
    ]
    return mentions(graph, [entry for entry in scored if entry[2] > 0], certain=True)


def mentions(
    graph: Graph, scored: Sequence[tuple[tuple[int, int], int, float]], certain: bool
) -> list[Mention]:
    """Turn spans, each with a matching term and a score, into mentions of visible entities."""
    if not scored:
        return []
    by_span: dict[tuple[int, int], dict[int, float]] = {}
    for at, node in _bearers(graph, np.array([term for _, term, _ in scored], np.int64)):
        span, _, score = scored[at]
        nodes = by_span.setdefault(span, {})
        nodes[node] = max(score, nodes.get(node, 0))
    found = []
    for span, nodes in by_span.items():
        ranked = sorted(nodes, key=nodes.__getitem__, reverse=True)[:NAMESAKES]
        found.append(
            Mention(*span, ranked, [nodes[node] for node in ranked], certain and len(nodes) <= NAMESAKES)
        )
    return sorted(found, key=lambda mention: (-mention.scores[0], mention.start))


def _bearers(graph: Graph, names: Array) -> list[tuple[int, int]]:
    """Give the entities that each term stands for: itself if facts use it, and those that it labels."""
    nodes = graph.canonical(names)
    used = np.unique(graph.edges(nodes, cap=1).owners)
    found = list(zip(used.tolist(), nodes[used].tolist(), strict=True))
    for relation in (terms.HAS_NAME, terms.HAS_ALIAS):
        if relation in graph.counts:
            edges = graph.raw_edges(names, 2 * relation + 1, 4 * NAMESAKES)
            found += zip(edges.owners.tolist(), graph.canonical(edges.targets).tolist(), strict=True)
    return found


def _score(question: Question, span: tuple[int, int], name: str, vocabulary: Vocabulary) -> float:
    """Weigh a match by how much of the question it explains, and by how closely it is spelled."""
    (start, end), score, capitals = span, WEIGHTS.mention, False
    for at in range(start, end):
        word = question.words[at]
        capital = at > 0 and not question.written[at].islower() and word != "i"
        capitals |= capital
        if word in english.FUNCTION or at < question.start:
            score += WEIGHTS.name_function_word
        elif vocabulary.names_something(word) or word in english.COMMON:
            score += WEIGHTS.name_schema_word
        else:
            score += WEIGHTS.name_word
        score += WEIGHTS.name_capital * capital
    if name in question.text:
        score += WEIGHTS.name_verbatim + WEIGHTS.name_verbatim_capital * (
            not name.islower() and (capitals or end > 1)
        )
    elif name.casefold() in question.text.casefold():
        score += WEIGHTS.name_any_case
    return score
