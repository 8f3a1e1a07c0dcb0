"""Relation names in any style, taken apart."""

import re
from typing import NamedTuple

from agentkit.knowledge.retrieval import english
from agentkit.knowledge.search.words import label_words


class Label(NamedTuple):
    """A relation's name, taken apart."""

    words: list[str]  # Those that carry meaning.
    context: list[str]  # Earlier parts of a name such as /film/film/genre.
    preposition: str
    subject_leads: bool  # Whether the subject is the doer or role: `owns`, `parent_of`, but not `owner`.
    is_noun: bool

    @classmethod
    def of(cls, name: str) -> "Label":
        """Read a name in any style."""
        *earlier, last = re.split(r"[/#:]", name.rstrip("/#:")) if " " not in name else [name]
        every = label_words(last) or [name]
        words = [word for word in every if word not in english.FUNCTION] or every
        context = [word for word in label_words(" ".join(earlier)) if word not in english.FUNCTION]
        preposition = every[-1] if every[-1] in english.PREPOSITIONS else ""
        head = words[-1]
        inflected = english.is_past(head) or (head.endswith("s") and english.root(head) in english.verbs())
        verb = every[0] not in english.HAVE and inflected and not english.is_agent_noun(head)
        leads = preposition != "by" if preposition else verb
        return cls(
            words,
            context,
            preposition,
            leads != english.is_patient_noun(head),
            not verb and preposition in ("", "of"),
        )
