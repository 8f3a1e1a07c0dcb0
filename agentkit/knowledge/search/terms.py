"""The term index: each passage's words in order, and for each key the passages that hold it.

A key is a stem, a pair of stems, or a name that a passage goes by. Passages are linked only through
keys, never to each other, so adding or removing one changes no other's entries.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from agentkit.knowledge.search import tokens
from agentkit.knowledge.search.arrays import runs
from agentkit.knowledge.store.log import Array
from agentkit.knowledge.store.terms import passage_parts

TITLE, HEADING, OPENING, QUALIFIER, BODY = range(5)
"""Where a word stands. The body's sentences count up from BODY."""

PLACES = 16  # Later sentences share the last place.
FLAGS = 4  # A word's mark is its place, with its flags above these many bits.

_PARTS = np.array([TITLE, QUALIFIER, QUALIFIER, HEADING, OPENING, BODY], np.uint8)
_SPARSE = 16  # Places in the sieve for each name, at least.
_BLOCK = 4096  # Passages tokenised at a time.
_CAPITAL = "[" + "".join(filter(str.isupper, map(chr, range(0x590)))) + r"][\w'’&-]*(?:(?<=\b\w)\.)?"
_BETWEEN = r'["”]? (?:(?!is |was |are )[a-z]{2,4} ){0,2}["“]?'
_OPENING = re.compile(rf"\W*(?:\w+(?:[_.]\w+)+|{_CAPITAL}(?:{_BETWEEN}{_CAPITAL})*)")  # Or an identifier.
_NUMBER = re.compile(r"(?:\w{1,3}\.)+\d*\s(?<![a-zA-Z]\.\s)")  # "20.5. " before a heading.
_QUALIFIER = re.compile(r"(?<=\S)\s*[(,（]|\s[-–—|]\s|$")


@dataclass(frozen=True)
class TermIndex:
    """Passage `i` is the term `terms[i]`. A word of hash 0 ends each one."""

    terms: Array
    sizes: Array  # Columns: the words of the title, the last heading, the opening phrase, and in all.
    starts: Array
    hashes: Array
    marks: Array
    keys: Array
    offsets: Array
    passages: Array
    counts: Array
    places: Array  # The mark of a key's first use in the passage.
    sieve: Array  # Whether any name's key begins with these bits. Few runs of words pass it.

    @classmethod
    def build(cls, terms: Array, texts: Sequence[str]) -> Self:
        """Index `texts[i]` as the passage `terms[i]`."""
        if not texts:
            return cls(terms, np.zeros((0, 4), np.int32), *[np.zeros(0, np.uint8)] * 9)
        blocks = [_block(texts[first : first + _BLOCK], first) for first in range(0, len(texts), _BLOCK)]
        sizes, hashes, marks, names, keys, passages, counts, places = map(
            np.concatenate, zip(*blocks, strict=True)
        )
        del blocks
        sieve = np.zeros(1 << (_SPARSE * len(names) + 1).bit_length(), bool)
        sieve[_leading(names, sieve)] = True
        order = keys.argsort(kind="stable")
        firsts = runs(keys := keys[order])
        return cls(
            terms,
            sizes,
            np.append(0, (sizes[:, -1] + 1).cumsum(dtype=np.int64)),
            hashes,
            marks,
            keys[firsts],
            np.append(firsts, len(keys)),
            passages[order],
            counts[order],
            places[order],
            sieve,
        )

    def may_name(self, keys: Array) -> Array:
        """Say which keys may be names."""
        return self.sieve.take(_leading(keys, self.sieve))


def _leading(keys: Array, sieve: Array) -> Array:
    return (keys >> np.uint64(65 - len(sieve).bit_length())).view(np.int64)


def _parts(passage: str) -> Iterator[str]:
    """Cut a stored passage into the parts that `_PARTS` lists."""
    title, headings, body = passage_parts(passage)
    heading = headings.pop() if headings else ""
    start, section, opening = _end(_NUMBER, title), _end(_NUMBER, heading), _end(_OPENING, body)
    qualifier = _QUALIFIER.search(title, start)
    end = qualifier.start() if qualifier else len(title)
    yield from (title[start:end], title[end:], " ".join([title[:start], *headings, heading[:section]]))
    yield from (heading[section:], body[:opening], body[opening:] + " x")  # The x becomes the 0.


def _end(pattern: re.Pattern[str], text: str) -> int:
    found = pattern.match(text)
    return found.end() if found else 0


def _block(texts: Sequence[str], first: int) -> tuple[Array, ...]:
    """Give the passages' sizes and words, and their postings in order of key and passage."""
    hashes, flags, offsets = tokens.tokenise(part for text in texts for part in _parts(text))
    starts, lengths = offsets[:-1].reshape(len(texts), -1), np.diff(offsets).reshape(len(texts), -1)
    ends = offsets[len(_PARTS) :: len(_PARTS)] - 1
    hashes[ends] = flags[ends] = 0
    owners = np.arange(len(texts), dtype=np.int32).repeat(lengths.sum(axis=1))
    places = np.tile(_PARTS, len(texts)).repeat(lengths.ravel())
    sentences = ((flags & tokens.OPENS > 0) & (places == BODY)).cumsum()
    places = np.minimum(places + sentences - sentences[starts[:, 0]][owners], PLACES - 1).astype(np.uint8)
    marks = places | flags << FLAGS

    words, (firsts, seconds) = hashes.nonzero()[0], tokens.pairs(flags)
    whole = (lengths[:, 0] + lengths[:, 1]) * (lengths[:, 1] > 0)
    named = np.column_stack([lengths[:, [0, 3, 4]], whole]).ravel()
    beginnings, named = starts[:, [0, 3, 4, 0]].ravel()[named > 0], named[named > 0]
    names = tokens.name_keys(hashes, beginnings)[
        np.arange(len(named)), np.minimum(named, tokens.LONGEST_NAME) - 1
    ]
    # "Timothy Kevin Story" is also "Timothy Story".
    long = lengths[:, 4] > 2
    outer = np.column_stack([starts[long, 4], starts[long, 5] - 1]).ravel()
    short = tokens.name_keys(hashes[outer], np.arange(0, len(outer), 2))[:, 1]
    names = np.concatenate([names, short])
    keys = np.concatenate([hashes[words], tokens.pair_keys(hashes, firsts, seconds), names])
    order = keys.argsort(kind="stable")
    keys, at = keys[order], np.concatenate([words, seconds, beginnings, outer[::2]])[order]
    postings = runs(keys + owners[at].astype(np.uint64))
    counts = np.minimum(np.diff(postings, append=len(keys)), 255).astype(np.uint8)
    sizes = np.column_stack([lengths[:, [0, 3, 4]], lengths.sum(axis=1) - 1]).astype(np.int32)
    at = at[postings]
    return sizes, hashes, marks, names, keys[postings], owners[at] + first, counts, marks[at]
