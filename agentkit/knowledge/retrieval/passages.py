"""Finding passages, and turning them into records."""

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
from agentkit.knowledge.store.terms import HAS_PASSAGE, passage_record

_READ = 1000  # Characters from each end of a long question.
_SPARE = 8  # Ranked beyond `k`, to stand in for versions of one passage.
_VERSIONS, _ALIKE = 2, 0.8  # Two versions can show a disagreement. Versions share this much of their words.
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
        ranking = by_chains(
            asked, vector, k + _SPARE, network.shipped(), request.deadline, DEPTH if chained else 1
        )
    else:
        ranking = by_terms(asked, k + _SPARE)
    return records(scene, with_mentions(ranking, asked, names, k + _SPARE) if names else ranking, k)


def _varied(ranked: dict[int, str], k: int) -> list[int]:
    """Keep `k`, leaving out first the further versions of a passage under one title."""
    kept: dict[str, list[str]] = {}
    surplus, spare = set[int](), len(ranked) - k
    for place, (term, text) in enumerate(ranked.items()):
        if len(surplus) >= spare or place - len(surplus) >= k:
            break
        title = text.partition("\n")[0]
        earlier = kept.setdefault(title, [])
        if (
            title
            and len(earlier) >= _VERSIONS
            and sum(_are_alike(text, own) for own in earlier[-8:]) >= _VERSIONS
        ):
            surplus.add(term)
        else:
            earlier.append(text)
    return [term for term in ranked if term not in surplus][:k]


def _are_alike(first: str, second: str) -> bool:
    one, other = set(first.split()), set(second.split())
    return len(one & other) >= _ALIKE * max(len(one), len(other))


def records(scene: Scene, ranking: Ranking, k: int) -> list[Passage]:
    """Give `k` ranked passages at most. Copies of a text in other documents take only places left over."""
    graph = scene.graph
    scores = dict(zip(corpus_of(scene).terms[list(ranking)].tolist(), ranking.values(), strict=True))
    texts = graph.terms(np.fromiter(scores, np.int64))
    terms = np.array(_varied({term: texts[term][1] for term in scores}, k), np.int64)
    edges = graph.raw_edges(terms, 2 * HAS_PASSAGE + 1, k)
    texts |= graph.terms(edges.targets)
    holders: dict[int, dict[tuple[int, str], str]] = {}
    for (document, _, term), properties, source in statements(graph, edges.facts):
        holders.setdefault(term, {}).setdefault((document, source), properties)
    passages: list[tuple[int, Passage]] = []
    for term in terms.tolist():
        text, score = texts[term][1], round(scores[term], 4)
        for copy, ((document, source), properties) in enumerate(holders[term].items()):
            own = passage_record(texts[document][1], text, source, properties, score)
            passages.append((copy, own))
    kept = sorted(sorted(range(len(passages)), key=lambda at: passages[at][0])[:k])
    return [passages[at][1] for at in kept]
