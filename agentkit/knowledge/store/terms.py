"""The kinds of term that the store holds besides values, its built-in relations, and a passage's form."""

import json

from agentkit.knowledge.records import Passage
from agentkit.knowledge.values import NAME

Term = tuple[str, str]
"""A kind and a text."""

ID = "id"
ALIAS = "alias"
TYPE = "type"
RELATION = "relation"  # With an id, such as an IRI, it is "relation^ID".
DESCRIPTION = "description"
DOCUMENT = "document"
PASSAGE = "passage"  # The text is the title and headings, parted by tabs, a line break, and the passage.
BUILTIN = "builtin"

EMBEDDED = (NAME, PASSAGE)

# The ids that schema.sql gives the built-in relations. Every stated relation has a higher one.
HAS_NAME, HAS_ALIAS, HAS_TYPE, HAS_DESCRIPTION, HAS_PASSAGE = 1, 2, 3, 4, 5
LAST_BUILTIN = 5


def passage_parts(text: str) -> tuple[str, list[str], str]:
    """Give the title, the headings and the body of a PASSAGE term."""
    place, _, body = text.partition("\n")
    title, *headings = place.split("\t")
    return title, headings, body


def passage_record(document: str, text: str, source: str, properties: str, score: float = 0.0) -> Passage:
    """Give a PASSAGE term, with the properties of the fact that holds it, as users see it."""
    (title, headings, body), where = passage_parts(text), json.loads(properties)
    return Passage(document, body, source, score, title, where["start"], (*headings,), where.get("page"))
