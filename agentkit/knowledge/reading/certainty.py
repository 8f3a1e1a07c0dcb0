"""Whether a reading accounts for the whole request, and how likely its answer is to be right."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

from agentkit.knowledge.reading import english
from agentkit.knowledge.reading.cues import Cue, Wording
from agentkit.knowledge.reading.english import DISTANT, RELATED, SYNONYM
from agentkit.knowledge.reading.linking import Candidate
from agentkit.knowledge.reading.planning import kind_positions
from agentkit.knowledge.reading.reader import Reading
from agentkit.knowledge.reading.request import has_symbols, is_look_up, stray_words
from agentkit.knowledge.reading.vocabulary import Fit, Vocabulary
from agentkit.knowledge.reading.weights import Features, weigh


@dataclass(slots=True)
class Account:
    """What a reading leaves out, and what it has to assume."""

    unexplained: set[int] = field(default_factory=set)  # Positions of words.
    certain: bool = True  # Whether every name is surely the entity that it was taken for.
    contrary: int = 0  # Parts of the reading that go against the words, or that nothing in them supports.
    associated: int = 0  # Hops named by a related word, as `office` is by "work".
    implied: int = 0  # Hops that no word names, but that what is named leaves no doubt about.

    @property
    def whole(self) -> bool:
        """Whether the reading explains the whole request."""
        return self.certain and not (self.unexplained or self.contrary)


def account_for(reading: Reading, vocabulary: Vocabulary) -> Account:
    """Check a reading word by word."""
    wording, hops, kinds = reading.frame.wording, reading.hops, kind_positions(reading, vocabulary)
    account = Account({*wording.unread, *stray_words(reading)})
    account.certain = all(
        _is_sure(own, hops[0] ^ (not reading.frame.virtual), vocabulary) for own in reading.starts
    )
    account.contrary += not is_look_up(wording) or has_symbols(reading)
    if wording.asks in vocabulary.asked_by and wording.asks != "count":
        account.contrary += bool(
            vocabulary.asked_by[wording.asks][hops[-1]] < (-0.5 if wording.asks == "who" else 0)
        )
    if wording.asks == "who" and reading.frame.virtual and not vocabulary.people[hops[-1]]:
        account.contrary += not vocabulary.profile.follows[hops[-1], ::2].any()  # A mere value is nobody.
    account.contrary += wording.asks == "whether" and any(
        own.kind == "top" for own in reading.frame.modifiers
    )
    if wording.asks == "whether" and not reading.frame.modifiers:  # Only "Does X have a …?" is left.
        account.contrary += (
            english.HAVE.isdisjoint(wording.question.words) and "there" not in wording.question.words
        )
    if wording.asks == "who" and not vocabulary.people[hops[-1]] and wording.focus is None:
        account.contrary += any(position == len(hops) for _, position in kinds.values())  # "Who has a talk?"
    account.contrary += _crosses_ends(reading) or _gives_the_subject(reading, vocabulary)
    if wording.focus is not None and (wanted := wording.cues[wording.focus].fits[-1]).types:
        account.contrary += not wanted.kind[hops[-1]] and not vocabulary.values[hops[-1]]
    _check_hops(account, reading, kinds, vocabulary)
    _check_modifiers(account, reading, vocabulary)
    _check_other_cues(account, reading, kinds, vocabulary)
    return account


def features_of(reading: Reading, account: Account, probability: float) -> Features:
    """Give what confidence is estimated from. `probability` is that of all readings with this outcome."""
    probability = min(max(probability, 0.01), 0.999)
    return {
        "sure": 1,
        "sure_odds": math.log(probability / (1 - probability)),
        "sure_explained": account.whole,
        "sure_unexplained": min(len(account.unexplained), 3),
        "sure_associated": account.associated,
        "sure_implied": account.implied,
        "sure_certain": account.certain,
        "sure_modifiers": len(reading.frame.modifiers),
        "sure_contrary": min(account.contrary, 1),
    }


def confidence(features: Features) -> float:
    """Give the chance that the answer is right."""
    return 1 / (1 + math.exp(-weigh(features)))


def _check_hops(
    account: Account, reading: Reading, kinds: dict[int, tuple[Fit, int]], vocabulary: Vocabulary
) -> None:
    frame, hops, taken = reading.frame, reading.hops, reading.alignment.cues
    wording, word = frame.wording, frame.wording.question.word
    assert reading.scores
    typed = {position for _, position in kinds.values()}
    # Nothing bounds "who did not direct X" unless the question says among what.
    negated = [own.negated for own in frame.modifiers]
    account.contrary += frame.virtual and 1 not in typed and any(negated) and all(negated)
    account.contrary += wording.focus in taken[:-1] or reading.scores.is_reordered(reading.path)
    for depth, (hop, at) in list(enumerate(zip(hops, taken, strict=True)))[frame.virtual :]:
        if at < len(wording.cues) and (at not in kinds or wording.cues[at].relation[hop] >= RELATED):
            if wording.cues[at].fits:
                _check_name(
                    account, wording.cues[at], hop, reading.scores.agreement[at, hop], wording, vocabulary
                )
            continue
        # A hop needs no name if its end has one ("Mann's films", "Is Lyon in France?"), or if it only
        # leads from a value to what has it ("the Thai dishes' prices").
        returns = depth and hop == hops[depth - 1] ^ 1 and any(not cue.fits for cue in wording.cues)
        targeted = (
            depth + 1 == len(hops)
            and wording.asks == "whether"
            and any(own.kind == "target" for own in frame.modifiers)
        )
        label = vocabulary.labels[hop // 2]
        targeted &= not (
            hop & 1 and (label.preposition or vocabulary.two_way[hop])
        )  # "Is Illinois in Chicago?"
        plural = english.is_plural(word(wording.end - 1)) and not wording.question.is_capital(wording.end - 1)
        goes_on = any(own.kind != "target" for own in frame.modifiers) or wording.asks == "count" or plural
        from_value = not depth and hop & 1 and goes_on and not vocabulary.profile.follows[hop ^ 1, ::2].any()
        account.implied += 1
        # A type names no hop that has that type at both ends, or that only may have it.
        account.contrary += at in kinds and bool(vocabulary.two_way[hop] or wording.cues[at].kind[hop] < 0.6)
        account.contrary += at in kinds and bool(kinds[at][0].roles) and wording.is_step(wording.cues[at])
        account.contrary += not (depth + 1 in typed or returns or targeted or from_value)
    # With the words used up on one hop, a second one to the same kind of thing is the reader's own idea.
    account.contrary += any(
        at in kinds
        and wording.cues[at].relation[hop] < SYNONYM
        and depth > frame.virtual
        and wording.cues[at].kind[hops[depth - 1]] > 0.3
        for depth, (hop, at) in enumerate(zip(hops, taken, strict=True))
    )
    # In "who manages the Lyon office", the office is what is managed, not the way to its staff.
    if (
        len(hops) > 1
        and hops[0] & 1
        and not frame.virtual
        and taken[0] < len(wording.cues)
        and 1 not in typed
    ):
        first = wording.cues[taken[0]]
        account.contrary += first.positions[0] == wording.end and bool(first.fits) and first.fits[-1].is_noun
    # "How many Widgets did X order?" is not the number of orders.
    counted = [
        own
        for own in (*frame.starts, *(m.mention for m in frame.modifiers))
        if own and word(own.start - 1) == "many"
    ]
    account.contrary += wording.focus is None and any(
        wording.question.is_capital(own.start) for own in counted
    )
    if word(wording.question.start) == "whose":
        account.contrary += not any(
            wording.question.start + 1 in wording.cues[at].positions
            for at in set(taken) - {*kinds, len(wording.cues)}
        )


def _check_modifiers(account: Account, reading: Reading, vocabulary: Vocabulary) -> None:
    wording = reading.frame.wording
    # One point of a path takes one order and one sum; a second would replace the first.
    placed = zip(reading.frame.modifiers, reading.alignment.attachments, strict=True)
    single = [(own.kind, place.position) for own, place in placed if own.kind in ("top", "total")]
    account.contrary += len(single) - len(set(single))
    for options, (position, hop, at) in zip(reading.options, reading.alignment.attachments, strict=True):
        modifier, named = options.modifier, int(options.naming[hop])
        if mention := modifier.mention:
            account.certain &= _is_sure(mention.candidates[0], hop ^ (modifier.kind == "target"), vocabulary)
            account.certain &= (
                sum(mention.score - candidate.score < 1 for candidate in mention.candidates) == 1
            )
        if modifier.adjective and modifier.adjective.word not in ("good", "bad"):
            account.contrary += not english.RANKS.isdisjoint(vocabulary.labels[hop // 2].words)
        # In "the oldest painting", the noun is what is compared, and not a hop from it.
        later = [wording.cues[own] for own in reading.alignment.cues[position:] if own < len(wording.cues)]
        account.contrary += modifier.kind == "top" and any(
            modifier.positions[-1] + 1 in own.positions for own in later
        )
        cue = wording.cues[at] if at < len(wording.cues) else None
        if cue and cue.relation[named] < DISTANT and cue.kind[hop] > 0:
            account.implied += 1  # "the most films"
        elif cue:
            pointing = options.agreement[at, named] if modifier.kind == "entity" else 1
            _check_name(account, cue, named, pointing, wording, vocabulary)
        elif modifier.kind not in ("entity", "target") and modifier.flag is None:
            adjective = modifier.adjective
            fit = vocabulary.measured(adjective)[0][hop] if adjective else 0
            timed = vocabulary.profile.dates[hop] > 0.9 and (
                modifier.temporal or (adjective and adjective.date)
            )
            account.contrary += not (fit >= RELATED or timed)
            account.associated += fit < SYNONYM
            if adjective and not timed:  # "Cheapest" may mean a `fee`, but hardly the `parking_fee`.
                account.contrary += len(set(vocabulary.labels[hop // 2].words) - english.VALUE_WORDS) > 1 + (
                    fit >= SYNONYM
                )


def _check_other_cues(
    account: Account, reading: Reading, kinds: dict[int, tuple[Fit, int]], vocabulary: Vocabulary
) -> None:
    """Check the words that name a type, and those that took no hop."""
    frame, hops, (taken, attachments) = reading.frame, reading.hops, reading.alignment
    used = {*taken, *(attachment.cue for attachment in attachments)}
    involved, classes = (
        [*hops[frame.virtual :], *(attachment.hop for attachment in attachments)],
        [hops[0] ^ 1, *hops],
    )
    for at, cue in enumerate(frame.wording.cues):
        if at in kinds:
            fit, position = kinds[at]
            tested = position and (fit.roles or fit.types)
            least = 0.01 if tested else 0.5 if vocabulary.uniform[classes[position]] or not position else 1
            if not tested:
                # An induced kind must be the word's best use, and the only word for that point of the path.
                least = max(least, fit.kind.max() - 0.25)
                others = [
                    own.word for other, (own, place) in kinds.items() if place == position and other != at
                ]
                least += any(
                    word not in english.kind_names(fit.word)
                    and english.singular(word) != english.singular(fit.word)
                    for word in others
                )
            explained = all(
                own.kind[classes[position]] >= least
                or own.word in english.VALUE_WORDS
                or (at in taken and own.relation[hops].max() >= RELATED)
                for own in cue.fits
            )
        else:
            explained = at in used or _is_echo(cue, involved, reading, vocabulary)
        names_start = at in kinds and not kinds[at][1]
        if not explained or (at not in used and not names_start and frame.wording.is_step(cue)):
            account.unexplained.update(cue.positions)


def _check_name(
    account: Account, cue: Cue, hop: int, pointing: float, wording: Wording, vocabulary: Vocabulary
) -> None:
    """Check that a cue names a hop: all of its words, all of the relation's name, and the right way round."""
    fitting = [max(fit.relation[hop], fit.kind[hop]) >= RELATED and not fit.guessed for fit in cue.fits]
    idle = [fit.word in english.VALUE_WORDS | english.LIGHT for fit in cue.fits]
    if not any(fitting) or not all(map(max, fitting, idle)):
        account.unexplained.update(cue.positions)
        return
    if any(hop // 2 in fit.covers for fit in cue.fits):
        account.contrary += not vocabulary.is_said(
            hop // 2, [fit for own in wording.cues for fit in own.fits]
        )
    else:
        account.associated += 1
        account.contrary += bool(vocabulary.two_way[hop]) and not (
            cue.fits[-1].is_noun or cue.fits[-1].sides[hop] < 0
        )
    said = {fit.word.removesuffix("s") for fit in cue.fits} - set(vocabulary.labels[hop // 2].words)
    account.contrary += bool(said & english.TIME_WORDS and vocabulary.profile.dates[hop & ~1] < 0.5)
    account.contrary += bool(
        said & english.PLACE_WORDS - {"area", "live"} and vocabulary.values[hop & ~1] > 0.5
    )
    if not pointing and vocabulary.two_way[hop]:
        account.contrary += not vocabulary.mutual[hop]
    elif pointing < 0:
        # Where only one direction exists, a noun may stand either way: "the Sales department". A verb or
        # "the capital of" may not.
        word = wording.question.word
        owned = word(cue.positions[-1] + 1) == "of" or word(cue.positions[0] - 1) == "s"
        verb = not vocabulary.nouns[hop] and not cue.fits[-1].is_noun and hop // 2 in cue.fits[-1].covers
        account.contrary += bool(
            vocabulary.two_way[hop]
            or verb
            or wording.asks_for_role(cue)
            or (owned and cue.fits[-1].is_noun and not cue.fits[-1].types)
        )


def _is_echo(cue: Cue, hops: list[int], reading: Reading, vocabulary: Vocabulary) -> bool:
    """Say whether a cue with no hop only repeats one, as `work` does in "Which office does X work in?"."""
    word = reading.frame.wording.question.word
    if not cue.fits:
        joint = word(cue.positions[0]) in ("together", "common") and bool(reading.frame.modifiers)
        return not cue.sharing or joint or any(hop == earlier ^ 1 for earlier, hop in pairwise(reading.hops))
    if word(cue.positions[-1] + 1) in ("of", "s") and not all(fit.word in english.LIGHT for fit in cue.fits):
        return False
    return all(
        (fit.word in english.LIGHT and not fit.covers)
        or (not fit.guessed and not fit.is_noun and fit.relation[hops].max(initial=0) >= RELATED)
        or any(fit.word in vocabulary.labels[hop // 2].words for hop in hops)
        for fit in cue.fits
    )


def _crosses_ends(reading: Reading) -> bool:
    """Say whether "from" or "to" was given to a name other than the one that it stands before."""
    wording, (taken, attachments) = reading.frame.wording, reading.alignment
    served = [
        (taken[0], wording.start),
        *((a.cue, m.positions[0]) for a, m in zip(attachments, reading.frame.modifiers, strict=True)),
    ]
    places = [(wording.cues[at].positions[-1], start) for at, start in served if at < len(wording.cues)]
    return any(wording.question.word(at) in ("from", "to") and start != at + 1 for at, start in places)


def _gives_the_subject(reading: Reading, vocabulary: Vocabulary) -> bool:
    """Say whether the answer is what the question is about, as in "What does the supplier of X sell?"."""
    wording, at = reading.frame.wording, reading.alignment.cues[-1]
    if at == len(wording.cues) or wording.asks in ("whether", "count"):
        return False
    question, first, last = wording.question, wording.cues[at].positions[0], wording.cues[at].positions[-1]
    if question.word(last + 1) != "of" and question.word(first - 1) != "s":
        return False
    if wording.asks == "where" and vocabulary.asked_by["where"][reading.hops[-1]] <= 0:
        return True
    return not english.DO.isdisjoint(question.words[question.start : first]) and last < question.end - 1


def _is_sure(candidate: Candidate, arrival: int, vocabulary: Vocabulary) -> bool:
    return candidate.certain or (candidate.may_be_person and bool(vocabulary.people[arrival]))
