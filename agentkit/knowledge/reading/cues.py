"""The phrases of a question that may each stand for one hop, in the order that a path would use them."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from agentkit.knowledge.reading import english
from agentkit.knowledge.reading.english import DISTANT, SYNONYM
from agentkit.knowledge.reading.kinds import Embed
from agentkit.knowledge.reading.modifiers import Form
from agentkit.knowledge.reading.question import Question
from agentkit.knowledge.reading.vocabulary import Fit, Vocabulary
from agentkit.knowledge.search.words import is_unspaced
from agentkit.knowledge.store.log import Array

_MOST_CUES = 6  # Three hops, and a type for each.
_MOST_WORDS = 16  # Those nearest to the mention; this bounds the encoder's work on a long request.
_MATES = (
    "mate",
    "mates",
    "colleague",
    "colleagues",
    "coworker",
    "coworkers",
    "collaborator",
    "collaborators",
)
_ENDS = {"from": "origin", "to": "destination"}
_ASKS = {
    "who": "who",
    "whos": "who",
    "whom": "who",
    "whose": "who",
    "when": "when",
    "where": "where",
    "wheres": "where",
}


@dataclass(slots=True)
class Cue:
    """Words that belong together, such as "release year". One with no fits marks a hop back: "same"."""

    positions: list[int]
    fits: list[Fit]
    relation: Array  # For each hop, the best of its words' fits.
    more: Array  # The sum of the others.
    kind: Array
    sharing: bool = False


@dataclass(slots=True)
class Wording:
    """A question, read around the words `start` to `end` that a path starts from."""

    question: Question
    start: int
    end: int
    cues: list[Cue]
    focus: int | None  # The cue that names what is asked for: "which FILMS", "who DIRECTED".
    asks: str  # "who", "when", "where", "number", "count", "whether" or nothing.
    unread: list[int]  # Words that no reading can explain.

    def direction(self, cue: Cue, start: int, end: int) -> int:
        """Give 1 if a cue asks for the doer or role of an entity ("who owns X"), and -1 if X is that."""
        word, first, last = self.question.word, cue.positions[0], cue.positions[-1]
        head, after = word(last), word(last + 1)
        before = word(first - 2) if word(first - 1) in english.ARTICLES else word(first - 1)
        past = english.is_past(head)
        if first < start and (last < start or before == "whose"):
            given = after == "by" or before == "whose"
            given |= not past and after != "of" and (before in english.HAVE or before == "with")
            given |= not past and after in english.BE and before not in ("which", "what")
            given &= word(first - 1) != "same"
        elif (first > end and "s" in (word(first - 1), word(first - 2)) and self._is_owned(cue)) or (
            first == end
            and english.is_agent_noun(head)
            and after != "of"
            and word(start - 1) not in english.DO
        ):
            given = False
        else:
            given = not (past and "by" in (after, word(self.question.start), word(last + 2)))
            given &= not (
                first == end
                and not past
                and after != "of"
                and cue.fits[-1].is_noun
                and word(start - 1) not in english.DO
            )
        return (-1 if given else 1) * (-1 if english.is_patient_noun(head) else 1)

    def asks_for_role(self, cue: Cue) -> bool:
        """Say whether a cue is the doer that is asked for, as in "which painters"."""
        at = cue.positions[0]
        return self.question.word(at - 1) in ("which", "what", "many") and english.is_agent_noun(
            self.question.word(at)
        )

    def names_object(self, cue: Cue) -> bool:
        """Say whether a cue is a verb's noun for its object, as "the lion's prey" is of `preys_on`."""
        head = self.question.word(cue.positions[-1])
        doer = (
            english.is_agent_noun(head)
            or english.is_patient_noun(head)
            or head.removesuffix("s") in english.ROLES
        )
        return self.is_step(cue) and not doer and not english.is_past(head) and not cue.fits[-1].is_noun

    def is_step(self, cue: Cue) -> bool:
        """Say whether a cue is a relation word placed as a step: "the N of …" or "…'s N"."""
        word = self.question.word
        placed = word(cue.positions[-1] + 1) == "of" or word(cue.positions[0] - 1) == "s"
        return (
            placed
            and bool(cue.fits)
            and not cue.fits[-1].types
            and not cue.fits[-1].guessed
            and cue.relation.max() >= DISTANT
        )

    def _is_owned(self, cue: Cue) -> bool:
        """Tell "X's direct reports" from "X's boss manage", where the noun is the word before."""
        before = self.question.word(cue.positions[0] - 1)
        return before == "s" or before in english.LIGHT | english.COMMON


