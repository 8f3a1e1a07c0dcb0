"""Relation names in any style, taken apart."""

import re
from typing import NamedTuple

from agentkit.knowledge.reading import english
from agentkit.knowledge.search.words import is_unspaced, label_words


class Label(NamedTuple):
    """What a relation's name, and its description if it has one, say."""

    words: list[str]  # Those that carry meaning.
    context: list[str]  # Earlier parts of a name such as /film/film/genre.
    described: list[str]
    preposition: str
    subject_leads: bool  # Whether the subject is the doer or role: `owns`, `parent_of`, but not `owner`.
    is_noun: bool

    @classmethod
    def of(cls, name: str, description: str = "") -> "Label":
        """Read a name. A description stands in for one that holds no word, such as `P57`."""
        *earlier, last = re.split(r"[/#:]", name.rstrip("/#:")) if " " not in name else [name]
        if description and not re.search(r"[^\W\d_]{3}", last):
            last, description = description, ""
        every = label_words(last) or [name]
        if every[-1] == "id" and len(every) > 1:
            every.pop()
        short = [word for word in every if word in english.ABBREVIATIONS]
        every = [full for word in every for full in english.ABBREVIATIONS.get(word, [word])]
        words = _content(every) or every
        preposition = every[-1] if every[-1] in english.PREPOSITIONS else ""
        head = words[-1]
        inflected = english.is_past(head) or (head.endswith("s") and english.root(head) in english.verbs())
        verb = every[0] not in english.HAVE and inflected and not english.is_agent_noun(head)
        leads = preposition != "by" if preposition else verb
        described = [word for word in [*short, *_content(label_words(description))] if word not in words]
        return cls(
            words,
            _content(label_words(" ".join(earlier))),
            described,
            preposition,
            leads != english.is_patient_noun(head),
            not verb and preposition in ("", "of"),
        )

    @property
    def text(self) -> str:
        """The words to embed."""
        return ("" if is_unspaced(self.words[0]) else " ").join([*self.words, *self.described])


def _content(words: list[str]) -> list[str]:
    return [word for word in words if word not in english.FUNCTION]
