"""Links between inputs, made and unmade in the transaction that adds or removes one.

They depend only on which inputs are there, so the order in which files arrive does not matter.
"""

from collections.abc import Sequence

from agentkit.knowledge.store.writer import Origin, Writer


def update(write: Writer, changed: Sequence[Origin]) -> dict[str, str]:
    """Bring links up to date after these origins came or went, and give a note on each that changed."""
    notes: dict[str, str] = {}
    if any("tables" in origin.details for origin in changed):
        from agentkit.knowledge.links import keys

        notes |= keys.update(write, changed)
    if any("nodes" in origin.details or "edges" in origin.details for origin in changed):
        from agentkit.knowledge.links import ends

        notes |= ends.update(write, changed)
    return notes