def read_wording(
    question: Question,
    span: tuple[int, int],
    taken: Collection[int],
    form: Form,
    vocabulary: Vocabulary,
    embed: Embed | None,
) -> Wording:
    """Find the cues around a span, among the words that are not `taken`."""
    (start, end), word = span, question.word
    free = [at for at in range(question.start, question.end) if not start <= at < end and at not in taken]
    asks, focus_at = _asked(question, free, form)
    units = _units(question, free, vocabulary)
    nearest = sorted(
        sorted(units, key=lambda unit: abs(unit[1][0] - start))[:_MOST_WORDS], key=lambda unit: unit[1]
    )
    unread = [at for unit in units if unit not in nearest or unit[0] in english.NEGATIONS for at in unit[1]]
    plain = [
        u
        for u in nearest
        if u[1][0] not in unread and (u[0] not in english.COMMON or vocabulary.names_alone(u[0]))
    ]
    cues: list[Cue] = []
    for (_, positions), fit in zip(plain, vocabulary.fits([text for text, _ in plain], embed), strict=True):
        at = positions[0]
        between = question.words[cues[-1].positions[-1] + 1 : at] if cues else ["none"]
        options = [(cue, False) for cue in cues[-1:] if set(between) <= {"of", "the", "in"}]
        if focus_at is not None and word(focus_at - 1) in ("which", "what", "many", "the"):
            options += [(cue, True) for cue in cues if at == focus_at or focus_at in cue.positions]
        if cue := next(
            (cue for cue, focal in options[::-1] if _continues(cue, at, fit, question, focal)), None
        ):
            cue.positions += positions
            cue.fits.append(fit)
            cue.more = cue.more + np.minimum(cue.relation, fit.relation)
            cue.relation, cue.kind = np.maximum(cue.relation, fit.relation), np.maximum(cue.kind, fit.kind)
        else:
            cues.append(Cue(positions, [fit], fit.relation, vocabulary.nothing, fit.kind))
    marks = [positions[0] for text, positions in nearest if _marks_sharing(text, vocabulary)]
    weak = [positions[0] for text, positions in nearest if text in english.MAY_SHARE]
    weak = [at for at in weak if word(at) != "with" or (start in (at + 1, at + 2) or at >= question.end - 2)]
    for at in marks[:1] or weak[:1]:
        cues.append(Cue([at], [], vocabulary.nothing, vocabulary.nothing, vocabulary.nothing, bool(marks)))
    if len(cues) > _MOST_CUES:
        cues.sort(key=lambda cue: -max(cue.relation.max(), cue.kind.max(), cue.sharing))
        unread += [at for cue in cues[_MOST_CUES:] for at in cue.positions]
        del cues[_MOST_CUES:]

    # A path runs from the mention through "X's son's …", then leftwards, then through the rest.
    chain = end
    for cue in sorted(cues, key=lambda cue: cue.positions[0]):
        first = cue.positions[0]
        # In "where is the owner of X located", the verb after X is said of the owner.
        if (
            first == end
            and word(start - 1) in english.PREPOSITIONS
            and not (cue.fits and cue.fits[-1].is_noun)
        ):
            break
        if (
            first >= end
            and question.words[chain:first] in ([], ["s"])
            and (first > chain or chain == end or word(end) == "s")
        ):
            chain = cue.positions[-1] + 1

    def place(cue: Cue) -> tuple[int, int]:
        at = cue.positions[0]
        return (
            (3, 0)
            if cue.fits and focus_at in cue.positions
            else (1, -at)
            if at < start
            else (0 if at < chain else 2, at)
        )

    cues.sort(key=place)
    focus = len(cues) - 1 if cues and cues[-1].fits and focus_at in cues[-1].positions else None
    return Wording(question, start, end, cues, focus, asks, unread)


def _marks_sharing(word: str, vocabulary: Vocabulary) -> bool:
    """Say whether a word asks for a hop and the way back: `same`, `teammate`, `coauthor`."""
    joint = word.startswith("co") and len(word) > 6 and vocabulary.names_something(word[2:])
    return (
        word in english.SHARING or joint or (word.endswith(_MATES) and not vocabulary.names_something(word))
    )


def _units(question: Question, free: list[int], vocabulary: Vocabulary) -> list[tuple[str, list[int]]]:
    """Give the words that carry meaning, with set phrases and runs of unspaced script as one."""
    units: list[tuple[str, list[int]]] = []
    allowed, resume = set(free), 0
    for at in free:
        if at < resume:
            continue
        text, end = question.phrase(at)
        if not allowed.issuperset(range(at, end)) or ("_" in text and not vocabulary.touched(text)):
            text, end = question.words[at], at + 1
        resume = end
        if (
            text in ("from", "to")
            and at + 1 not in allowed
            and all(map(vocabulary.names_something, _ENDS.values()))
        ):
            text = _ENDS[text]
        impersonal = text in ("i", "you") and question.word(at - 1) in (
            "can",
            "could",
            "should",
            "would",
            "do",
        )
        if impersonal or (text in english.FUNCTION and text != "with"):
            continue
        if is_unspaced(text) and units and units[-1][1][-1] == at - 1 and is_unspaced(units[-1][0]):
            units[-1] = (units[-1][0] + text, [*units[-1][1], at])
        else:
            steps, resume = _kinship(question, at, vocabulary) or ([text], end)
            units += [(step, list(range(at, resume))) for step in steps]
    return units


