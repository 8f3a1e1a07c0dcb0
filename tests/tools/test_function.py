import functools
import threading
from datetime import date
from typing import Annotated

import pydantic
import pytest

from agentkit.errors import InputError
from agentkit.tools import tool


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
