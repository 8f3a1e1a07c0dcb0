"""Texts as one stream of hashed stems, and the keys that term search and the mention graph make of it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np
from xxhash import xxh32_intdigest

from agentkit.knowledge.search.words import fold, is_unspaced, stems, with_gaps
from agentkit.knowledge.store.log import Array

NAMELIKE = 1  # It has a capital or a digit, is part of an identifier, or is in a script that has no spaces.
PAIRED = 2  # It forms a term with the word before it: `ERR_4012`, `Michael Mann`, two Han characters.
OPENS = 4  # It is the first of a sentence.
JOINING = 8  # It stands inside a name, and the pair is made across it: "Bank of America".
_SHORT = 16
_GLUED, _SPACED, _STOPPED, _BROKEN = 1, 2, 4, 8
_JOINERS = frozenset(
    ["of", "the", "for", "de", "del", "da", "di", "du", "la", "le", "van", "von", "der", "bin"]
)

LONGEST_NAME = 8  # Words. A longer name is known by its first ones.
_PLACES = np.array([pow(0x9E3779B97F4A7C15, place + 1, 2**64) for place in range(LONGEST_NAME)], np.uint64)
_NUMBERED = re.compile(r"(?=\d)(?<=[A-Za-z])(?=\d++(?![A-Za-z]))")
_SYLLABLES = re.compile("(?<=[\uac00-\ud7a3])(?=[\uac00-\ud7a3])")
_GLUE = re.compile(r"|[-_./@]|__|::")
_SPACE = re.compile(r'\.?["”]?\s["“]?')
_STOP = re.compile(r"[.!?]\S*\s")
_BREAK = re.compile(r"\n\s*\n|[。！？]")


class Tokens(NamedTuple):
    """A hash and flags for each word. Text `i` is `offsets[i]` to `offsets[i + 1]`."""

    hashes: Array
    flags: Array
    offsets: Array


def tokenise(texts: Iterable[str]) -> Tokens:
    """Read texts. Each distinct word and gap is looked at once."""
    written: defaultdict[str, int] = defaultdict(count().__next__)
    between: defaultdict[str, int] = defaultdict(count().__next__)
    word_ids: list[int] = []
    gap_ids: list[int] = []
    offsets = [0]
    for text in texts:
        if text:
            parts = with_gaps(separated(text))
            parts[0] = " , "  # Nothing joins a text to the one before it.
            word_ids += map(written.__getitem__, parts[1::2])
            gap_ids += map(between.__getitem__, parts[:-1:2])
        offsets.append(len(word_ids))
    known = np.array(list(map(_word, written)), np.uint32).reshape(-1, 2)[word_ids]
    own, gaps = known[:, 1].astype(np.uint8), np.array(list(map(_gap, between)), np.uint8)[gap_ids]
    glued = (gaps[1:] & _GLUED) > 0
    flags = own & NAMELIKE
    named = (flags[1:] & flags[:-1]) > 0
    ended = ((gaps[1:] & _STOPPED) > 0) & ((own[:-1] & _SHORT) == 0) | ((gaps[1:] & _BROKEN) > 0)
    paired = glued | named & ((gaps[1:] & _SPACED) > 0) & ~ended
    flags[1:] |= paired * np.uint8(PAIRED) | ended * np.uint8(OPENS) | glued
    flags[:-1] |= glued
    joiners = (own & JOINING > 0) & (gaps == _SPACED) & (flags == 0)
    others = (~joiners).nonzero()[0]
    for at in (np.diff(others) > 1).nonzero()[0].tolist():
        first, second = others[at : at + 2].tolist()
        if flags[first] & flags[second] & NAMELIKE and gaps[second] == _SPACED:
            flags[first + 1 : second] = JOINING
            flags[second] |= PAIRED
    return Tokens(known[:, 0].copy(), flags, np.array(offsets))


def separated(text: str) -> str:
    """Part `ERR4012` as `ERR_4012` is, and so too Korean syllables, since endings are joined to nouns."""
    text = _NUMBERED.sub("_", text)
    return text if text.isascii() else _SYLLABLES.sub("_", text)


def stem_hash(stem: str) -> int:
    """Give the key of a stem. It is never 0, which parts passages."""
    return xxh32_intdigest(stem.encode()) or 1


def pairs(flags: Array) -> tuple[Array, Array]:
    """Give the positions of the first and the second word of each pair."""
    words = (flags & JOINING == 0).nonzero()[0]
    seconds = (flags[words] & PAIRED).nonzero()[0]
    return words[seconds - 1], words[seconds]


def pair_keys(hashes: Array, firsts: Array, seconds: Array) -> Array:
    """Give the keys of pairs of words."""
    return np.asarray(hashes[firsts].astype(np.uint64) << np.uint64(32) | hashes[seconds])


def name_keys(hashes: Array, starts: Array | None = None) -> Array:
    """For each start, or each word, give the keys of the runs of 1, 2, 3… words that begin there."""
    starts = np.arange(len(hashes)) if starts is None else starts
    windows = hashes.take(starts[:, None] + np.arange(LONGEST_NAME), mode="clip")
    return np.asarray((windows * _PLACES).cumsum(axis=1))


@lru_cache(maxsize=65_536)
def _word(word: str) -> tuple[int, int]:
    named = word != word.lower() or not word.isalpha() or is_unspaced(word)
    abbreviation = len(word) < 3 and word[0].isupper()  # A full stop after `J` or `Dr` ends no sentence.
    return stem_hash(stems([fold(word)])[0]), NAMELIKE * named | JOINING * (
        word in _JOINERS
    ) | _SHORT * abbreviation


@lru_cache(maxsize=4096)
def _gap(gap: str) -> int:
    glued, spaced = bool(_GLUE.fullmatch(gap)), bool(_SPACE.fullmatch(gap))
    stopped, broken = bool(_STOP.search(gap)), bool(_BREAK.search(gap))
    return _GLUED * glued | _SPACED * spaced | _STOPPED * stopped | _BROKEN * broken