def _kinship(question: Question, at: int, vocabulary: Vocabulary) -> tuple[list[str], int] | None:
    """Give the two hops that `grandmother` or `father-in-law` stands for, and where the phrase ends."""
    word = question.words[at]
    elder = word.removeprefix("grand").startswith(("parent", "father", "mother", "dad", "mom", "mum"))
    if word.startswith("grand") and vocabulary.touched(word[5:]) and not vocabulary.names_something(word):
        sided = question.word(at - 1) in ("paternal", "maternal")
        return ["parent" if elder else "child"] * (not sided) + [word[5:]], at + 1
    if question.words[at + 1 : at + 3] == ["in", "law"] and vocabulary.touched(word):
        return ["spouse", word] if elder else [word, "spouse"], at + 3
    return None


def _asked(question: Question, free: list[int], form: Form) -> tuple[str, int | None]:
    """Give the kind of answer that is wanted, and the position of the word that names it."""
    words, word = question.words, question.word
    if form.asks == "whether":
        return form.asks, None
    found = [at for at in free if words[at] in english.WH]
    # "the person who wrote X directed which films": a later question word counts unless it starts a clause.
    leading = [at for at in found if at <= question.start + 1]
    trailing = [
        at for at in found if words[at] == "what" or word(at - 1) in english.PREPOSITIONS | english.BE
    ]
    last = [at for at in found[-1:] if at >= question.end - 3]
    at = form.positions[-1] if form.asks else (leading or trailing or last or [question.start - 1])[0]
    asks = form.asks or _ASKS.get(word(at), "")
    if asks == "who" and at == question.end - 1:
        verb = at - 1 - (word(at - 1) in english.PREPOSITIONS)
        return asks, verb if verb in free and word(verb) not in english.FUNCTION | english.COMMON else None
    if asks in ("when", "where") or word(at) == "whose":
        return asks, None
    at, copula = at + 1, False
    while at < question.end and (
        at not in free or word(at) in english.BE | english.ARTICLES | english.COMMON | {"of", "all", "our"}
    ):
        if at not in free and at not in form.taken and (copula or asks == "who"):
            return asks, None  # "What is X's …" names what is asked for last.
        asks = asks or ("who" if word(at) in english.PEOPLE else "")
        if word(at) in english.PEOPLE or word(at) in ("one", "ones", "thing", "things"):
            return asks, None
        copula |= word(at) in english.BE
        at += 1
    if (
        at not in free
        or word(at) in english.FUNCTION
        or (word(at - 1) == "s" and at - 2 not in free and copula)
    ):
        return asks, None
    # In "who was the film of X directed by", the noun is not what is asked for.
    final = question.end - 1
    stranded = (
        copula and final in free and (words[final] in english.PREPOSITIONS or english.is_past(words[final]))
    )
    return asks, None if (stranded and final > at + 1) or word(at + 1) == "s" else at


def _continues(cue: Cue, at: int, fit: Fit, question: Question, focal: bool) -> bool:
    """Say whether the word at `at` is more of the same relation's name, and not another hop."""
    previous, last, word = cue.fits[-1], cue.positions[-1], question.word
    adjacent = at == last + 1
    if at <= last:
        return False
    if adjacent and word(at) in english.VALUE_WORDS and not fit.covers and previous.covers:
        return True  # "email address"
    if not (
        shared := {int(hop) // 2 for hop in (np.minimum(cue.relation, fit.relation) >= DISTANT).nonzero()[0]}
    ):
        return False
    if focal and (adjacent or (at == last + 2 and word(last + 1) in english.BE | english.WH | {"that"})):
        return True  # "which actors starred in", "what language is spoken in", "the owner who owns"
    if not focal and (english.is_agent_noun(word(last)) or english.is_past(word(at))) and not adjacent:
        return False
    if not focal and word(last - 1) == "s" and english.is_agent_noun(word(last)):
        return False  # "did X's director direct"
    if word(at - 1) == "the" and at == last + 2 and fit.relation.max() < SYNONYM <= previous.relation.max():
        return True  # "wrote the script"
    said = {r: set().union(*(own.covers.get(r, ()) for own in cue.fits)) for r in shared}
    return any(
        said[r].isdisjoint(fit.covers.get(r, ())) and (adjacent or bool(said[r] and r in fit.covers))
        for r in shared
    )
