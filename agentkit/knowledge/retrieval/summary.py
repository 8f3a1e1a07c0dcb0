"""The schema tier: the types and relations that a question touches."""

from itertools import islice
from weakref import WeakKeyDictionary

import numpy as np

from agentkit.knowledge.evidence import EVERYTHING
from agentkit.knowledge.reading import english
from agentkit.knowledge.reading.question import Question
from agentkit.knowledge.reading.scene import Scene
from agentkit.knowledge.rendering import estimate_tokens
from agentkit.knowledge.store.terms import HAS_PASSAGE, LAST_BUILTIN

_RELATIONS = 12
_WORDS = 32
_OUTLINE_TOKENS = 400  # A twentieth of the default local model's window, and about 40 relations.
_NAME = 80  # Characters of a name in an outline.
_OUTLINES: WeakKeyDictionary[Scene, str] = WeakKeyDictionary()
_LINES: WeakKeyDictionary[Scene, dict[int, str]] = WeakKeyDictionary()


def summarise(scene: Scene, question: Question, profiled: bool) -> str:
    """Describe the relations that the question names, then the largest others.

    Until the graph is `profiled`, only their names and sizes are known.
    """
    if not profiled:
        counts = scene.graph.counts
        stated = sorted((own for own in counts if own > LAST_BUILTIN), key=lambda own: -counts[own])
        names = scene.graph.terms(np.array(stated[:_RELATIONS], np.int64))
        return _text(scene, [_line(names[own][1], counts[own]) for own in stated[:_RELATIONS]], len(stated))
    if question.whole == EVERYTHING:
        if scene not in _OUTLINES:
            _OUTLINES[scene] = outline(scene)
        return _OUTLINES[scene]
    if (lines := _LINES.get(scene)) is None:
        lines = _LINES[scene] = _lines(scene)
    vocabulary, fits = scene.lexicon.spelled, dict.fromkeys(islice(lines, _RELATIONS), 0.0)
    for word in question.words[:_WORDS] if lines else ():
        if word not in english.FUNCTION:
            for relation, _, fit, _ in vocabulary.touched(word):
                fits[relation] = fits.get(relation, 0) + fit
            if (kind := vocabulary.kinds.of(word)) is not vocabulary.nothing:
                for hop in kind.nonzero()[0].tolist():
                    fits[hop // 2] = fits.get(hop // 2, 0) + float(kind[hop]) / 4
    ranked = sorted(fits, key=fits.__getitem__, reverse=True)[:_RELATIONS]
    return _text(scene, [lines[relation] for relation in ranked], len(lines))


def _sizes(scene: Scene) -> list[int]:
    """Give the number of facts of each of the profile's relations."""
    return [scene.graph.counts[relation] for relation in (scene.lexicon.profile.hops[::2] >> 1).tolist()]


def _lines(scene: Scene) -> dict[int, str]:
    """Give each relation's line, the largest first."""
    profile, sizes = scene.lexicon.profile, _sizes(scene)
    return {
        own: _line(profile.relations[own], sizes[own], *map(scene.describe_end, (2 * own + 1, 2 * own)))
        for own in sorted(range(len(sizes)), key=lambda own: -sizes[own])
    }


def _line(relation: str, size: int, subject: str = "<entity>", target: str = "<entity>") -> str:
    return f"{subject} {' '.join(relation.split())} {target} ({size:,} facts)"


def _text(scene: Scene, lines: list[str], relations: int) -> str:
    if relations > _RELATIONS:
        lines.append(f"{relations - _RELATIONS:,} other relations")
    if passages := scene.graph.counts.get(HAS_PASSAGE):
        lines.append(f"{passages:,} passages of text")
    return "\n".join(["The knowledge holds:", *lines]) if lines else ""


def outline(scene: Scene, max_tokens: int = _OUTLINE_TOKENS) -> str:
    """Give a line for each type, as in `Film: directed_by (Person), year (date)`, the largest relations only.

    It has no counts and is in the order of the alphabet, so that most writes leave a prompt cache valid.
    """
    profile, sizes = scene.lexicon.profile, _sizes(scene)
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
