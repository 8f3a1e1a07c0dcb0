"""A tool's arguments: out as JSON Schema, and back in as checked values."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Annotated, Any, NamedTuple

import pydantic
import pydantic_core
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from typing_extensions import TypedDict  # pydantic refuses typing's own before Python 3.12.

from agentkit.errors import InputError

_PROBLEMS = 8  # A model mends a few at a time, and a long list of wrong items would fill its window.


class Arguments(NamedTuple):
    """The schema that a model is shown, and the reader of what it writes, which raises InputError."""

    schema: dict[str, Any]
    read: Callable[[dict[str, Any] | str], Any]


def from_hints(parameters: Iterable[inspect.Parameter], notes: Mapping[str, str | None]) -> Arguments:
    """Read arguments as a dictionary of the parameters' types."""
    # A TypedDict validates to the keywords themselves, and reserves no names such as `schema` or `_id`.
    fields: Any = TypedDict("Arguments", {p.name: _field(p, notes.get(p.name)) for p in parameters})  # type: ignore[misc]
    return from_model(pydantic.with_config(pydantic.ConfigDict(extra="forbid"))(fields))


def from_model(model: Any) -> Arguments:
    """Read arguments as an instance of a pydantic model."""
    adapter = pydantic.TypeAdapter(model)
    schema = _opened(adapter.json_schema(schema_generator=_Plain))
    if schema.get("type") != "object":
        raise ValueError("its arguments must be an object")
    schema.pop("title", None)
    schema.pop("description", None)
    validate, to_json = adapter.validator.validate_json, pydantic_core.to_json

    def read(arguments: dict[str, Any] | str) -> Any:
        # As JSON, a strict type accepts what a model can write, and the tool gets a copy to change freely.
        try:
            return validate(arguments if isinstance(arguments, str) else to_json(arguments))
        except pydantic.ValidationError as error:
            raise _refusal((found["loc"], found["msg"]) for found in error.errors()) from None
        except pydantic_core.PydanticSerializationError as error:
            raise _refusal([((), str(error))]) from None

    return Arguments(schema, read)


def from_schema(given: Mapping[str, Any]) -> Arguments:
    """Read arguments as they are, if a JSON Schema allows them."""
    import jsonschema
    import referencing.exceptions

    schema = {"type": "object", "properties": {}} | _opened(json.loads(json.dumps(dict(given))))
    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f"its schema is wrong at {error.json_path}: {error.message:.200}") from None
    if schema["type"] != "object":
        raise ValueError("its schema must be that of an object")
    validator = kind(schema, registry=referencing.Registry())  # The default one fetches any URL in a $ref.

    def read(arguments: dict[str, Any] | str) -> Any:
        try:
            text = arguments if isinstance(arguments, str) else pydantic_core.to_json(arguments)
            values = pydantic_core.from_json(text, allow_inf_nan=False)
            errors = list(islice(validator.iter_errors(values), _PROBLEMS))
        except ValueError as error:
            raise _refusal([((), f"Invalid JSON: {error}")]) from None
        except (referencing.exceptions.Unresolvable, RecursionError) as error:
            raise _refusal([((), f"its schema has a $ref that leads nowhere ({error})")]) from None
        if errors:
            raise _refusal((error.absolute_path, error.message) for error in errors)
        return values

    return Arguments(schema, read)


def _opened(schema: dict[str, Any]) -> dict[str, Any]:
    """Put the object at the top, where providers want it. A type that holds itself has a reference there."""
    if schema.keys() == {"$ref", "$defs"} and isinstance(defined := schema["$defs"], dict):
        for name, top in defined.items():
            if schema["$ref"] == f"#/$defs/{name}":
                return {**top, "$defs": defined}
    return schema


def _refusal(problems: Iterable[tuple[Iterable[object], str]]) -> InputError:
    lines = (
        # A message may start by quoting the whole value, so its end is kept too.
        f"{'.'.join(map(str, place)) or 'arguments':.100}: {m if len(m) < 400 else f'{m[:200]}…{m[-200:]}'}"
        for place, m in islice(problems, _PROBLEMS)
    )
    return InputError(f"The tool did not run. {'; '.join(lines)}.")


def _field(parameter: inspect.Parameter, note: str | None) -> Any:
    hint = Any if parameter.annotation is parameter.empty else parameter.annotation
    if note:
        hint = Annotated[hint, pydantic.Field(description=note)]
    if (default := parameter.default) is parameter.empty:
        return hint
    return Annotated[hint, default if isinstance(default, FieldInfo) else pydantic.Field(default)]


class _Plain(GenerateJsonSchema):
    """Titles repeat the names, at a cost in tokens on every request."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False
