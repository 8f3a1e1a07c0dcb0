"""A function's parameters: out as JSON Schema, and back in as checked values."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import docstring_parser
import pydantic
from pydantic.json_schema import GenerateJsonSchema

from agentkit.errors import InputError


class Signature:
    """What a function's type hints and docstring say."""

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        documented = function.func if isinstance(function, functools.partial) else function
        docstring = docstring_parser.parse(inspect.getdoc(documented) or "")
        self.description = (docstring.description or "").strip()
        notes = {parameter.arg_name: parameter.description for parameter in docstring.params}
        # What a partial fixes is the programmer's choice, and may be a secret.
        fixed = function.keywords if isinstance(function, functools.partial) else {}
        try:
            declared = inspect.signature(function, eval_str=True).parameters.values()
            # Fields go by number and alias, as pydantic reserves names such as `schema` and `_id`.
            self._parameters = {f"p{n}": p for n, p in enumerate(declared) if p.name not in fixed}
            fields: Any = {key: _field(p, notes.get(p.name)) for key, p in self._parameters.items()}
            self._model = pydantic.create_model(
                name, __config__=pydantic.ConfigDict(extra="forbid"), **fields
            )
            self.schema = self._model.model_json_schema(schema_generator=_Untitled)
        except (pydantic.PydanticUserError, NameError, ValueError) as error:
            cause = str(error).partition("\n")[0].partition(". ")[0]
            raise InputError(
                f"{name} cannot be a tool: {cause}. Give each parameter a name and a JSON type."
            ) from error
        del self.schema["title"]

    def read(self, arguments: dict[str, Any] | str) -> tuple[list[Any], dict[str, Any]]:
        """Check and convert a model's arguments, or raise InputError saying how they are wrong."""
        try:
            if isinstance(arguments, str):
                values = self._model.model_validate_json(arguments)
            else:
                values = self._model.model_validate(arguments)
        except pydantic.ValidationError as error:
            problems = (f"{'.'.join(map(str, e['loc'])) or 'arguments'}: {e['msg']}" for e in error.errors())
            raise InputError(f"The tool did not run. {'; '.join(problems)}.") from None
        args, kwargs = [], {}
        for key, parameter in self._parameters.items():
            if parameter.kind is parameter.POSITIONAL_ONLY:
                args.append(getattr(values, key))
            else:
                kwargs[parameter.name] = getattr(values, key)
        return args, kwargs


def _field(parameter: inspect.Parameter, note: str | None) -> tuple[Any, Any]:
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        raise ValueError(f"it takes {parameter}")
    hint = Any if parameter.annotation is parameter.empty else parameter.annotation
    options: Any = {"description": note} if note else {}
    default = ... if parameter.default is parameter.empty else parameter.default
    return Annotated[hint, pydantic.Field(alias=parameter.name, **options)], default


class _Untitled(GenerateJsonSchema):
    """Titles repeat the names, at a cost in tokens on every request."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False
