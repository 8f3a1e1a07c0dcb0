"""The ends of an edge file's edges, moved to the nodes of the files that belong with it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from agentkit.knowledge.links import rows
from agentkit.knowledge.store import terms
from agentkit.knowledge.store.statements import TYPED
from agentkit.knowledge.store.terms import Term
from agentkit.knowledge.store.writer import Origin, Writer


class _File(NamedTuple):
    origin: Origin
    about: dict[str, Any]


def update(write: Writer, changed: Sequence[Origin]) -> dict[str, str]:
    """Move the ends of each edge file whose node files are new, or not the same as before."""
    nodes, edges = (
        [_File(o, o.details[kind]) for o in write.origins(having=kind)] for kind in ("nodes", "edges")
    )
    fresh = {origin.id for origin in changed}
    notes = {}
    for file in edges:
        sides = [_node_files(file, space, nodes, edges) for space in file.about["spaces"]]
        used = [[own.origin.id for own in side] for side in sides]
        if used != file.about.get("nodes") or file.origin.id in fresh:
            file.about["nodes"] = used
            notes[file.origin.path] = f"{file.about['place']}: {_move(write, file, sides)}."
            write.describe(file.origin, file.origin.details)
    return notes


def _node_files(file: _File, space: str, nodes: list[_File], edges: list[_File]) -> list[_File]:
    """Give the node files in which an id is looked for, best first."""
    free = [
        (near, own)
        for own in nodes
        if own.about["space"] == space
        and (near := rows.nearness(file.origin, own.origin))
        >= max(rows.nearness(e.origin, own.origin) for e in edges)
    ]
    nearest = sorted(
        (own for near, own in free if near == max(near for near, _ in free)), key=lambda own: own.origin.path
    )
    # Two graphs may share a folder: `a-nodes` goes with `a-edges`, and so not with `b-edges`.
    family, paired = file.about["family"], {other.about["family"] for other in edges} - {""}
    twins = [own for own in nearest if own.about["family"] == family]
    single = [own for own in nearest if own.about["family"] not in paired and own not in twins]
    if twins:
        return twins + single
    return single + [own for own in nearest if own not in single] if single or space else []


def _move(write: Writer, file: _File, sides: list[list[_File]]) -> str:
    """Put each end on its node, or back on the file's own id for it, and say how that went."""
    known: list[dict[str, Term]] = [
        {
            _key(row.subject): row.subject
            for own in reversed(side)
            for row in rows.column(write, own.origin, own.about["prefix"], TYPED)
        }
        for side in sides
    ]
    lost: set[Term] = set()

    def place(end: Term, side: int) -> Term:
        if not (node := known[side].get(key := _key(end))):
            lost.add(node := (terms.ID, f"{file.about['prefixes'][side]}:{key}"))
        return node

    old, new = [], []
    for row in rows.stated(write, file.origin):
        start, end = place(row.subject, 0), place(row.object, 1)
        if (start, end) != (row.subject, row.object):
            old.append(row)
            new.append((start, row.relation, end, row.properties))
    rows.replace(write, file.origin, old, new)
    if all(sides):
        names = sorted({own.about["place"] for side in sides for own in side})
        lacking = f"; {len(lost):,} ids are not there, such as {_key(min(lost))!r}" if lost else ""
        return f"joined to the nodes of {', '.join(names)}{lacking}"
    return "waits for its node file"


def _key(node: Term) -> str:
    return node[1].partition(":")[2]
