"""How a function is called: which parameters the model fills, and which the run does."""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import SimpleNamespace, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin, get_type_hints

import docstring_parser
import pydantic

from agentkit.errors import InputError
from agentkit.tools.arguments import Arguments, from_hints, from_model, from_schema
from agentkit.tools.context import RunContext

R = TypeVar("R")

_STARRED = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class Signature:
    """What a function's type hints and docstring say, or what `parameters` says in place of the hints.

    It holds no function, so that all the instances of a class share that of a method.
    """

    def __init__(self, function: Callable[..., Any], name: str, parameters: object = None) -> None:
        self._is_model = _is_model(function)
        self._instance: str | None = None  # The parameter that takes a pydantic model's instance.
        self._hidden: set[str] = set()
        try:
            self.schema, self._read = self._inspect(function, parameters)
        except (pydantic.PydanticUserError, NameError, TypeError, ValueError) as error:
            cause = str(error).partition("\n")[0].partition(". ")[0]
            advice = "" if parameters is not None else " Give each parameter a name and a JSON type."
            raise InputError(f"{name} cannot be a tool: {cause}.{advice}") from error

    def bind(
        self, function: Callable[..., R], arguments: dict[str, Any] | str, context: RunContext | None
    ) -> Callable[[], R]:
        """Check and convert a model's arguments, or raise InputError saying how they are wrong."""
        values = self._read(arguments)
        if self._is_model:
            function, values = values if callable(values) else partial(_same, values), {}
        elif self._instance:
            values = {self._instance: values}
        elif self._hidden and (taken := self._hidden.intersection(values)):
            raise InputError(f"The tool did not run. {min(taken)}: Extra inputs are not permitted.")
        for name in self.injected:
            values[name] = context or RunContext()
        if self._positional:
            return partial(function, *[values.pop(name) for name in self._positional], **values)
        return partial(function, **values)

    def _inspect(self, function: Any, parameters: Any) -> Arguments:
        inner = innermost(function)
        docstring = docstring_parser.parse(_docstring(inner))
        self.description = (docstring.description or "").strip()
        if self._is_model:
            if parameters is not None:
                raise ValueError("a pydantic model has its own parameters")
            parameters, bare = function, function.model_construct()
            function = inner = bare if callable(bare) else lambda: None
        body = type(inner).__call__ if _is_instance(inner) else inner
        self.is_async = inspect.iscoroutinefunction(body) or getattr(inner, "is_async", None) is True
        if inspect.isasyncgenfunction(body):
            raise ValueError("it must return its result, not yield it")
        fixed = _fixed(function)  # The programmer's choice, and maybe a secret.
        declared = _typed(
            [p for p in inspect.signature(function).parameters.values() if p.name not in fixed], inner
        )
        self.injected = tuple(p.name for p in declared if _is_context(p.annotation))
        self._positional = tuple(p.name for p in declared if p.kind is p.POSITIONAL_ONLY)
        free = [p for p in declared if p.name not in self.injected]
        if parameters is None:
            if starred := [p for p in free if p.kind in _STARRED]:
                raise ValueError(f"it takes {starred[0]}")
            return from_hints(free, {note.arg_name: note.description for note in docstring.params})
        needed = [p.name for p in free if p.default is p.empty and p.kind not in _STARRED]
        if isinstance(parameters, Mapping):
            self._hidden = {*fixed, *self.injected}
            if set(self._positional) - set(self.injected):
                raise ValueError("it must take the schema's arguments as keywords")
            arguments = from_schema(parameters)
            extra = arguments.schema["properties"].keys() - {p.name for p in free}
            if extra and not any(p.kind is p.VAR_KEYWORD for p in free):
                raise ValueError(f"it has no parameter for the schema's {min(extra)!r}")
            return arguments
        if not _is_model(parameters):
            raise ValueError(f"parameters must be a JSON Schema or a pydantic model, not {parameters!r:.60}")
        if self._is_model and needed:
            raise ValueError("its __call__ may take only a RunContext")
        if not self._is_model:
            if len(needed) != 1:
                raise ValueError(f"it must take one argument, the {parameters.__name__}")
            self._instance = needed[0]
        self.description = self.description or inspect.cleandoc(parameters.__doc__ or "")
        return from_model(parameters)


def innermost(function: Callable[..., Any]) -> Any:
    """Give the function that is inside any partials."""
    return innermost(function.func) if isinstance(function, partial) else function


def layers(function: Any) -> Iterator[Any]:
    """Give a function, then each that it wraps as a partial, a method or a decorator does."""
    for _ in range(sys.getrecursionlimit()):  # A proxy may claim to wrap something without end.
        if function is None:
            return
        yield function
        if isinstance(function, partial):
            function = function.func
        elif inspect.ismethod(function):
            function = function.__func__
        else:
            function = getattr(function, "__wrapped__", None)


def _fixed(function: object) -> set[str]:
    return {name for layer in layers(function) if isinstance(layer, partial) for name in layer.keywords}


def _docstring(function: Any) -> str:
    if _is_model(function):
        return inspect.cleandoc(function.__doc__ or "")  # Not the one that it would inherit from pydantic.
    own = getattr(type(function).__call__, "__doc__", None) if _is_instance(function) else None
    return inspect.cleandoc(own) if own else inspect.getdoc(function) or ""


def _is_instance(function: object) -> bool:
    return inspect.isfunction(type(function).__call__) and not hasattr(function, "__name__")


def _typed(declared: list[inspect.Parameter], function: Any) -> list[inspect.Parameter]:
    """Resolve hints that are text. The return type is left, since it may exist for a type checker alone."""
    function = innermost(inspect.unwrap(function))
    code = type(function).__call__ if _is_instance(function) else function
    module = sys.modules.get(getattr(code, "__module__", ""))
    hints = SimpleNamespace(__annotations__={p.name: p.annotation for p in declared})
    found = get_type_hints(hints, getattr(code, "__globals__", vars(module) if module else {}), None, True)
    return [p.replace(annotation=found[p.name]) for p in declared]


def _is_context(hint: Any) -> bool:
    if get_origin(hint) in (Union, UnionType, Annotated):
        return any(map(_is_context, get_args(hint)))
    return hint is RunContext


def _is_model(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, pydantic.BaseModel)


def _same(value: Any) -> Any:
    return value
