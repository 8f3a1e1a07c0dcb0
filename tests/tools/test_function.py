import asyncio
import functools
import threading
from datetime import date
from typing import Annotated

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentkit.errors import InputError
from agentkit.tools import RunContext, Tool, collect, tool


@tool
def showtimes(film: str, day: date, limit: Annotated[int, pydantic.Field(ge=1)] = 3) -> tuple:
    """List the showings of a film.

    Args:
        film: The exact title.
    """
    return film, day, limit


def test_hints_and_docstring_become_the_description():
    assert (showtimes.spec.name, showtimes.spec.description) == ("showtimes", "List the showings of a film.")
    assert showtimes.spec.parameters == {
        "type": "object",
        "properties": {
            "film": {"type": "string", "description": "The exact title."},
            "day": {"type": "string", "format": "date"},
            "limit": {"type": "integer", "minimum": 1, "default": 3},
        },
        "required": ["film", "day"],
        "additionalProperties": False,
    }


def test_the_function_stays_callable():
    assert showtimes("Heat", None, limit=0) == ("Heat", None, 0)
    assert showtimes.__name__ == "showtimes"


def test_arguments_are_converted_but_strings_arrive_unchanged():
    assert showtimes.bind({"film": "\t", "day": "2027-01-02"})() == ("\t", date(2027, 1, 2), 3)


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"film": "Heat"}, "day: Field required"),
        ({"film": "Heat", "day": "2027-01-02", "limit": 0}, "limit: Input should be greater"),
        ({"film": "Heat", "day": "2027-01-02", "city": "Lyon"}, "city: Extra"),
        ('{"film": "He', "Invalid JSON"),
        ("[]", "should be an object"),
    ],
)
def test_wrong_arguments_are_explained(arguments, problem):
    with pytest.raises(InputError, match=problem):
        showtimes.bind(arguments)


def test_any_parameter_name_and_kind_works():
    class Seat(pydantic.BaseModel):
        row: int

    @tool(name="odd-one")
    def odd(schema: Seat, /, _id, *, model_config: int = pydantic.Field(5)):
        return schema.row, _id, model_config

    assert odd.spec.name == "odd-one"
    assert odd.bind({"schema": {"row": 1}, "_id": "x"})() == (1, "x", 5)


def test_self_and_fixed_arguments_are_hidden_from_the_model():
    class Till:
        @tool
        def charge(self, cents: int, key: str = ""):
            return self, cents, key

    till = Till()
    charge = tool(functools.partial(till.charge.function, key="secret"), name="charge")
    assert list(charge.spec.parameters["properties"]) == ["cents"]
    assert charge.bind({"cents": 5})() == (till, 5, "secret")


def takes_anything(**options): ...
def takes_an_event(event: threading.Event): ...
def takes_the_unknown(thing: "Missing"): ...  # noqa: F821


@pytest.mark.parametrize("function", [takes_anything, takes_an_event, takes_the_unknown, lambda: 1, "add"])
def test_what_cannot_be_a_tool_is_refused(function):
    with pytest.raises(InputError, match="tool"):
        tool(function)


def test_a_default_that_a_call_changes_is_fresh_in_the_next():
    @tool
    def tag(labels: list[str] = [], extra: dict | None = None):  # noqa: B006
        labels.append("x")
        (extra or {}).clear()
        return labels

    arguments = {"extra": {"a": 1}}
    assert [tag.bind(arguments)(), tag.bind({})()] == [["x"], ["x"]]
    assert arguments == {"extra": {"a": 1}}  # The journal, and what was approved, stay as they were.


def test_the_context_is_given_but_neither_shown_nor_settable():
    @tool
    def whoami(run: "RunContext", /, greeting: str, again: RunContext | None = None) -> "NotImported":  # noqa: F821
        return greeting, run.data, again is run

    assert whoami.wants_context and list(whoami.spec.parameters["properties"]) == ["greeting"]
    assert whoami.bind({"greeting": "hi"}, RunContext(data="Ada"))() == ("hi", "Ada", True)
    with pytest.raises(InputError, match="again: Extra"):
        whoami.bind({"greeting": "hi", "again": {"data": "root"}})
    assert "secret" not in repr(RunContext(data="secret"))


def test_partials_and_callable_objects_are_named_and_described():
    class Doubler:
        async def __call__(self, number: "int"):
            """Double a number."""
            return 2 * number

    doubler, heat = tool(Doubler()), tool(functools.partial(showtimes.function, "Heat"))
    assert (doubler.spec.name, doubler.spec.description, doubler.is_async) == (
        "Doubler",
        "Double a number.",
        True,
    )
    assert asyncio.run(doubler.bind({"number": "2"})()) == 4
    assert (heat.spec.name, list(heat.spec.parameters["properties"])) == ("showtimes", ["day", "limit"])


