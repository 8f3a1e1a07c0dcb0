"""Linking by meaning, for a name that the question does not spell as the graph does."""

from collections.abc import Sequence

from agentkit.knowledge.retrieval import english
from agentkit.knowledge.retrieval.kinds import Embed
from agentkit.knowledge.retrieval.linking import Mention, mentions
from agentkit.knowledge.retrieval.question import Question
from agentkit.knowledge.retrieval.scene import Scene
from agentkit.knowledge.retrieval.vocabulary import Vocabulary
from agentkit.knowledge.retrieval.weights import WEIGHTS

_CANDIDATES = 3
_NEAR = 0.6  # Unrelated names seldom reach this cosine.
_STRONG = 5.0  # The score of a mention that needs no second opinion.
_LONGEST = 8


def guess(
    question: Question, linked: Sequence[Mention], scene: Scene, vocabulary: Vocabulary, embed: Embed
) -> list[Mention]:
    """Search entity names for the longest run of words that nothing else explains."""
    strong = [mention for mention in linked if mention.scores[0] >= _STRONG]
    runs: list[list[int]] = []
    for at in question.content:
        word = question.words[at]
        capital = at > 0 and not question.written[at].islower()
        if capital or not (strong or word in english.COMMON or vocabulary.names_something(word)):
            joined = runs and all(
                between in ("of", "the") for between in question.words[runs[-1][-1] + 1 : at]
            )
            runs[-1:] = [[*runs[-1], at]] if joined else [*runs[-1:], [at]]
    runs = [run for run in runs if not all(any(m.start <= at < m.end for m in strong) for at in run)]
    if not runs:
        return []
    run = max(runs, key=lambda run: (not question.written[run[-1]].islower(), len(run)))[:_LONGEST]
    start, end = run[0], run[-1] + 1
    (vector,) = embed([" ".join(question.written[start:end])])
    near: dict[int, float] = {}
    for segment in scene.segments:
        names = segment.name_vectors
        near |= names.search(
            vector, 4 * _CANDIDATES, None if scene.graph.scope is None else scene.visible(names.terms)
        )
    scored = [
        (
            (start, end),
            term,
            (WEIGHTS.name_guess + WEIGHTS.name_word * len(run)) * (cosine - _NEAR) / (1 - _NEAR),
        )
        for term, cosine in near.items()
        if cosine > _NEAR
    ]
    found = mentions(scene.graph, scored, certain=False)
    return [
        mention._replace(nodes=mention.nodes[:_CANDIDATES], scores=mention.scores[:_CANDIDATES])
        for mention in found
    ]
