"""The parts of a question that narrow or combine answers: bounds, superlatives, sums, counts, yes or no."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from agentkit.knowledge.graph.plan import typed
from agentkit.knowledge.reading import english
from agentkit.knowledge.reading.english import Adjective
from agentkit.knowledge.reading.linking import Mention
from agentkit.knowledge.reading.question import Question
from agentkit.knowledge.reading.vocabulary import Vocabulary

_VALUE = re.compile(r"\d{4}-\d\d-\d\d|\d{1,3}(,\d{3})+(\.\d+)?|\d+(\.\d+)?")
_SCALES = {"k": 10**3, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SMALL = {
    word: n
    for n, word in enumerate(
        ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
    )
}
_TOTALS = {
    "average": "average",
    "mean": "average",
    "avg": "average",
    "total": "sum",
    "sum": "sum",
    "combined": "sum",
}
# Words before a value: the operator, and whether they speak of time.
_BOUNDS = {
    "over": (">", False), "above": (">", False), "exceeding": (">", False), "exceeds": (">", False),
    "exceed": (">", False), "under": ("<", False), "below": ("<", False), "at least": (">=", False),
    "at most": ("<=", False), "up to": ("<=", False), "before": ("<", True), "prior to": ("<", True),
    "after": (">", True), "since": (">=", True), "until": ("<=", True),
}  # fmt: skip
_OPENERS = {
    "how",
    "number",
    "count",
    "between",
    "add",
    "adds",
    *_SMALL,
    *_TOTALS,
    *(p.split()[0] for p in _BOUNDS),
}
_CUES_THAN = 3  # Words that may stand between "more" and "than".


@dataclass(slots=True)
class Modifier:
    """A condition on the nodes at one point of a path, through one more hop that is still to be chosen.

    An `entity` must be that hop's neighbour, a `filter` bounds its value, `top` keeps the extreme, and
    `total` sums or averages it. A `target` is what a yes-or-no question expects the path to end at.
    """

    kind: Literal["entity", "target", "filter", "top", "total"]
    positions: list[int]
    mention: Mention | None = None  # For a filter, the entity that is compared with.
    bounds: list[tuple[str, Any]] = field(default_factory=list)  # As if the adjective meant "larger".
    adjective: Adjective | None = None
    reversed: bool = False  # "least expensive"
    temporal: bool = False
    limit: int = 1
    operation: str = ""
    negated: bool = False
    flag: int | None = None  # For a filter that is just a yes-or-no relation's name ("vegan"), its hop.


@dataclass(slots=True)
class Form:
    """What a question asks to be done, whichever entity it starts from."""

    modifiers: list[Modifier] = field(default_factory=list)
    asks: str = ""  # "count", "number" or "whether"; question words are read later, around the mention.
    positions: list[int] = field(default_factory=list)  # The words that said so.

    @property
    def taken(self) -> set[int]:
        """Every word that the form accounts for."""
        return {*self.positions, *(at for modifier in self.modifiers for at in modifier.positions)}


def read_form(question: Question, names: Sequence[Mention], vocabulary: Vocabulary) -> Form:
    """Read the form of a question, leaving alone the words of the `names`."""
    form, word = Form(), question.word
    inside = {
        at
        for name in names
        if not "".join(question.words[name.start : name.end]).isdigit()
        for at in range(name.start, name.end)
    }
    at, flags = question.start, vocabulary.profile.flags.any()
    while at < question.end:
        if at in inside or not (flags or _may_open(question, at)) or at in form.taken:
            pass
        elif flags and (flag := vocabulary.flag(question.words[at : at + 5])):
            form.modifiers.append(
                Modifier("filter", list(range(at, at + flag[1])), bounds=[("=", True)], flag=flag[0])
            )
        elif word(at) == "how" and word(at + 1) in ("many", "much"):
            form.asks, form.positions = "count" if word(at + 1) == "many" else "number", [at, at + 1]
        elif (
            word(at) == "how"
            and word(at + 1) not in english.adjectives()
            and word(at + 1) not in english.AUXILIARIES | {"to"}
        ):
            form.positions.append(at)  # "How urgent is X?" asks for its urgency.
        elif word(at) == "how" and word(at + 1) in english.adjectives():
            form.asks, form.positions = "number", [at]
            at += 1
        elif (
            word(at) in ("number", "count")
            and _opens(question, at)
            and (word(at + 1) == "of" or word(at) == "count")
        ):
            form.asks, form.positions = "count", [at]
        elif (
            modifier := _bound(question, at, names)
            or _extreme(question, at, vocabulary)
            or _total(question, at, vocabulary)
        ):
            form.modifiers.append(modifier)
        at += 1
    outside = [word(at) for at in range(question.start, question.end) if at not in inside]
    asked = word(question.start) in english.AUXILIARIES or word(question.start - 1) in ("whether", "if")
    if asked and question.start not in inside and not form.asks and "or" not in outside:
        form.asks = "whether"
    if form.asks == "count" and not vocabulary.is_amount(
        word(form.positions[-1] + 1 + (len(form.positions) == 1))
    ):
        # "The total number of orders" is a count, where "the total number of credits" is a sum.
        plain = [m for m in form.modifiers if m.operation == "sum" and m.positions[0] + 1 in form.positions]
        form.positions += [modifier.positions[0] for modifier in plain]
        form.modifiers = [modifier for modifier in form.modifiers if modifier not in plain]
    return form


def _may_open(question: Question, at: int) -> bool:
    """Rule out most words at a glance."""
    word = question.words[at]
    return word in _OPENERS or word in english.adjectives() or word[0].isdigit()


def _opens(question: Question, at: int) -> bool:
    return all(word in english.FUNCTION or word == "total" for word in question.words[question.start : at])


def _value(question: Question, at: int) -> tuple[Any, int] | None:
    """Read the number or date that starts at a word, and give where it ends."""
    if question.word(at) in _SMALL:
        return _SMALL[question.word(at)], at + 1
    if not question.word(at)[:1].isdigit() or not (
        found := _VALUE.match(question.text, question.spans[at][0])
    ):
        return None
    end = next(
        (i for i in range(at, len(question.spans)) if question.spans[i][0] >= found.end()),
        len(question.spans),
    )
    value, suffix = typed(found[0]), question.text[found.end() : question.spans[end - 1][1]].lower()
    if not suffix and question.word(end) in _SCALES:
        suffix, end = question.word(end), end + 1
    if isinstance(value, str) or (suffix and suffix not in _SCALES) or question.gap(at).endswith("."):
        return None
    if isinstance(value, int | float):
        value *= _SCALES.get(suffix, 1) * (-1 if question.gap(at).endswith(("-", "−")) else 1)
    return value, end


def _degree(question: Question, at: int) -> tuple[Adjective, int, bool, int] | None:
    """Read "heavier" or "least expensive": the adjective, its degree, whether reversed, and its end."""
    adjective, degree = english.adjectives().get(question.word(at), (None, 0))
    if not adjective or not degree:
        return None
    following, its_degree = english.adjectives().get(question.word(at + 1), (None, 0))
    if following and not its_degree and adjective.word in ("much", "little"):
        return following, degree, adjective.word == "little", at + 2
    return adjective, degree, False, at + 1


def _bound(question: Question, at: int, names: Sequence[Mention]) -> Modifier | None:
    word, starts = question.word, {name.start: name for name in names}
    modifier = Modifier("filter", [])
    if word(at) == "between" and (low := _value(question, at + 1)) and word(low[1]) == "and":
        if not (high := _value(question, low[1] + 1)):
            return None
        return Modifier("filter", list(range(at, high[1])), bounds=[(">=", low[0]), ("<=", high[0])])
    if re.fullmatch(r"\d{3}0s", word(at)):
        decade = int(word(at)[:-1])
        return Modifier("filter", [at], bounds=[(">=", decade), ("<=", decade + 9)], temporal=True)
    if sign := re.search(r"[<>]=?", question.gap(at)):
        operator, after = sign[0], at
    elif phrase := next((p for p in (f"{word(at)} {word(at + 1)}", word(at)) if p in _BOUNDS), None):
        (operator, modifier.temporal), after = _BOUNDS[phrase], at + 1 + phrase.count(" ")
        modifier.positions = list(range(at, after))
    elif (
        (degree := _degree(question, at))
        and degree[1] == 1
        and "than" in question.words[degree[3] :][: _CUES_THAN + 1]
    ):
        modifier.adjective, _, modifier.reversed, end = degree
        operator, after = ">", question.words.index("than", end) + 1
        modifier.positions = [*range(at, end), after - 1]
    elif (own := _value(question, at)) and word(own[1]) == "or" and (degree := _degree(question, own[1] + 1)):
        return Modifier("filter", list(range(at, degree[3])), None, [(">=", own[0])], degree[0], degree[2])
    else:
        return None
    name = starts.get(after) or (starts.get(after + 1) if word(after) in english.ARTICLES else None)
    if (value := _value(question, after)) and not (name and name.end > value[1]):
        modifier.bounds = [(operator, value[0])]
        modifier.positions += range(after, value[1])
    elif name and (modifier.adjective or (modifier.temporal and english.is_past(word(at - 1)))):
        modifier.bounds, modifier.mention = [(operator, None)], name
        modifier.positions += range(name.start, name.end)
    return modifier if modifier.bounds else None


def _extreme(question: Question, at: int, vocabulary: Vocabulary) -> Modifier | None:
    if not (found := _degree(question, at)) or vocabulary.starts_a_name(
        question.word(at), question.word(at + 1)
    ):
        return None
    adjective, degree, reverse, end = found
    if question.word(at) in ("first", "last") and question.word(question.start) in ("when", "how"):
        return None  # "When did it first open?", "How long does it last?"
    if degree == 1 and not {"or", "which", "who"} & set(question.words):
        return None
    modifier = Modifier("top", list(range(at, end)), adjective=adjective, reversed=reverse)
    if question.word(at) == "top" and (size := _value(question, end)):
        modifier.positions += range(end, end := size[1])
        if better := _degree(question, end):
            modifier.adjective, _, modifier.reversed, _ = better
            modifier.positions += range(end, better[3])
    elif (
        (size := _value(question, at - 1) if at else None)
        and size[1] == at
        and question.word(at - 1) != "one"
    ):
        modifier.positions.insert(0, at - 1)
    else:
        size = None
    if size and not (type(size[0]) is int and 0 < size[0] < 1000):
        return Modifier("top", list(range(at, found[3])), adjective=adjective, reversed=reverse)
    modifier.limit = size[0] if size else 1
    return modifier


def _total(question: Question, at: int, vocabulary: Vocabulary) -> Modifier | None:
    word = question.word(at)
    if question.words[at : at + 2] in (["add", "up"], ["adds", "up"]):
        return Modifier("total", [at, at + 1], operation="sum")
    if word not in _TOTALS or vocabulary.starts_a_name(word, question.word(at + 1)):
        return None
    if word == "mean" and question.word(at - 1) != "the" and not english.DO.isdisjoint(question.words[:at]):
        return None  # "What does it mean?"
    return Modifier("total", [at], operation=_TOTALS[word])
