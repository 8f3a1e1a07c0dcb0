"""The schema tier: the types and relations that a question touches."""

import numpy as np

from agentkit.knowledge.reading.question import Question
from agentkit.knowledge.reading.scene import Scene
from agentkit.knowledge.store.terms import HAS_PASSAGE

_RELATIONS = 12
_WORDS = 32


def summarise(scene: Scene, question: Question) -> str:
    """Describe the relations that the question names, then the largest others."""
    profile, vocabulary, counts = scene.lexicon.profile, scene.lexicon.spelled, scene.graph.counts
    sizes = [counts[relation] for relation in (profile.hops[::2] >> 1).tolist()]
    fit = np.zeros(len(sizes))
    if sizes:
        for word in vocabulary.fits([question.words[at] for at in question.content[:_WORDS]]):
            fit += word.relation[::2] + (word.kind[::2] + word.kind[1::2]) / 4
    lines = []
    for relation in sorted(range(len(sizes)), key=lambda r: (-fit[r], -sizes[r]))[:_RELATIONS]:
        subject, target = (scene.describe_end(hop) for hop in (2 * relation + 1, 2 * relation))
        name = " ".join(profile.relations[relation].split())
        lines.append(f"{subject} {name} {target} ({sizes[relation]:,} facts)")
    if len(sizes) > _RELATIONS:
        lines.append(f"{len(sizes) - _RELATIONS:,} other relations")
    if HAS_PASSAGE in counts:
        lines.append(f"{counts[HAS_PASSAGE]:,} passages of text")
    return "\n".join(["The knowledge holds:", *lines]) if lines else ""
