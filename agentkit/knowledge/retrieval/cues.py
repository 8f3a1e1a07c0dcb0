"""The phrases of a question that may each stand for one hop, in the order that a path would use them."""

from dataclasses import dataclass

import numpy as np

from agentkit.knowledge.retrieval import english
from agentkit.knowledge.retrieval.kinds import Embed
from agentkit.knowledge.retrieval.question import Question
from agentkit.knowledge.retrieval.vocabulary import RELATED, SYNONYM, Fit, Vocabulary
from agentkit.knowledge.store.log import Array

_MOST_CUES = 6  # Three hops, and a type for each.
_MOST_WORDS = 16  # Those nearest to the mention; this bounds the encoder's work on a long request.


@dataclass(slots=True)
class Cue:
    """Words that belong together, such as "release year"."""

    positions: list[int]
    fits: list[Fit]
    relation: Array  # For each hop, the sum of its words' fits.
    kind: Array
    sharing: bool = False
    may_share: bool = False


@dataclass(slots=True)
class Wording:
    """A question, read around one mention."""

    question: Question
    start: int
    end: int
    cues: list[Cue]
    focus: int | None  # The cue that names what is asked for: "which FILMS", "who DIRECTED".
    asks: str  # "who", "when", "where" or nothing.
    left_over: bool  # Whether some words were not even considered.

    def direction(self, cue: Cue) -> int:
        """Give 1 if the cue asks for the doer or role ("who owns X"), -1 if that is given, 0 if unclear."""
        word, first, last = self.question.word, cue.positions[0], cue.positions[-1]
        head, after = word(last), word(last + 1)
        before = word(first - 2) if word(first - 1) in english.ARTICLES else word(first - 1)
        past = english.is_past(head)
        if last < self.start:
            given = after == "by" or before == "whose"
            given |= not past and after != "of" and (before in english.HAVE or before == "with")
            given |= not past and after in english.BE and before not in ("which", "what")
        elif word(first - 1) == "s" or (first == self.end and english.is_agent_noun(head)):
            given = False
        else:
            given = not (past and "by" in (after, word(self.question.start), word(last + 2)))
        return (-1 if given else 1) * (-1 if english.is_patient_noun(head) else 1)


def read_wording(
    question: Question, start: int, end: int, vocabulary: Vocabulary, embed: Embed | None
) -> Wording:
    """Find the cues around the mention at words `start` to `end`."""
    words, word = question.words, question.word
    outside = [at for at in range(question.start, len(words)) if not start <= at < end]
    candidates = [at for at in outside if words[at] not in english.FUNCTION or words[at] == "with"]
    positions = sorted(sorted(candidates, key=lambda at: abs(at - start))[:_MOST_WORDS])
    asks, focus_at = _asked(question, outside)
    plain = [
        at for at in positions if words[at] not in english.COMMON or vocabulary.is_relation_word(words[at])
    ]
    cues: list[Cue] = []
    for at, fit in zip(plain, vocabulary.fits([words[at] for at in plain], embed), strict=True):
        near = (
            cues[-1:]
            if cues and all(word(i) in ("of", "the") for i in range(cues[-1].positions[-1] + 1, at))
            else []
        )
        focal = [
            cue
            for cue in cues
            if cue.positions == [focus_at] and word(cue.positions[0] - 1) in ("which", "what")
        ]
        if at == focus_at and word(at - 1) in ("which", "what"):
            focal = cues[-1:]  # "… were released in which years"
        for cue in [*near, *focal]:
            if _continues(cue, at, fit, question, focal=any(cue is other for other in focal)):
                cue.positions.append(at)
                cue.fits.append(fit)
                cue.relation, cue.kind = cue.relation + fit.relation, np.maximum(cue.kind, fit.kind)
                break
        else:
            cues.append(Cue([at], [fit], fit.relation, fit.kind))
    nothing = np.zeros(len(vocabulary.profile.hops), np.float32)
    marks = [at for at in positions if at not in plain]
    strong = [at for at in marks if words[at] in english.SHARING]
    for at in strong[:1] or [at for at in marks if words[at] in english.MAY_SHARE][:1]:
        cues.append(Cue([at], [], nothing, nothing, sharing=bool(strong), may_share=not strong))
    left_over = len(candidates) > _MOST_WORDS or len(cues) > _MOST_CUES
    if len(cues) > _MOST_CUES:
        cues = sorted(cues, key=lambda cue: -max(cue.relation.max(), cue.kind.max(), cue.sharing))[
            :_MOST_CUES
        ]

    # A path runs from the mention through "X's son's …", then leftwards, then through the rest.
    chain = end
    while word(chain) == "s" or (word(chain - 1) == "s" and chain > end) or (chain == end and word(chain)):
        chain += 1

    def place(cue: Cue) -> tuple[int, int]:
        at = cue.positions[0]
        return (
            (3, 0) if focus_at in cue.positions else (1, -at) if at < start else (0 if at < chain else 2, at)
        )

    cues.sort(key=place)
    focus = len(cues) - 1 if cues and focus_at in cues[-1].positions else None
    return Wording(question, start, end, cues, focus, asks, left_over)


