"""A question as words."""

import re
from functools import cached_property

from agentkit.errors import InputError
from agentkit.knowledge.retrieval import english
from agentkit.knowledge.search.words import fold, split

MAX_LENGTH = 50_000  # Characters.

# Openings that only say "I am asking".
_OPENING = re.compile(
    r"((hi|hey|hello|please|so|ok) )*"
    r"((can|could|would|will) you (please )?|i (want|need|would like|d like) to )?"
    r"((do you )?know |(tell|give|show|get|find) (me|us) |remind me |(list|name|find|identify|show) (?!of ))?"
)


def check(text: object) -> str:
    """Refuse what cannot be a question."""
    if not isinstance(text, str):
        raise InputError(f"A question must be text, not {type(text).__name__}.")
    if not text.strip():
        raise InputError("The question is empty.")
    if len(text) > MAX_LENGTH:
        raise InputError(f"The question has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    return text.encode(errors="replace").decode()  # Half of a surrogate pair, as terminals can send.


class Question:
    """The words of a question as written and folded, and where the request itself starts."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.written = split(text)
        self.words = list(map(fold, self.written))
        opening = _OPENING.match(" ".join(self.words[:12]) + " ")
        self.start = opening[0].count(" ") if opening else 0

    def word(self, at: int) -> str:
        """Give a folded word, or nothing beyond either end."""
        return self.words[at] if 0 <= at < len(self.words) else ""

    @cached_property
    def content(self) -> list[int]:
        """The positions of the words that carry meaning."""
        return [at for at in range(self.start, len(self.words)) if self.words[at] not in english.FUNCTION]
