"""A function as a tool."""

import copy
import functools
import inspect
import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypedDict, TypeVar, Unpack, overload

from agentkit.errors import AgentKitError, InputError
from agentkit.models.protocol import ToolSpec
from agentkit.runtime.guards import Breaker, RateLimit, checked
from agentkit.tools.context import RunContext

if TYPE_CHECKING:
    from agentkit.runtime.ttl import AdaptiveTTL
    from agentkit.tools.signature import Signature

P = ParamSpec("P")
R = TypeVar("R")

NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")  # What every hosted API accepts.


class ToolError(AgentKitError):
    """A tool, or the server behind it, failed. The model is shown the message as it is."""


class OutageError(ToolError):
    """The service behind a tool is down or silent, which a circuit breaker counts.

    Other callers are shown `cause` while the breaker is open.
    """

    def __init__(self, message: str, cause: str = "an outage") -> None:
        super().__init__(message)
        self.cause = cause


class Options(TypedDict, total=False):
    """The keywords of `Tool`."""

    name: str | None
    description: str | None
    parameters: Mapping[str, Any] | type | None
    exact: bool
    timeout: float | None
    approval: bool
    safe: bool
    retries: int
    ttl: float | None
    breaker: Breaker | bool
    rate_limit: RateLimit | None


class Tool(Generic[P, R]):
    """A function with the description that a model needs to call it. It is still callable as before.

    Args:
        function: Anything callable, sync or async. Of a pydantic model, the fields are the parameters,
            and the instance's `__call__` does the work.
        description: In place of the docstring.
        parameters: In place of the type hints: a JSON Schema, whose arguments the function gets as
            keywords, or a pydantic model, whose instance it gets.
        exact: The output is never shortened.
        timeout: The most seconds for one call.
        approval: Each call waits for approval.
        safe: It has no side effects, so a call may be repeated or its result reused.
        retries: Further tries after a failure. Only for a safe tool.
        ttl: Reuse results, for at most this many seconds. Only for a safe tool.
        breaker: True, or a `Breaker`, to stop calling it for a while when its service keeps failing.
        rate_limit: A `RateLimit` on calls, retries included.
    """

    def __init__(
        self,
        function: Callable[P, R],
        name: str | None = None,
        *,
        description: str | None = None,
        parameters: Mapping[str, Any] | type | None = None,
        exact: bool = False,
        timeout: float | None = None,
        approval: bool = False,
        safe: bool = False,
        retries: int = 0,
        ttl: float | None = None,
        breaker: Breaker | bool = False,
        rate_limit: RateLimit | None = None,
    ) -> None:
        from agentkit.tools.signature import Signature, innermost, layers  # pydantic is slow to import.

        if not callable(function):
            raise InputError(f"A tool must be a function, not {function!r:.60}.")
        named = innermost(function)
        name = name or getattr(named, "__name__", type(named).__name__)
        for inner in layers(function):
            if isinstance(inner, Tool):  # Wrapping a tool never takes a guard away.
                approval, timeout = approval or inner.approval, timeout or inner.timeout
                breaker, rate_limit = breaker or inner.breaker or False, rate_limit or inner.rate_limit
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.timeout: float | None = timeout
        self.approval: bool = approval
        self.exact, self.safe, self.retries = exact, safe, retries
        guards = checked(breaker, rate_limit)
        self.breaker: Breaker | None = guards[0]
        self.rate_limit: RateLimit | None = guards[1]
        self.cache: AdaptiveTTL[Any] | None = None
        if ttl is not None:
            from agentkit.tools.reuse import cache_for

            self.cache = cache_for(name, ttl)
        self._description, self._parameters = description, parameters
        self._as_method: Signature | None = None
        self._take(Signature(function, name, parameters), name)
        self._check()

    @property
    def options(self) -> Options:
        """The keywords that make this tool from its function."""
        return {
            "name": self.spec.name,
            "description": self._description,
            "parameters": self._parameters,
            "exact": self.exact,
            "timeout": self.timeout,
            "approval": self.approval,
            "safe": self.safe,
            "retries": self.retries,
            "ttl": None if self.cache is None else self.cache.ttl,
            "breaker": self.breaker or False,
            "rate_limit": self.rate_limit,
        }

    def _take(self, signature: "Signature", name: str) -> None:
        self._signature = signature
        self.is_async = signature.is_async
        self.wants_context = bool(signature.injected)
        described = signature.description if self._description is None else self._description
        self.spec = ToolSpec(name, described, signature.schema)

    def _check(self) -> None:
        name, timeout, retries = self.spec.name, self.timeout, self.retries
        if not (isinstance(name, str) and NAME.fullmatch(name)):
            raise InputError(
                f"{name!r} cannot name a tool: use up to 64 letters, digits, '_' or '-'. "
                "Give a name with tool(function, name=...)."
            )
        if not isinstance(self.spec.description, str):
            raise InputError(f"The description of the tool {name} must be text.")
        for option in ("approval", "safe"):
            if not isinstance(value := getattr(self, option), bool):
                raise InputError(f"{option} of the tool {name} must be True or False, not {value!r:.60}.")
        if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < math.inf):
            raise InputError(f"timeout of the tool {name} must be seconds, more than 0, not {timeout!r:.60}.")
        if not isinstance(retries, int) or retries < 0:
            raise InputError(f"retries of the tool {name} must be a whole number, not {retries!r:.60}.")
        if retries and not self.safe:
            raise InputError(
                f"The tool {name} cannot be retried, since a call that failed may have had its effect. "
                "If it has no side effects, say so with safe=True."
            )
        if self.cache is not None and not self.safe:
            raise InputError(
                f"The tool {name} cannot have a ttl, since a call that is not made has no effect. "
                "If it has no side effects, say so with safe=True."
            )

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> "Tool[..., R]":
        """Bind a decorated method, so that `self` is no parameter for the model to fill."""
        from agentkit.tools.signature import Signature

        if instance is None or not inspect.isfunction(self.function):
            return self
        bound = copy.copy(self)
        bound.function = bound.__wrapped__ = self.function.__get__(instance)  # type: ignore[attr-defined]
        self._as_method = self._as_method or Signature(bound.function, self.spec.name, self._parameters)
        bound._take(self._as_method, self.spec.name)
        return bound

    def bind(self, arguments: dict[str, Any] | str, context: RunContext | None = None) -> Callable[[], R]:
        """Give the call, ready to make. Raises InputError if the arguments do not fit."""
        return self._signature.bind(self.function, arguments, context)

    def __repr__(self) -> str:
        return f"Tool({self.spec.name!r})"


