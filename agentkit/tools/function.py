"""A function as a tool."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar, overload

from agentkit.errors import InputError
from agentkit.models.protocol import ToolSpec

P = ParamSpec("P")
R = TypeVar("R")

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")  # What every hosted API accepts.


class Tool(Generic[P, R]):
    """A function with the description that a model needs to call it. It is still callable as before."""

    def __init__(self, function: Callable[P, R], name: str | None = None, *, exact: bool = False) -> None:
        from agentkit.tools.signature import Signature  # pydantic takes longer to import than agentkit.

        if not callable(function):
            raise InputError(f"A tool must be a function, not {function!r:.60}.")
        name = name or getattr(function, "__name__", "")
        if not _NAME.fullmatch(name):
            raise InputError(
                f"{name!r} cannot name a tool: use up to 64 letters, digits, '_' or '-'. "
                "Give a name with tool(function, name=...)."
            )
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.exact = exact
        self.is_async = inspect.iscoroutinefunction(function)
        self._signature = Signature(function, name)
        self.spec = ToolSpec(name, self._signature.description, self._signature.schema)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> "Tool[..., R]":
        """Bind a decorated method, so that `self` is no parameter for the model to fill."""
        if instance is None:
            return self
        return Tool(self.function.__get__(instance), self.spec.name, exact=self.exact)

    def bind(self, arguments: dict[str, Any] | str) -> Callable[[], R]:
        """Give the call, ready to make. Raises InputError if the arguments do not fit."""
        args, kwargs = self._signature.read(arguments)
        return functools.partial(self.function, *args, **kwargs)

    def __repr__(self) -> str:
        return f"Tool({self.spec.name!r})"


@overload
def tool(function: Callable[P, R], /, *, name: str | None = None, exact: bool = False) -> Tool[P, R]: ...
@overload
def tool(*, name: str | None = None, exact: bool = False) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(
    function: Callable[..., Any] | None = None, /, *, name: str | None = None, exact: bool = False
) -> Any:
    """Make a sync or async function a tool, described by its type hints and docstring.

    The output of an `exact` tool is never shortened.
    """
    make = functools.partial(Tool, name=name, exact=exact)
    return make if function is None else make(function)
