"""Holding a model's claim against the passage that it is said to come from."""

import re
from bisect import bisect_right
from contextlib import suppress
from datetime import date
from itertools import islice, pairwise, product
from typing import NamedTuple

from agentkit.knowledge.extraction.asking import Claim
from agentkit.knowledge.reading import english
from agentkit.knowledge.records import Fact, Passage, Value
from agentkit.knowledge.search.words import label_words, words
from agentkit.knowledge.store.outline import outline
from agentkit.knowledge.store.splitting import SENTENCE_END

_LONGEST = 80  # Characters in a name or relation. More is a clause, which links to nothing.
_APART = 300  # Characters between the two ends: about two sentences, the reach of a pronoun.
_MENTIONS = 20  # Of one name that are tried, since each pair of mentions is.
_LETTER = r"[^\W\u0e00-\u0eff\u3041-\u30ff\u3400-\u9fff\uac00-\ud7af]"  # Of a script that spaces its names.
_JOINT = "[-‐‑./@]"
_MID_WORD = re.compile(
    rf"(?<={_LETTER}){_LETTER}"
    rf"|(?<={_LETTER}){_JOINT}{_LETTER}|(?<={_LETTER}{_JOINT}){_LETTER}"  # Inside pg-main or example.org.
    r"|(?<=\b[A-Z]['’])[A-Z]"  # Inside O'Brien.
    # Inside 5,000, 10:30, -5 or C++.
    r"|(?<=\d)[,:]\d|(?<=\d[,:])\d|(?<=(?<!\w)[-−])\d|(?<=[A-Za-z])(?:\+\+|#(?!\w))"
)
# A compound that does name its first part, as Oslo-based and 30-day do.
_DESCRIBING = re.compile(rf"(?:[A-Z]\w*-(?:born|made|led|[a-z]+ed|[a-z]+ing)|\d+-[a-z]+)\b(?!{_JOINT}\w)")
_THOUSANDS = "[,.'’ \u00a0\u202f]?"
_NUMBER = re.compile(r"-?\d{1,15}(\.\d+)?")
_NEGATION = re.compile(r"\b(?:not|no|never|neither|nor|cannot)\b(?! only|\.)|n['’]t\b", re.IGNORECASE)


class _Sentence(NamedTuple):
    start: int
    end: int
    row: bool


class Checker:
    """Checks claims about one passage."""

    def __init__(self, passage: Passage) -> None:
        self._passage, self._text = passage, passage.text
        self._place = "\t".join([passage.title, *passage.headings])
        blocks = list(outline(self._text))
        self._sentences: list[_Sentence] = []
        for block, end in zip(
            blocks, [*(block.start for block in blocks[1:]), len(self._text)], strict=False
        ):
            row = block.kind == "row"
            ends = () if row else (at.end() for at in SENTENCE_END.finditer(self._text, block.start, end))
            self._sentences += [_Sentence(*span, row) for span in pairwise(sorted({block.start, *ends, end}))]

    def fact(self, claim: Claim) -> Fact | None:
        """Give the claim as the passage spells it, citing its sentences, or None if it lacks support."""
        subject, relation, target = (" ".join(part.split()) for part in claim)
        if not (_is_name(subject) and _is_name(target) and words(relation) and len(relation) <= _LONGEST):
            return None
        if subject.casefold() == target.casefold():
            return None
        negative = bool(_NEGATION.search(" ".join(label_words(relation))))
        ends = self._mentions(subject), self._mentions(target)
        for left, right in sorted(product(*ends), key=lambda pair: self._gap(*pair)):
            if cited := self._support(left, right, negative):
                # The first mention is the title's, if it has one, whose spelling all its passages share.
                spelt = [" ".join(mentions[0][0].split()) for mentions in ends]
                text = self._text[slice(*cited)]
                start = self._passage.start + cited[1] - len(text.lstrip())
                where = {"document": self._passage.document, "start": start, "end": start + len(text.strip())}
                page = {"page": self._passage.page} if self._passage.page else {}
                value = _typed(target if _is_number(target) else spelt[1])
                return Fact(spelt[0], relation, value, where | page)
        return None

    def _mentions(self, name: str) -> list[re.Match[str]]:
        """Find a name as whole words, in the text and above it."""
        pattern = re.compile(_spellings(name), re.IGNORECASE)
        whole = (
            found
            for text in (self._place, self._text)
            for found in pattern.finditer(text)
            if _is_whole(found)
        )
        return list(islice(whole, _MENTIONS))

    def _gap(self, left: re.Match[str], right: re.Match[str]) -> int:
        """Give the characters between two mentions. The title and headings are in reach of all the text."""
        if left.string is not right.string:
            return _APART
        return max(left.start(), right.start()) - min(left.end(), right.end())

    def _support(self, left: re.Match[str], right: re.Match[str], negative: bool) -> tuple[int, int] | None:
        """Give the span of the sentences in which two mentions stand together, undenied."""
        inside = sorted(found.span() for found in (left, right) if found.string is self._text)
        if not inside or not 0 <= self._gap(left, right) <= _APART:
            return None
        first, last = (
            self._sentences[bisect_right(self._sentences, at, key=lambda sentence: sentence.start) - 1]
            for at in (inside[0][0], inside[-1][1] - 1)
        )
        if first != last and first.row and last.row:
            return None
        lead_up = max(last.start, inside[0][1] if len(inside) > 1 else 0)
        if not negative and _NEGATION.search(self._text, lead_up, inside[-1][0]):
            return None
        return first.start, last.end


def _is_whole(found: re.Match[str]) -> bool:
    text, (start, end) = found.string, found.span()
    describes = text.startswith("-", end) and _DESCRIBING.match(text, end - len(found[0].split()[-1]))
    return not _MID_WORD.match(text, start) and bool(describes or not _MID_WORD.match(text, end))


def _is_name(text: str) -> bool:
    # In capitals, a function word is an acronym, such as WHO.
    return len(text) <= _LONGEST and (text.isupper() or any(w not in english.FUNCTION for w in words(text)))


def _is_number(text: str) -> bool:
    return isinstance(_typed(text), int | float)


def _spellings(name: str) -> str:
    """Give a pattern for a name. A number may be written with any marks for its thousands and its point."""
    if not _is_number(name):
        return r"\s+".join(map(re.escape, name.split()))
    whole, point, fraction = name.partition(".")
    grouped = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", _THOUSANDS, whole).replace("-", "[-−]")
    return grouped + "[.,]" * len(point) + fraction


def _typed(text: str) -> Value:
    """Give a number or date, where it prints as it was written. So 007 and 3.10 stay text."""
    for parse in (int, float) if _NUMBER.fullmatch(text) else (date.fromisoformat,):
        with suppress(ValueError):
            if str(value := parse(text)) == text:
                return value
    return text