@overload
def tool(function: Callable[P, R], /, **options: Unpack[Options]) -> Tool[P, R]: ...
@overload
def tool(**options: Unpack[Options]) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(function: Callable[..., Any] | None = None, /, **options: Unpack[Options]) -> Any:
    """Make a function a tool, described by its type hints and docstring. The options are those of `Tool`.

    Given a tool, it gives a copy in which only the named options differ.
    """
    if function is None:
        return lambda function: tool(function, **options)
    if isinstance(function, Tool):
        return Tool(function.function, **function.options | options)
    return Tool(function, **options)


def collect(tools: Iterable[Any]) -> list[Tool[..., Any]]:
    """Give a Tool for each function, model or tool in a list, and in the lists and tool sets inside it."""
    if not isinstance(tools, Iterable) or isinstance(tools, str | Mapping):
        raise InputError("tools must be a list of functions, even if there is only one.")
    found: list[Tool[..., Any]] = []
    for each in tools:
        if isinstance(each, Tool):
            found.append(each)
        elif isinstance(each, Mapping):
            raise InputError("A schema alone is no tool. Give it with tool(function, parameters=schema).")
        elif isinstance(each, Iterable) and not isinstance(each, str | bytes) and not callable(each):
            found += collect(each)
        else:
            found.append(Tool(each))
    return found
