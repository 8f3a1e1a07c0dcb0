"""Finding passages, and turning them into records."""

import json
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from agentkit.knowledge.chains import network
from agentkit.knowledge.chains.asked import Asked
from agentkit.knowledge.chains.beam import DEPTH
from agentkit.knowledge.chains.corpus import Corpus
from agentkit.knowledge.chains.ranking import Ranking, by_chains, by_terms, with_mentions
from agentkit.knowledge.graph.decoding import statements
from agentkit.knowledge.reading.question import ends_of
from agentkit.knowledge.reading.scene import Scene
from agentkit.knowledge.records import Passage
from agentkit.knowledge.retrieval.request import Request
from agentkit.knowledge.store.log import Array
from agentkit.knowledge.store.terms import HAS_PASSAGE

_READ = 1000  # Characters from each end of a long question.
_corpora: WeakKeyDictionary[Scene, Corpus] = WeakKeyDictionary()


def corpus_of(scene: Scene) -> Corpus:
    """Give the passages that a scene shows."""
    if (corpus := _corpora.get(scene)) is None:
        shelves = [
            (s.words, s.passage_vectors, scene.visible_passages(s.words.terms)) for s in scene.segments
        ]
        corpus = _corpora[scene] = Corpus(shelves)
    return corpus


def search_passages(
    scene: Scene, request: Request, vector: Array | None, names: Sequence[str], chained: bool
) -> list[Passage]:
    """Give the best `k`, those that mention `names` among them."""
    if not (corpus := corpus_of(scene)).count:
        return []
    asked, k = Asked(corpus, ends_of(request.text, _READ)), request.k
    if chained or vector is not None:
        ranking = by_chains(asked, vector, k, network.shipped(), request.deadline, DEPTH if chained else 1)
    else:
        ranking = by_terms(asked, k)
    return records(scene, with_mentions(ranking, asked, names, k) if names else ranking, k)


def records(scene: Scene, ranking: Ranking, k: int) -> list[Passage]:
    """Give `k` ranked passages at most. Copies of a text in other documents take only places left over."""
    graph, terms = scene.graph, corpus_of(scene).terms[list(ranking)]
    edges = graph.raw_edges(terms, 2 * HAS_PASSAGE + 1, k)
    texts = graph.terms(np.concatenate([edges.targets, terms]))
    holders: dict[int, dict[tuple[int, str], str]] = {}
    for (document, _, term), properties, source in statements(graph, edges.facts):
        holders.setdefault(term, {}).setdefault((document, source), properties)
    passages: list[tuple[int, Passage]] = []
    for term, score in zip(terms.tolist(), ranking.values(), strict=True):
        place, _, text = texts[term][1].partition("\n")
        title, *headings = place.split("\t")
        for copy, ((document, source), properties) in enumerate(holders[term].items()):
            where = json.loads(properties)
            start, page = where["start"], where.get("page")
            own = Passage(texts[document][1], text, source, round(score, 4), title, start, (*headings,), page)
            passages.append((copy, own))
    kept = sorted(sorted(range(len(passages)), key=lambda at: passages[at][0])[:k])
    return [passages[at][1] for at in kept]
