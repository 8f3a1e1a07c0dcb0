"""Whether a reading accounts for the whole request, and how likely its answer is to be right."""

import math
import re
from dataclasses import dataclass, field
from itertools import pairwise

from agentkit.knowledge.reading import english
from agentkit.knowledge.reading.cues import Cue, Wording
from agentkit.knowledge.reading.linking import Candidate
from agentkit.knowledge.reading.planning import kind_positions
from agentkit.knowledge.reading.reader import Reading
from agentkit.knowledge.reading.vocabulary import RELATED, SYNONYM, Vocabulary
from agentkit.knowledge.reading.weights import Features, weigh
from agentkit.knowledge.search.words import is_unspaced

_SYMBOLS = re.compile(r"[=+*/\\^|~≠≤≥¬\U0001f000-\U0001ffff]|\s-\s|![\w=]")


@dataclass(slots=True)
class Account:
    """What a reading leaves out, and what it has to assume."""

    unexplained: set[int] = field(default_factory=set)  # Positions of words.
    guesses: int = 0  # Hops and conditions that the words do not name outright.
    contrary: int = 0  # Those that go against the words.
    weakest: float = 1.0
    certain: bool = True  # Whether every name is surely the entity that it was taken for.

    @property
    def whole(self) -> bool:
        """Whether the reading explains the whole request, with nothing guessed."""
        return self.certain and not (self.unexplained or self.guesses or self.contrary)


def account_for(reading: Reading, vocabulary: Vocabulary) -> Account:
    """Check a reading word by word."""
    frame, hops, (taken, attachments) = reading.frame, reading.hops, reading.alignment
    wording, cues, kinds = frame.wording, frame.wording.cues, kind_positions(reading, vocabulary)
    assert reading.scores
    account = Account(set(wording.unread))
    account.certain = all(
        _is_sure(candidate, hops[0] ^ (not frame.virtual), vocabulary) for candidate in reading.starts
    )
    account.contrary += not _is_look_up(wording) or _has_symbols(reading)
    if wording.asks in vocabulary.asked_by and wording.asks != "count":
        account.contrary += bool(
            vocabulary.asked_by[wording.asks][hops[-1]] < (-0.5 if wording.asks == "who" else 0)
        )
    typed = {position for fit, position in kinds.values()}
    # Nothing bounds "who did not direct X" unless the question says among what.
    account.guesses += frame.virtual and 1 not in typed and any(own.negated for own in frame.modifiers)
    has_target = any(modifier.kind == "target" for modifier in frame.modifiers)
    for depth, (hop, at) in list(enumerate(zip(hops, taken, strict=True)))[frame.virtual :]:
        if at == len(cues) or at in kinds:
            # A hop needs no name if what it leads to has one: "Mann's films", "Is Lyon in France?"
            returns = depth and hop == hops[depth - 1] ^ 1 and any(not cue.fits for cue in cues)
            account.guesses += not (depth + 1 in typed or returns or (has_target and depth + 1 == len(hops)))
            account.weakest = min(account.weakest, 0.5)
        elif cues[at].fits:
            _check_name(account, cues[at], hop, float(reading.scores.agreement[at, hop]), wording, vocabulary)
    for options, (_, hop, at) in zip(reading.options, attachments, strict=True):
        modifier, named = options.modifier, int(options.naming[hop])
        if modifier.mention:
            account.certain &= _is_sure(modifier.mention.candidates[0], hop, vocabulary)
            account.certain &= (
                sum(modifier.mention.score - c.score < 1 for c in modifier.mention.candidates) == 1
            )
        if at < len(cues):
            counted = vocabulary.values[hop] < 0.5 and cues[at].kind[hop] >= SYNONYM
            if modifier.kind == "entity" or not counted:
                pointing = float(options.agreement[at, named]) if modifier.kind == "entity" else 1
                _check_name(account, cues[at], named, pointing, wording, vocabulary)
        elif modifier.kind not in ("entity", "target"):
            measured = modifier.adjective and vocabulary.measured(modifier.adjective)[0][hop] >= SYNONYM
            timed = vocabulary.profile.dates[hop] > 0.9 and (
                modifier.temporal or (modifier.adjective and modifier.adjective.date)
            )
            account.guesses += not (measured or timed)
    used = {*taken, *(attachment.cue for attachment in attachments)}
    involved = [*hops[frame.virtual :], *(attachment.hop for attachment in attachments)]
    doubles_back = any(hop == earlier ^ 1 for earlier, hop in pairwise(hops[frame.virtual :]))
    classes = [hops[0] ^ 1, *hops]
    for at, cue in enumerate(cues):
        if at in kinds:
            fit, position = kinds[at]
            checked = position and (fit.roles or fit.types)
            loose = [own for own in cue.fits if own.kind[classes[position]] < (0.01 if checked else SYNONYM)]
            if loose and not all(own.word in english.VALUE_WORDS for own in loose):
                account.unexplained.update(cue.positions)
        elif at not in used and not _is_echo(cue, involved, reading, vocabulary, doubles_back):
            account.unexplained.update(cue.positions)
    account.contrary += wording.focus in taken[:-1]
    account.unexplained |= _stray_words(reading, doubles_back)
    return account


