"""The edges of the mention graph, read from the term index when a search reaches a passage.

A mention is a word, or a run of words that are written as one name. It leads to the passages that go by
that name, and to those that hold its rare words or pairs of words.
"""

from typing import NamedTuple

import numpy as np

from agentkit.knowledge.chains.asked import is_function
from agentkit.knowledge.chains.pool import Pool
from agentkit.knowledge.search import tokens
from agentkit.knowledge.search.arrays import runs
from agentkit.knowledge.search.terms import BODY, FLAGS, OPENING, PLACES, QUALIFIER
from agentkit.knowledge.store.log import Array

FEATURES = 28
NAMED, SHARED, IN_SENTENCE, CUED, SUBJECT = 3, 11, 12, 13, 20  # The features that chains combine with others.

_SUMMED = 3  # The last features sum over a link's mentions. The others take the strongest.
_NAME_HOLDERS, _WORD_HOLDERS = 100, 10  # A key that more passages hold is no link between two of them.
_NEIGHBOURS = 20  # Of each passage, on average, that join the pool.
_BEFORE = np.array([0, 1, 0.9, 0.7, 0.5, 0.35, 0.25, 0.15, 0.1], np.float32)  # By distance: "directed by X".


class Links(NamedTuple):
    """A row for each link: the pool's rows for its ends, its features, and the sentence that it meets."""

    sources: Array
    targets: Array
    features: Array
    sentences: Array


NO_LINKS = Links(np.zeros(0, int), np.zeros(0, int), np.zeros((0, FEATURES), np.float32), np.zeros(0, int))


class _Text:
    """The words of the passages whose links are wanted, and how much of the question surrounds each."""

    def __init__(self, pool: Pool, passages: Array) -> None:
        asked, rows = pool.asked, pool.rows[passages]
        self.owners, self.hashes, marks = asked.corpus.words(passages)
        self.places, self.flags, size = marks & PLACES - 1, marks >> FLAGS, len(marks)
        self.named = (self.flags & tokens.NAMELIKE).view(bool)
        self.opens = self.flags & (tokens.PAIRED | tokens.JOINING) == 0
        self.mentions, self.starts = self.opens.cumsum() - 1, self.opens.nonzero()[0]
        at, numbers = pool.hits(self.hashes)
        terms, weights = numbers % len(asked.terms), np.zeros(size, np.float32)
        weights[at] = (0.3 + asked.rarity[terms]) * (1 - pool.matches[rows[self.owners[at]], 4, terms])
        self.asked = at[numbers == terms]
        covers = pool.sentences[rows] @ asked.weights
        covers /= covers.max(axis=1, keepdims=True) + 1e-6
        self.sentence = covers[self.owners, np.maximum(self.places, BODY) - BODY]
        self.before = np.convolve(weights, _BEFORE)[:size]
        self.after = np.convolve(weights, _BEFORE[::-1])[len(_BEFORE) - 1 :]