def _asked(question: Question, outside: list[int]) -> tuple[str, int | None]:
    """Give the kind of answer that the question word wants, and the position of the word that it leads to."""
    words, word = question.words, question.word
    found = [at for at in outside if words[at] in english.WH]
    # "the person who wrote X directed which films": a later question word counts unless it starts a clause.
    leading = [at for at in found if at <= question.start + 1]
    trailing = [
        at for at in found if words[at] == "what" or word(at - 1) in english.PREPOSITIONS | english.BE
    ]
    at = (leading or trailing or found[-1:] or [question.start - 1])[0]
    asks = {"who": "who", "whom": "who", "whose": "who", "when": "when", "where": "where"}.get(word(at), "")
    if asks and at == len(words) - 1:
        verb = at - 1 - (word(at - 1) in english.PREPOSITIONS)
        return asks, verb if verb in outside and word(verb) not in english.FUNCTION | english.COMMON else None
    at += 1
    skipped = False
    while word(at) in english.BE | english.ARTICLES | english.GENERIC | english.PEOPLE or word(at) in (
        "of",
        "all",
        "other",
    ):
        asks = "who" if word(at) in english.PEOPLE and not asks else asks
        skipped |= word(at) in english.BE
        at += 1
    if at not in outside or word(at) in english.FUNCTION or asks in ("when", "where"):
        return asks, None
    # In "who was X directed by" or "what are the films of X about", the noun is not what is asked for.
    stranded = (
        skipped
        and (words[-1] in english.PREPOSITIONS or english.is_past(words[-1]))
        and len(words) - 1 in outside
    )
    return asks, None if stranded else at


def _continues(cue: Cue, at: int, fit: Fit, question: Question, focal: bool) -> bool:
    """Say whether the word at `at` is more of the same relation's name, and not another hop."""
    previous, last = cue.fits[-1], cue.positions[-1]
    shared = (np.minimum(previous.relation, fit.relation) >= RELATED).nonzero()[0]
    if not len(shared):
        return False
    adjacent = at == last + 1
    if focal and (adjacent or (at == last + 2 and question.word(last + 1) in english.BE | english.WH)):
        return True  # "which actors starred in", "what language is spoken in"
    if (
        question.word(at - 1) == "the"
        and at == last + 2
        and fit.relation.max() < SYNONYM <= previous.relation.max()
    ):
        return True  # "wrote the script"
    if not focal and (english.is_agent_noun(question.words[last]) or english.is_past(question.words[at])):
        return False
    relations = {int(hop) // 2 for hop in shared}
    return any(
        previous.covers.get(r, set()).isdisjoint(fit.covers.get(r, ())) and (adjacent or r in previous.covers)
        for r in relations
    )
