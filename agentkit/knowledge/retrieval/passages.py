"""Finding passages by their words and by their meaning."""

import json
from collections.abc import Sequence

import numpy as np

from agentkit.knowledge.graph.decoding import statements
from agentkit.knowledge.reading import english
from agentkit.knowledge.reading.question import Question, ends_of
from agentkit.knowledge.reading.scene import Scene
from agentkit.knowledge.records import Passage
from agentkit.knowledge.search import bm25
from agentkit.knowledge.search.words import words
from agentkit.knowledge.store.log import Array
from agentkit.knowledge.store.terms import HAS_PASSAGE

_READ = 1000  # Characters from each end of a long question.
_POOL = 30  # Candidates from each search, at least.
_UNRELATED = 0.1  # Below this cosine a passage that shares no word with the question is noise.


def search_passages(scene: Scene, question: Question, vector: Array | None, k: int) -> list[Passage]:
    """Give the best `k`. With the question's vector, the score is half BM25, scaled to 1, and half cosine."""
    pool = max(_POOL, 2 * k)
    indexes = [(segment.words, scene.visible_passages(segment.words.terms)) for segment in scene.segments]
    every = words(ends_of(question.whole, _READ))
    scores = bm25.search(indexes, [word for word in every if word not in english.FUNCTION] or every, pool)
    top = max(scores.values(), default=1.0)
    scores = {term: score / top for term, score in scores.items()}
    if vector is not None:
        cosines: dict[int, float] = {}
        matched = np.fromiter(scores, np.int64)
        for segment in scene.segments:
            embedded = segment.passage_vectors
            cosines |= embedded.search(vector, pool, scene.visible_passages(embedded.terms))
            cosines |= embedded.scores(vector, matched)
        related = [term for term, cosine in cosines.items() if cosine > _UNRELATED]
        scores = {term: (scores.get(term, 0) + cosines.get(term, 0)) / 2 for term in [*scores, *related]}
    return _records(scene, sorted(scores.items(), key=lambda entry: (-entry[1], entry[0]))[:k], k)[:k]


def _records(scene: Scene, ranked: Sequence[tuple[int, float]], k: int) -> list[Passage]:
    graph = scene.graph
    edges = graph.raw_edges(np.array([term for term, _ in ranked], np.int64), 2 * HAS_PASSAGE + 1, k)
    texts = graph.terms(np.concatenate([edges.targets, [term for term, _ in ranked]]).astype(np.int64))
    holders: dict[int, dict[tuple[int, str], str]] = {}
    for (document, _, term), properties, source in statements(graph, edges.facts):
        holders.setdefault(term, {}).setdefault((document, source), properties)
    passages = []
    for term, score in ranked:
        place, _, text = texts[term][1].partition("\n")
        title, *headings = place.split("\t")
        for (document, source), properties in holders[term].items():
            where = json.loads(properties)
            start, page = where["start"], where.get("page")
            passages.append(
                Passage(texts[document][1], text, source, score, title, start, (*headings,), page)
            )
    return passages