def follow(pool: Pool, passages: Array) -> Links:
    """Add the likeliest targets of some passages' links to the pool, and give their links into the pool."""
    corpus, text = pool.asked.corpus, _Text(pool, passages)
    hashes, named, mentions = text.hashes, text.named, text.mentions

    # Every key, with the word at which it begins: words, then pairs, then names.
    singles, (firsts, seconds) = (~is_function(hashes)).nonzero()[0], tokens.pairs(text.flags)
    names, beginnings, ends = corpus.names_in(hashes)
    at, words = np.concatenate([singles, firsts, beginnings]), len(singles) + len(firsts)
    most = np.where(named[at], _NAME_HOLDERS, _WORD_HOLDERS)
    most[words:] = _NAME_HOLDERS
    keys = np.concatenate([hashes[singles], tokens.pair_keys(hashes, firsts, seconds), names])
    found = corpus.postings(keys, most)
    strength, spelled = corpus.rarity(found.holders), np.zeros(len(hashes) + 1, np.float32)
    spelled[singles + 1] = strength[: len(singles)]
    total = spelled.cumsum()
    strength[words:] = np.minimum(total[ends] - total[beginnings], 2) / 2
    mass = np.bincount(mentions[at[:words]], (strength * (found.holders <= most))[:words], len(text.starts))
    repeated = np.bincount(mentions[text.asked], spelled[text.asked + 1], len(text.starts))
    fresh = 1 - repeated / (np.add.reduceat(spelled[1:], text.starts) + 1e-3)

    # Reading a target costs more than finding it, so only the promising ones join the pool.
    promise = strength**2 * (0.3 + named[at]) * (0.5 + text.sentence[at] + text.before[at])
    promise *= 0.2 + fresh[mentions[at]]
    promise[words:] *= 3
    chances = promise[found.keys] * np.where(found.marks & PLACES - 1 < QUALIFIER, 3, 1)
    pool.reach(found.passages, chances, _NEIGHBOURS * len(passages))
    sources, targets = pool.rows[passages][text.owners[at]][found.keys], pool.rows[found.passages]
    if not len(keep := ((targets >= 0) & (targets != sources)).nonzero()[0]):
        return NO_LINKS

    # What each mention finds in each target.
    joint = sources[keep] << 48 | targets[keep] << 24 | mentions[at][found.keys[keep]]
    order = joint.argsort()
    joint, keep = joint[order], keep[order]
    key, there, groups = found.keys[keep], found.marks[keep], runs(joint)
    place, is_name = there & PLACES - 1, key >= words
    name, shared = strength[key] * is_name, strength[key] * ~is_name
    whole = named[beginnings] & named[ends - 1] & text.opens[beginnings] & text.opens[ends]
    where = [~is_name, there >> FLAGS & tokens.NAMELIKE, place < OPENING, place == OPENING, place <= BODY]
    strongest = [
        name * (place < OPENING),
        name * (place == OPENING),
        name * np.append(np.zeros(words, bool), whole)[key],
        name / found.holders[key],
        shared * (key >= len(singles)),
        shared * (np.minimum(found.counts[keep], 4) - 1) / 3,
        place * ~is_name,
    ]
    summed = np.add.reduceat(shared * np.array(where), groups, axis=1)
    highest = np.maximum.reduceat(np.array(strongest, np.float32), groups, axis=1)
    return _links(text, joint[groups], summed, highest, mass, fresh)


def _links(text: _Text, joint: Array, summed: Array, highest: Array, mass: Array, fresh: Array) -> Links:
    """Describe each link by all the mentions that make it."""
    held, proper, in_title, in_opening, early = summed
    by_title, by_opening, by_whole, by_few, paired, repeated, place = highest
    mention = joint & 0xFFFFFF
    first, last = text.starts[mention], np.append(text.starts[1:], len(text.hashes))[mention] - 1
    own, capital, fresh = text.places[first] < QUALIFIER, text.named[first], fresh[mention]
    sentence, before, after = text.sentence[first], text.before[first], text.after[last]
    share, other, by_name = held / (mass[mention] + 1e-3), ~own, np.maximum(by_title, by_opening)
    sure, matched = (0.3 * by_name + 0.7 * by_whole) * other, np.minimum(held, 2) * share
    outward, plain = share * capital * other, held * ~capital * fresh
    bridge = np.minimum(proper, 2) * outward * fresh
    subject = np.minimum(in_title + in_opening, 1.5) * outward
    columns = np.array(
        [
            *(by_title * other, by_opening * other, by_whole * other),  # It names the target…
            *(sure * fresh, sure * sentence, sure * before, sure * after, by_few * other),
            *(by_name * own, matched * capital * own),  # …or the target holds its own name…
            matched * (1 - fresh),  # …or they share a name of the question…
            *(bridge, bridge * sentence, bridge * before, bridge * after),  # …or another name…
            *(bridge * (text.places[first] <= BODY), bridge * repeated, paired * fresh * other),
            np.minimum(early, 2) * outward * fresh,
            *(
                subject,
                subject * fresh,
                subject * before,
                subject * sentence,
            ),  # …that is in the target's own…
            np.minimum(in_title + in_opening, 1) * capital * other * before,
            plain * sentence,  # …or a rare word.
            *(bridge, plain, held * own),
        ],
        np.float32,
    )
    groups = runs(joint := joint >> 24)
    features = np.maximum.reduceat(columns, groups, axis=1)
    features[-_SUMMED:] = np.log1p(np.add.reduceat(columns[-_SUMMED:], groups, axis=1))
    ranked = (1000 * bridge * (0.3 + sentence + before)).astype(np.intp) * PLACES + place.astype(np.intp)
    met = np.maximum(np.maximum.reduceat(ranked, groups) % PLACES, BODY) - BODY
    return Links(joint[groups] >> 24, joint[groups] & 0xFFFFFF, features.T, met)