def features_of(reading: Reading, account: Account, probability: float) -> Features:
    """Give what confidence is estimated from. `probability` is that of all readings with this outcome."""
    probability = min(max(probability, 0.01), 0.999)
    return {
        "sure": 1,
        "sure_odds": math.log(probability / (1 - probability)),
        "sure_explained": account.whole,
        "sure_unexplained": min(len(account.unexplained), 3),
        "sure_weakest": account.weakest,
        "sure_no_cue": account.guesses,
        "sure_certain": account.certain,
        "sure_hops": len(reading.hops) - reading.frame.virtual,
        "sure_modifiers": len(reading.frame.modifiers),
        "sure_contrary": min(account.contrary, 1),
    }


def confidence(features: Features) -> float:
    """Give the chance that the answer is right."""
    return 1 / (1 + math.exp(-weigh(features)))


def _check_name(
    account: Account, cue: Cue, hop: int, pointing: float, wording: Wording, vocabulary: Vocabulary
) -> None:
    """Check that a cue names a hop: all of its words, all of the relation's name, and the right way round."""
    account.weakest = min(account.weakest, float(cue.relation[hop]))
    fitting = [max(fit.relation[hop], fit.kind[hop]) >= RELATED and not fit.guessed for fit in cue.fits]
    if not all(fits or fit.word in english.VALUE_WORDS for fits, fit in zip(fitting, cue.fits, strict=True)):
        account.unexplained.update(cue.positions)
    elif not any(hop // 2 in fit.covers for fit in cue.fits):
        account.guesses += 1
    else:
        account.guesses += not vocabulary.is_said(hop // 2, [fit for own in wording.cues for fit in own.fits])
        account.guesses += bool(vocabulary.two_way[hop] and not pointing)
        account.contrary += pointing < 0 and (
            not vocabulary.nouns[hop] or bool(vocabulary.two_way[hop]) or cue.fits[-1].is_noun
        )


def _is_echo(cue: Cue, hops: list[int], reading: Reading, vocabulary: Vocabulary, doubles_back: bool) -> bool:
    """Say whether a cue that took no hop only repeats one, as `work` does in "Which office does X work in?"."""
    if not cue.fits:
        return (
            not cue.sharing
            or doubles_back
            or any(modifier.kind == "entity" for modifier in reading.frame.modifiers)
        )
    word = reading.frame.wording.question.word
    if word(cue.positions[-1] + 1) in ("of", "s") or word(cue.positions[0] - 1) == "s":
        return False
    return all(
        not fit.guessed and not fit.is_noun and fit.relation[hops].max(initial=0) >= RELATED
        for fit in cue.fits
    ) or all(any(fit.word in vocabulary.labels[hop // 2].words for hop in hops) for fit in cue.fits)


def _is_sure(candidate: Candidate, arrival: int, vocabulary: Vocabulary) -> bool:
    return candidate.certain or (candidate.may_be_person and bool(vocabulary.people[arrival]))


def _stray_words(reading: Reading, doubles_back: bool) -> set[int]:
    """Find words that are not cues and still matter: an `and` that joins nothing, or another script."""
    frame, wording = reading.frame, reading.frame.wording
    named = {
        *range(wording.start, wording.end),
        *(at for modifier in frame.modifiers for at in modifier.positions),
    }
    words = {at: word for at, word in enumerate(wording.question.words) if at not in named}
    # "Who directed X and Y?" may want either director; "both" or a second relation settles it.
    first = reading.hops[0] ^ 1
    joins = any(a.hop != first for a in reading.alignment.attachments) or (
        bool(frame.modifiers) and not {"both", "together", "common", "share"}.isdisjoint(words.values())
    )
    excludes = doubles_back or frame.wording.asks == "whether"
    return {
        at
        for at, word in words.items()
        if (word in ("and", "both") and not joins)
        or (word in ("other", "others", "else") and not excludes)
        or is_unspaced(word)
    }


def _has_symbols(reading: Reading) -> bool:
    wording = reading.frame.wording
    inner = {
        *range(wording.start + 1, wording.end + 1),
        *(at for m in reading.frame.modifiers for at in m.positions),
    }
    gaps = (wording.question.gap(at) for at in range(len(wording.question.words) + 1) if at not in inner)
    return any(map(_SYMBOLS.search, gaps))


def _is_look_up(wording: Wording) -> bool:
    """Tell a request for facts from an order such as "Email the director of X" or "Book X"."""
    question = wording.question
    first, word = question.start, question.word
    cue = next((cue for cue in wording.cues if first in cue.positions and cue.fits), None)
    if cue is None:
        return word(first) not in english.AUXILIARIES or wording.asks == "whether" or "or" in question.words
    if (
        word(first - 1) == "you"
        or (word(first - 2) == "you" and word(first - 1) == "please")
        or word(first - 1) in ("please", "to")
    ):
        return english.is_plural(word(first))
    after = word(cue.positions[-1] + 1)
    return (
        english.is_plural(word(cue.positions[-1]))
        or after in ("of", "for", "in", "by", "that", "with")
        or english.is_past(after)
        or (first > 0)
    )
