"""A `Where` as a test of values, which notices when it could not apply to any."""

from collections.abc import Mapping
from typing import Any

from agentkit.errors import InputError
from agentkit.knowledge.graph.plan import SIGNS, compare
from agentkit.knowledge.query import Where
from agentkit.knowledge.records import Entity
from agentkit.knowledge.retrieval.resolving import did_you_mean


class Condition:
    """A mistyped property, or text held against numbers, would otherwise pass for an empty result."""

    def __init__(self, where: Where) -> None:
        self._where = where
        self._wanted = where.value if isinstance(where.value, list) else [where.value]
        self._properties: set[str] = set()
        self._unlike: list[Any] = []
        self._compared = False

    def accepts(self, value: Any) -> bool:
        """Test one value. For `!=` this is the test of `=`, whose outcome the caller negates."""
        where = self._where
        if where.value is None:
            return True
        if where.op == "contains":
            return str(where.value).casefold() in str(value).casefold()
        # A linked cell is its entity, and the key that it was written as is among the aliases.
        forms = (
            (value, *value.aliases)
            if isinstance(value, Entity) and where.op in ("=", "!=", "in")
            else (value,)
        )
        signs = {compare(form, other) for form in forms for other in self._wanted}
        self._compared |= signs != {None}
        self._unlike = self._unlike or [value]
        return not signs.isdisjoint(SIGNS.get(where.op, (0,)))

    def holds_on(self, properties: Mapping[str, Any]) -> bool:
        """Test an edge."""
        self._properties.update(properties)
        name = str(self._where.relation)
        return (name in properties and self.accepts(properties[name])) != (self._where.op == "!=")

    def check(self) -> None:
        """Raise if the condition met edges or values, and applied to none of them."""
        where, known = self._where, sorted(name for name in self._properties if not name.startswith("@"))
        if known and where.relation not in self._properties and where.value is not None:
            raise InputError(
                f"No edge here has a property {where.relation!r}.{did_you_mean(str(where.relation), known)}"
            )
        if self._unlike and not self._compared and where.op in ("<", "<=", ">", ">="):
            raise InputError(
                f"{where.relation} has values such as {self._unlike[0]!r:.60}, "
                f"which cannot be compared with {where.value!r}."
            )
