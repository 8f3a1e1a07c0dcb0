"""The ways to divide a question into a start, modifiers, and the wording that is left for a path."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from agentkit.knowledge.reading import english
from agentkit.knowledge.reading.cues import Wording, read_wording
from agentkit.knowledge.reading.kinds import Embed
from agentkit.knowledge.reading.linking import Mention, is_strong
from agentkit.knowledge.reading.modifiers import Modifier, read_form
from agentkit.knowledge.reading.question import Question
from agentkit.knowledge.reading.vocabulary import Vocabulary

_MOST_NAMES, _MOST_MODIFIERS = 3, 3
_MARGIN = 4.0  # A rival for the same words that is further behind is not read.
_MODALS = ("should", "must", "would", "could", "ca", "can", "wo", "may")  # As they stand before n't.
_NEGATION_REACH = 5  # Words between a negation and the condition that it turns.


@dataclass(slots=True)
class Frame:
    """One division. A virtual frame's path has no first hop to name: it starts from a whole class of nodes.

    `starts` holds one mention; or those to choose between, as in "X or Y"; or none, for the whole class.
    """

    starts: list[Mention]
    modifiers: list[Modifier]
    wording: Wording
    virtual: bool = False


def frames(
    question: Question, found: Sequence[Mention], vocabulary: Vocabulary, embed: Embed | None
) -> Iterator[Frame]:
    """Give the divisions that are worth scoring."""
    form = read_form(
        question, [name for name in _cover(found) if is_strong(name) or name.end - name.start > 1], vocabulary
    )
    taken = form.taken
    found = [mention for mention in found if taken.isdisjoint(range(mention.start, mention.end))]
    names = [name for name in _cover(found) if _is_name(name, question)][:_MOST_NAMES]

    def frame(starts: list[Mention], others: Sequence[Modifier], virtual: bool = False) -> Frame:
        modifiers = [*others, *map(replace, form.modifiers)][:_MOST_MODIFIERS]
        used = {*form.positions, *(at for modifier in modifiers for at in modifier.positions)}
        anchor = modifiers[0].positions[0] if modifiers else question.end
        span = (starts[0].start, starts[-1].end) if starts else (anchor, anchor)
        used |= _negate(question, modifiers, used | set(range(*span)))
        # What a shorter rival leaves of a surer name is not wording, and is not worth encoding.
        rest = (
            {at for name in names if is_strong(name) for at in range(name.start, name.end)}
            - used
            - set(range(*span))
        )
        wording = read_wording(question, span, used | rest, form, vocabulary, embed)
        wording.unread += rest
        return Frame(starts, modifiers, wording, virtual)

    in_order = sorted(names, key=lambda name: name.start)
    if (choice := _choice(question, in_order)) and any(modifier.kind == "top" for modifier in form.modifiers):
        yield frame(choice, [], virtual=True)
        return
    if form.asks == "whether" and len(names) > 1:
        # In "Is X Y's father?" the path starts from Y.
        start, *middle, target = in_order[::-1] if question.word(in_order[-1].end) == "s" else in_order
        yield frame([start], [_modifier("target", target), *(_modifier("entity", name) for name in middle)])
        return
    rivals = [
        mention
        for mention in found
        if mention not in names and all(name.score - mention.score < _MARGIN for name in names[:1])
    ]
    for start in [*names, *rivals[:2]]:
        others = [name for name in names if not name.overlaps(start.start, start.end)]
        strong = [name for name in others if is_strong(name)]
        if _is_excluded(question, start) and others:
            continue
        if left_out := [name for name in others if _is_excluded(question, name)]:
            # "Except X" may leave out the answer X, or, below, the answers that are tied to X.
            yield frame(
                [start], [_modifier("target" if name in left_out else "entity", name) for name in others]
            )
        if _is_negated(question, start) and (others or not form.modifiers):
            yield frame([], [_modifier("entity", name) for name in (start, *others)], virtual=True)
            continue
        for kept in (others, strong) if strong != others and (strong or start is names[0]) else (others,):
            yield frame([start], [_modifier("entity", name) for name in kept])
        if form.asks == "whether" and form.modifiers:
            yield frame([start], [], virtual=True)
    if not any(is_strong(name) for name in names):
        yield frame([], [], virtual=True)


def _cover(found: Sequence[Mention]) -> list[Mention]:
    """Choose mentions that do not overlap, best first."""
    chosen: list[Mention] = []
    for mention in found:
        if not any(other.overlaps(mention.start, mention.end) for other in chosen):
            chosen.append(mention)
    return chosen


def _is_name(mention: Mention, question: Question) -> bool:
    """Say whether a mention is more than words of the schema that happen to be a name too."""
    features = mention.candidates[0].features
    return bool(
        features.get("name_word") or features.get("name_capital") or features.get("name_schema_word", 0) > 1
    ) or english.is_past(question.words[mention.start])


def _modifier(kind: Literal["entity", "target"], name: Mention) -> Modifier:
    return Modifier(kind, list(range(name.start, name.end)), name)


def _choice(question: Question, names: Sequence[Mention]) -> list[Mention]:
    gaps = [set(question.words[left.end : right.start]) - english.ARTICLES for left, right in pairwise(names)]
    joined = gaps and gaps[-1] in ({"or"}, {"and"}) and all(gap <= {"or"} for gap in gaps[:-1])
    return (
        list(names)
        if joined and (gaps[-1] == {"or"} or question.word(names[0].start - 1) in ("of", "between"))
        else []
    )


def _is_negated(question: Question, name: Mention) -> bool:
    return not english.NEGATIONS.isdisjoint(question.words[max(0, name.start - _NEGATION_REACH) : name.start])


def _is_excluded(question: Question, name: Mention) -> bool:
    before = [word for word in question.words[: name.start] if word not in ("from", "for", "the")]
    return not english.EXCLUSIONS.isdisjoint(before[-1:])


def _negate(question: Question, modifiers: list[Modifier], used: set[int]) -> set[int]:
    """Turn the condition that directly follows each negation, and give the words that this explains."""
    explained = set()
    for at in range(question.start, question.end):
        # What "shouldn't be mixed with X" is not the rest of what is mixed with it.
        advice = question.word(at - 1).removesuffix("n") in _MODALS
        if question.words[at] in english.NEGATIONS and at not in used and not advice:
            following = next((i for i in range(at + 1, at + 1 + _NEGATION_REACH) if i in used), None)
            for modifier in modifiers:
                turns = modifier.kind in ("entity", "filter") or (
                    modifier.kind == "target" and question.words[at] in english.EXCLUSIONS
                )
                if turns and following == modifier.positions[0]:
                    modifier.negated = not modifier.negated
                    explained |= {at, at - 1} if question.words[at] == "t" else {at}
    return explained
