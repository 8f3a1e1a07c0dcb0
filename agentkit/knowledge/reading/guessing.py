"""Linking by meaning, as a last resort, for a name that the question does not spell as the graph does."""

from agentkit.knowledge.reading import english
from agentkit.knowledge.reading.kinds import Embed
from agentkit.knowledge.reading.linking import Mention, mentions
from agentkit.knowledge.reading.matching import Match, span_features
from agentkit.knowledge.reading.question import Question
from agentkit.knowledge.reading.scene import Scene
from agentkit.knowledge.reading.vocabulary import Vocabulary

_CANDIDATES = 3
_NEAR = 0.65  # Unrelated names seldom reach this cosine.
_LONGEST = 8


def guess(question: Question, scene: Scene, vocabulary: Vocabulary, embed: Embed) -> list[Mention]:
    """Search entity names for the longest run of words that the schema does not explain."""
    runs: list[list[int]] = []
    for at in question.content:
        word = question.words[at]
        if question.is_capital(at) or not (
            word in english.COMMON or word.isdigit() or vocabulary.knows(word)
        ):
            joined = runs and all(
                between in ("of", "the") for between in question.words[runs[-1][-1] + 1 : at]
            )
            runs[-1:] = [[*runs[-1], at]] if joined else [*runs[-1:], [at]]
    if not runs:
        return []
    run = max(runs, key=lambda run: (question.is_capital(run[-1]), len(run)))[:_LONGEST]
    start, end = run[0], run[-1] + 1
    (vector,) = embed([question.text[question.spans[start][0] : question.spans[end - 1][1]]])
    near: dict[int, float] = {}
    for names in (segment.name_vectors for segment in scene.segments):
        near |= names.search(
            vector, _CANDIDATES, None if scene.graph.scope is None else scene.visible(names.terms)
        )
    near = {term: vocabulary.spread.cosine(cosine) for term, cosine in near.items()}
    features = span_features(question, start, end, vocabulary) | {"name_typo": 1, "name_part": 1}
    matches = [
        Match(start, end, term, features | {"name_guess": (cosine - _NEAR) / (1 - _NEAR)}, certain=False)
        for term, cosine in near.items()
        if cosine > _NEAR
    ]
    return mentions(scene.graph, matches)
