"""`Query`: an exact question about the graph, small enough for a language model to write as JSON."""

from datetime import date, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from agentkit.errors import InputError
from agentkit.knowledge.records import Entity


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            # A value that fits no member of a union fails once for each; the last says the most.
            worst = max(error.errors(), key=lambda found: (found["type"] == "value_error", len(found["loc"])))
            cause = worst["msg"].removeprefix("Value error, ")
            raise InputError(
                f"{'.'.join([type(self).__name__, *map(str, worst['loc'][:1])])}: {cause}"
            ) from None


class Id(_Part):
    """An entity by its id, where its name has namesakes."""

    id: str


def _identified(value: Any) -> Any:
    return Id(id=value.id) if isinstance(value, Entity) and value.id is not None else value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple | set | frozenset) else [value]


Node = Annotated[bool | int | float | str | datetime | date | Id, BeforeValidator(_identified)]
Nodes = Annotated[list[Node], BeforeValidator(_listed)]


class Where(_Part):
    """A condition on a node's neighbour along `relation`, or on an edge's property of that name.

    With no relation it is on the node itself. With no value it asks only that there is such a neighbour.
    """

    relation: str | None = None
    op: Literal["=", "!=", "<", "<=", ">", ">=", "in", "contains"] = "="
    value: Node | list[Node] | None = None

    def __init__(self, relation: str | None = None, op: str = "=", value: Any = None, **fields: Any) -> None:
        super().__init__(relation=relation, op=op, value=value, **fields)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if isinstance(self.value, list) != (self.op == "in"):
            raise ValueError("'in' takes a list, and the other operators one value.")
        if self.value is None and (self.relation is None or self.op not in ("=", "!=")):
            raise ValueError("the condition needs a value.")
        return self


Conditions = Annotated[list[Where], BeforeValidator(_listed)]


class Step(_Part):
    """A hop with conditions on its edges and on the nodes that it reaches."""

    relation: str
    edge: Conditions = []
    where: Conditions = []


class Query(_Part):
    """Follows `path` from the start, narrows the ends, and lists them or computes something from them.

    Write a relation as `name` to go from subject to object, `^name` to go back, and `~name` for either.
    """

    start: Nodes = Field([], description="Names, aliases or values to start from.")
    type: str | None = Field(
        None, description="Start from every entity of this type, or narrow `start` to it."
    )
    path: Annotated[list[str | Step], BeforeValidator(_listed)] = Field([], max_length=16)
    where: Conditions = Field([], description="Conditions that each end must meet.")
    unite: Annotated[list["Query"], BeforeValidator(_listed)] = []
    intersect: Annotated[list["Query"], BeforeValidator(_listed)] = []
    subtract: Annotated[list["Query"], BeforeValidator(_listed)] = []
    sort_by: str | None = Field(None, description="A relation; `#relation` for the number of neighbours.")
    descending: bool = False
    limit: int | None = Field(None, ge=1)
    select: str | None = Field(None, description="Give this relation of each end in place of the end.")
    aggregate: Literal["count", "sum", "average", "min", "max"] | None = None
    group_by: str | None = Field(None, description="Aggregate for each value of this relation.")
    reaches: Node | None = Field(None, description="Answer yes or no: is this one of the ends?")
    shortest_to: Node | None = Field(None, description="Repeat the path's one step; answer with the length.")
    weight: str | None = Field(None, description="The edge property that is a step's length.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = {
            name
            for name, value in self
            if value is not None and value != [] and (name != "descending" or value)
        }
        parts = (*self.unite, *self.intersect, *self.subtract)
        problems = {
            "give `start` or `type`, or a condition on a relation.": not (given & {"start", "type", "unite"})
            and not any(where.relation and where.op != "!=" for where in self.where if not self.path),
            "`group_by` needs `aggregate`.": "group_by" in given and not self.aggregate,
            "groups are sorted by their aggregate, so leave out `sort_by`.": given >= {"group_by", "sort_by"},
            f"name the relation to {self.aggregate} in `select`.": self.aggregate not in (None, "count")
            and not self.select,
            "`reaches` cannot be aggregated.": given >= {"reaches", "aggregate"},
            "`weight` needs `shortest_to`.": "weight" in given and "shortest_to" not in given,
            "`shortest_to` goes with a start, a path of one step and `weight` only.": "shortest_to" in given
            and (len(self.path) != 1 or bool(given - {"start", "type", "path", "shortest_to", "weight"})),
            "a query inside a set operation must list entities.": any(
                part.aggregate or part.reaches is not None or part.shortest_to is not None for part in parts
            ),
        }
        for problem, found in problems.items():
            if found:
                raise ValueError(problem)
        return self