def test_a_method_keeps_its_options_and_its_own_instance():
    class Till:
        @tool(approval=True, timeout=2)
        async def charge(self, cents: int, run: RunContext):
            return self

    first, second = Till(), Till()
    tools = [first.charge, second.charge]
    assert [asyncio.run(each.bind({"cents": 1})()) for each in tools] == [first, second]
    assert {(t.approval, t.timeout, t.is_async, t.wants_context) for t in tools} == {(True, 2, True, True)}


def test_changing_or_wrapping_a_tool_keeps_its_guards():
    @tool(approval=True, timeout=3)
    async def pay(cents: int, key: str, run: RunContext):
        """Pay."""
        return cents, key

    renamed, fixed = tool(pay, name="transfer"), tool(functools.partial(pay, key="secret"))
    assert (renamed.spec.name, fixed.spec.name, fixed.spec.description) == ("transfer", "pay", "Pay.")
    assert {(t.approval, t.timeout, t.is_async) for t in (renamed, fixed, Tool(pay))} == {(True, 3, True)}
    assert list(fixed.spec.parameters["properties"]) == ["cents"]
    assert asyncio.run(fixed.bind({"cents": 1})()) == (1, "secret")


class Booking(pydantic.BaseModel, strict=True):
    """Book a seat."""

    day: date
    then: "Booking | None" = None


def test_a_pydantic_model_is_a_tool_or_its_parameters():
    class Book(Booking):
        async def __call__(self, run: RunContext):
            return self.day, run.data

    def book(booking, run: RunContext):
        return booking

    arguments, made = {"day": "2027-01-02"}, Booking(day=date(2027, 1, 2))
    for each in (tool(Booking), tool(book, parameters=Booking)):
        assert each.bind(arguments)() == made
        assert (each.spec.description, each.spec.parameters["required"]) == ("Book a seat.", ["day"])
    assert tool(Book).is_async and tool(Book).spec.description == ""
    assert asyncio.run(tool(Book).bind(arguments, RunContext(data="Ada"))()) == (made.day, "Ada")


SCHEMA = {
    "type": "object",
    "properties": {"text": {"type": "string"}, "sizes": {"type": "array", "items": {"$ref": "#/$defs/size"}}},
    "required": ["text"],
    "$defs": {"size": {"type": "number", "maximum": 9}},
}


def raw(run: RunContext, key, **arguments):
    return arguments


RAW = tool(functools.partial(raw, key="secret"), parameters=SCHEMA, description="Raw.")


@given(st.text())
def test_any_string_arrives_unchanged(text):
    assert RAW.bind({"text": text})() == {"text": text}
    assert showtimes.bind({"film": text, "day": "2027-01-02"})()[0] == text


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({}, "'text' is a required property"),
        ({"text": "", "sizes": [1, 10]}, "sizes.1: 10 is greater"),
        ({"text": "", "sizes": [float("nan")]}, "Invalid JSON"),
        ({"text": "", "key": "mine"}, "key: Extra"),
        ({"text": "", "run": {}}, "run: Extra"),
        ({"text": ["long"] * 10_000}, "is not of type 'string'"),
        ({"text": "", "sizes": [10] * 10_000}, "sizes.0"),
        ('{"text":"a', "Invalid JSON"),
        ("[" * 10_000, "Invalid JSON"),
        ("[]", "not of type 'object'"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_arguments_are_checked_against_a_raw_schema_and_refused_briefly(arguments, problem):
    assert RAW.spec.parameters == SCHEMA
    with pytest.raises(InputError, match=problem) as refusal:
        RAW.bind(arguments)
    assert len(str(refusal.value)) < 600


def test_a_reference_outside_the_schema_is_not_followed(tmp_path):
    (outside := tmp_path / "schema.json").write_text('{"type": "string"}')
    made = tool(takes_anything, parameters={"properties": {"a": {"$ref": outside.as_uri()}}})
    with pytest.raises(InputError, match="leads nowhere"):
        made.bind({"a": "text"})


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"retries": 1}, "safe=True"),
        ({"retries": -1, "safe": True}, "retries"),
        ({"timeout": 0}, "timeout"),
        ({"approval": lambda call: True}, "True or False"),
        ({"name": "a.b"}, "cannot name"),
        ({"parameters": {"type": "objekt"}}, "schema is wrong"),
        ({"parameters": {"type": "array"}}, "of an object"),
        ({"parameters": {"properties": {"city": {}}}}, "no parameter for the schema's 'city'"),
        ({"parameters": Booking}, "one argument"),
        ({"parameters": "film"}, "JSON Schema or a pydantic model"),
    ],
)
def test_wrong_options_are_refused(options, problem):
    with pytest.raises(InputError, match=problem):
        tool(showtimes, **options)


def test_collect_flattens_lists_of_anything_that_can_be_a_tool():
    found = collect([showtimes, [Booking, (each for each in [RAW])]])
    assert [each.spec.name for each in found] == ["showtimes", "Booking", "raw"]
    for wrong in (showtimes, "showtimes", ["showtimes"], [SCHEMA], [Booking(day=date.today())]):
        with pytest.raises(InputError):
            collect(wrong)
