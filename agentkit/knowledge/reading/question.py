"""A question as words."""

import re
import unicodedata
from functools import cache, cached_property
from itertools import pairwise

from agentkit.errors import InputError
from agentkit.knowledge.reading import english
from agentkit.knowledge.search.words import fold, spans

MAX_LENGTH = 50_000  # Characters.
_READ = 250  # Characters from each end that are read against the graph.

# Openings that only say "I am asking".
_OPENING = re.compile(
    r"((hi|hey|hello|please|so|ok|quick question) )*"
    r"((can|could|would|will) you (please )?|(can|could|may) i (have|get|see) "
    r"|i (want|need|would like|d like|d love) (to )?|i (m|am) looking for )?"
    r"((do you )?(happen to )?know |(tell|give|show|get|find|remind) (me|us) |let me know |any idea "
    r"|(list|name|find|identify|show|look up|check|see) (?!of ))?(a list of |list of |whether |if )?"
)
_THANKS = ("thanks", "thank you", "please", "for me")


def check(text: object) -> str:
    """Refuse what cannot be a question."""
    if not isinstance(text, str):
        raise InputError(f"A question must be text, not {type(text).__name__}.")
    if not text.strip():
        raise InputError("The question is empty.")
    if len(text) > MAX_LENGTH:
        raise InputError(f"The question has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    return text.encode(errors="replace").decode()  # Half of a surrogate pair, as terminals can send.


def ends_of(text: str, size: int) -> str:
    """Shorten a long text to its ends, where a request stands. The mark between keeps it unexplained."""
    return text if len(text) <= 2 * size else f"{text[:size]} * {text[-size:]}"


class Question:
    """The words of a question as written and folded, and where the request itself starts and ends."""

    def __init__(self, text: str) -> None:
        self.whole = text
        text = ends_of(text, _READ)
        self.text = text = text if text.isascii() else unicodedata.normalize("NFKC", text)
        self.spans = spans(text)
        self.written = [text[start:end] for start, end in self.spans]
        self.words = list(map(fold, self.written))
        for at, pair in enumerate(pairwise(self.written)):
            if pair in (("other", "than"), ("Other", "than")):
                self.words[at : at + 2] = "except", "for"
        opening = _OPENING.match(" ".join(self.words[:12]) + " ")
        self.start = opening[0].count(" ") if opening else 0
        closing = " ".join(["", *self.words[-2:]])
        self.end = len(self.words) - max(
            (t.count(" ") + 1 for t in _THANKS if closing.endswith(f" {t}")), default=0
        )

    def word(self, at: int) -> str:
        """Give a folded word, or nothing beyond either end."""
        return self.words[at] if 0 <= at < len(self.words) else ""

    def gap(self, at: int) -> str:
        """Give the characters between a word and the one before it."""
        return self.text[
            self.spans[at - 1][1] if at else 0 : self.spans[at][0] if at < len(self.spans) else None
        ]

    def is_capital(self, at: int) -> bool:
        """Say whether a word has a capital that the start of the question does not account for."""
        written = self.written[at]
        return written != "I" and written[not at :] != written[not at :].lower()

    def phrase(self, at: int) -> tuple[str, int]:
        """Give the word or set phrase, such as `come_out`, that starts here, and where it ends."""
        word = self.words[at]
        if (
            word == "do"
            and self.words[at + 1 : self.end] in ([], ["here"])
            and not english.DO.isdisjoint(self.words[:at])
        ):
            return "occupation", at + 1  # "What does X do?"
        if word == "from" and at == self.end - 1 and self.word(self.start + 1) in english.BE:
            return "come_from", at + 1
        for rest in _phrases().get(english.root(word), ()):
            if self.words[at + 1 : at + 1 + len(rest)] == rest:
                return "_".join([word, *rest]), at + 1 + len(rest)
        return word, at + 1

    @cached_property
    def content(self) -> list[int]:
        """The positions of the words that carry meaning."""
        return [at for at in range(self.start, self.end) if self.words[at] not in english.FUNCTION]

    @cached_property
    def uses_capitals(self) -> bool:
        """Whether the writer capitalises names."""
        return any(map(self.is_capital, range(len(self.words))))


@cache
def _phrases() -> dict[str, list[list[str]]]:
    found: dict[str, list[list[str]]] = {}
    for first, *rest in sorted((entry.split("_") for entry in english.thesaurus()), key=len, reverse=True):
        if rest:
            found.setdefault(first, []).append(rest)
    return found
