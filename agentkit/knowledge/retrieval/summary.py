"""The schema tier: the types and relations that a question touches."""

from weakref import WeakKeyDictionary

import numpy as np

from agentkit.knowledge.evidence import EVERYTHING
from agentkit.knowledge.reading.question import Question
from agentkit.knowledge.reading.scene import Scene
from agentkit.knowledge.rendering import estimate_tokens
from agentkit.knowledge.store.terms import HAS_PASSAGE

_RELATIONS = 12
_WORDS = 32
_OUTLINE_TOKENS = 400  # A twentieth of the default local model's window, and about 40 relations.
_NAME = 80  # Characters of a name in an outline.
_OUTLINES: WeakKeyDictionary[Scene, str] = WeakKeyDictionary()


def summarise(scene: Scene, question: Question) -> str:
    """Describe the relations that the question names, then the largest others."""
    if question.whole == EVERYTHING:
        if scene not in _OUTLINES:
            _OUTLINES[scene] = outline(scene)
        return _OUTLINES[scene]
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


def outline(scene: Scene, max_tokens: int = _OUTLINE_TOKENS) -> str:
    """Give a line for each type, as in `Film: directed_by (Person), year (date)`, the largest relations only.

    It has no counts and is in the order of the alphabet, so that most writes leave a prompt cache valid.
    """
    profile, counts = scene.lexicon.profile, scene.graph.counts
    sizes = [counts[relation] for relation in (profile.hops[::2] >> 1).tolist()]
    lines: dict[str, list[str]] = {}
    for relation in sorted(range(len(sizes)), key=lambda r: (-sizes[r].bit_length(), profile.relations[r])):
        subject, target = (scene.describe_end(hop)[1:-1][:_NAME] for hop in (2 * relation + 1, 2 * relation))
        entry = " ".join(profile.relations[relation].split())[:_NAME] + f" ({target})" * (target != "entity")
        max_tokens -= estimate_tokens(f", {entry}" if subject in lines else f"\n{subject}: {entry}")
        if max_tokens < 0:
            break
        lines.setdefault(subject, []).append(entry)
    text = [f"{subject}: {', '.join(sorted(entries))}" for subject, entries in sorted(lines.items())]
    if more := len(sizes) - sum(map(len, lines.values())):
        text.append(f"({more:,} more relations)")
    return "\n".join(text)
