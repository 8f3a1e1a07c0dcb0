"""The kinds of term that the store holds besides values, and its built-in relations."""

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
