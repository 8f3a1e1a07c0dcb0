"""Tools that let a model see the graph's schema and ask it an exact `Query`."""

from dataclasses import replace
from typing import Any

from agentkit.errors import InputError
from agentkit.knowledge.combining import bases
from agentkit.knowledge.evidence import EVERYTHING, Evidence
from agentkit.knowledge.merging import merged
from agentkit.tools.context import RunContext
from agentkit.tools.function import tool

_ANSWERS = 50  # Listed, and with their facts about 500 tokens. A model that needs more can count or narrow.
_NAMES = 60  # Of types and of relations, the largest first.
_TEXT = {"type": "string"}
# The flat part of Query, in under a quarter of the tokens. A small model goes astray in the nested rest.
_QUERY = {
    "type": "object",
    "properties": {
        "start": {"type": "string", "description": "The name to start from."},
        "type": {"type": "string", "description": "Or start from every entity of this type."},
        "path": {
            "type": "array",
            "items": _TEXT,
            "description": "Relations to follow in turn. ^relation goes from object back to subject.",
        },
        "where": {
            "type": "array",
            "description": "Conditions on the results.",
            "items": {
                "type": "object",
                "properties": {
                    "relation": _TEXT,
                    "op": {"type": "string", "enum": ["=", "!=", "<", "<=", ">", ">=", "contains"]},
                    "value": {"type": ["string", "number", "boolean"]},
                },
                "required": ["relation", "op", "value"],
                "additionalProperties": False,
            },
        },
        "sort_by": {"type": "string", "description": "A relation."},
        "descending": {"type": "boolean"},
        "limit": {"type": "integer"},
        "select": {"type": "string", "description": "A relation to give or aggregate for each result."},
        "aggregate": {"type": "string", "enum": ["count", "sum", "average", "min", "max"]},
        "group_by": {"type": "string", "description": "A relation."},
    },
    "additionalProperties": False,
}


@tool(parameters=_QUERY, safe=True)
def query_knowledge(context: RunContext, **query: Any) -> str:
    """Ask the knowledge graph exactly: follow relations, filter, sort, count or sum."""
    results, refusals = [], []
    for base in _bases(context):
        try:
            results.append(base.query(query, context.sources))
        except InputError as error:  # A name that one knowledge base lacks may be in another.
            refusals.append(error)
    if not results:
        raise refusals[0]
    found = merged(results)
    shown = found.answers[:_ANSWERS]
    # Only what is shown can be cited, and a hub's other facts would swamp the run's evidence.
    found = replace(
        found, facts=list(dict.fromkeys(f for answer in shown for f in answer.facts))[: 4 * _ANSWERS]
    )
    context.found.append(found)
    return f"{_result(found, results)}\n{found.render()}".rstrip()


@tool(safe=True)
def describe_knowledge(context: RunContext) -> str:
    """List the types and relations of the knowledge graph, for writing a query."""
    lines = []
    for base in _bases(context):
        lines.append(base.retrieve(EVERYTHING, tier="schema", sources=context.sources).summary)
        schema = base.schema(context.sources)
        for title, counts in (("Entities", schema.types), ("Facts", schema.relations)):
            listed = ", ".join(f"{name:.80} ({count:,})" for name, count in list(counts.items())[:_NAMES])
            more = f", and {len(counts) - _NAMES:,} more" * (len(counts) > _NAMES)
            lines += [f"{title}: {listed}{more}"] * bool(counts)
        lines += [f"Passages of text: {schema.passages:,}"] * bool(schema.passages)
    return "\n".join(filter(None, lines)) or "The knowledge is empty."


def _bases(context: RunContext) -> list[Any]:
    if not (found := bases(context.knowledge)):
        raise InputError("This agent has no knowledge graph. Give it a KnowledgeBase as its knowledge.")
    return found


def _result(found: Evidence, results: list[Evidence]) -> str:
    text = "; ".join(" ".join(answer.text.split()) for answer in found.answers[:_ANSWERS]) or "none"
    if len(found.answers) > _ANSWERS:
        text += f" (the first {_ANSWERS} of {len(found.answers):,})"
    if any(each.truncated for each in results):
        text += " (the search was cut short, so there may be more)"
    elif not all(each.confident for each in results):
        text += " (values of another kind were left out)"
    elif found.answers and not found.confident:
        text += " (the knowledge bases differ)"
    return f"Result: {text}"
