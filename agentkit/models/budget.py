"""Limits on the tokens and the money that models may use, in one run or over a period."""

import logging
import math
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from time import monotonic
from typing import NamedTuple

from agentkit.errors import InputError
from agentkit.models.names import name_of, resolve
from agentkit.models.protocol import Model, Usage
from agentkit.runtime.guards import seconds

_WARN, _ECONOMISE = 0.8, 0.9  # Shares of a limit.
_SLICES = 1000  # Of a period. Spending is forgotten a slice at a time, which bounds the memory.
_REPLY = 256  # Tokens that a reply is expected to take, until one has been seen.
_FADE = 0.9  # That expectation follows a larger request at once, and smaller ones over about ten.


class Price(NamedTuple):
    """What a million tokens cost. Input that a prompt cache served costs `cached`, if that is given."""

    input: float
    output: float
    cached: float | None = None


class Spent(NamedTuple):
    """Tokens, read and written, and their cost."""

    tokens: int = 0
    money: float = 0.0


class Budget:
    """A warning at 80% of a limit, the cheaper model from 90%, and no prompt that would reach 100%.

    Args:
        tokens: The most tokens, read and written.
        money: The most money, in the currency of `prices`.
        per: Seconds. With it, all the runs that are given this object share the limit in any such period.
            Without it, each run has the whole limit.
        prices: A `Price` for each model, by its name.
        cheaper: The model to change to.
    """

    def __init__(
        self,
        tokens: int | None = None,
        money: float | None = None,
        *,
        per: float | None = None,
        prices: Mapping[str, Price | tuple[float, ...]] | None = None,
        cheaper: Model | str | Sequence[Model | str] | None = None,
    ) -> None:
        if tokens is None and money is None:
            raise InputError("A budget needs tokens, money or both, as in Budget(tokens=20_000).")
        for name, limit in ("tokens", tokens), ("money", money):
            if limit is not None and not _is_amount(limit):
                raise InputError(f"A budget's {name} must be a number, 0 or more, not {limit!r:.60}.")
        if not isinstance(prices, Mapping | None) or (money is not None and not prices):
            raise InputError('Give the prices of a million tokens by model, as in {"NAME": Price(3, 15)}.')
        self.tokens, self.money = tokens, money
        self.per = None if per is None else seconds("per", per)
        self.prices = {str(name): _price(name, price) for name, price in (prices or {}).items()}
        self.cheaper = None if cheaper is None else resolve(cheaper)
        self._shared = None if per is None else Account(self)
        self.check(self.cheaper)

    @property
    def spent(self) -> Spent:
        """What all runs have used in the last `per` seconds."""
        if self._shared is None:
            raise InputError("Each run has this budget to itself. Read a result's usage and cost.")
        return self._shared.spent

    def account(self) -> "Account":
        """Give the account that a new run draws on."""
        return self._shared or Account(self)

    def check(self, model: object) -> None:
        """Raise InputError if money is limited and a model has no price, since it would count as free."""
        for each in getattr(model, "models", ()):
            self.check(each)
        if self.money is None or model is None or hasattr(model, "models"):
            return
        if self._price(name := name_of(model)) is None:
            raise InputError(f"The budget has no price for {name!r}. Add one to prices, if only Price(0, 0).")

    def cost(self, usage: Usage, model: object) -> float:
        """Give the cost with a model or a model's name. For a chain, that is with its dearest."""
        if hasattr(model, "models"):
            return max(self.cost(usage, each) for each in model.models)
        read, written, cached = self._price(model if isinstance(model, str) else name_of(model)) or (0, 0, 0)
        saved = 0 if cached is None else usage.cached_tokens * (read - cached)
        return (usage.input_tokens * read - saved + usage.output_tokens * written) / 1e6

    def _price(self, name: str) -> Price | None:
        """A price may also stand under the name that `Agent` takes, as in "openai:NAME"."""
        prefixed = (price for key, price in self.prices.items() if key.partition(":")[2] == name)
        return self.prices.get(name) or next(prefixed, None)

    def __repr__(self) -> str:
        given = {"tokens": self.tokens, "money": self.money, "per": self.per}
        return f"Budget({', '.join(f'{name}={n}' for name, n in given.items() if n is not None)})"


class Account:
    """What has been spent of a budget, and what is held for requests that are under way."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._lock = threading.RLock()  # The garbage collector may settle an abandoned run at any time.
        self._slices: deque[tuple[float, Spent]] = deque()
        self._spent = self._held = Spent()
        self._beyond = Usage(0, _REPLY)  # What recent requests took beyond their prompts' estimates.

    @property
    def spent(self) -> Spent:
        with self._lock:
            while self._slices and self._slices[0][0] <= monotonic():
                gone = self._slices.popleft()[1]
                self._spent = _sum(self._spent, gone, -1) if self._slices else Spent()
            return self._spent

    def is_low(self, prompt: int, model: object) -> bool:
        """Say whether nine tenths are gone, or a request with this many tokens would take all the rest."""
        with self._lock:
            return self._after(Usage(), model) >= _ECONOMISE or self._after(self._likely(prompt), model) > 1

    def hold(self, prompt: int, model: object) -> Spent | None:
        """Set aside a request's likely cost, to be given to `settle`, or give None if it does not fit."""
        with self._lock:
            if self._after(Usage(prompt), model) >= 1:
                return None
            held = self._worth(self._likely(prompt), model)
            self._held = _sum(self._held, held)
            return held

    def settle(self, held: Spent, prompt: int, usage: Usage, model: object) -> None:
        """Charge what a request used, in place of what was held for it."""
        used, per = self._worth(usage, model), self.budget.per
        with self._lock:
            before = self.spent
            self._held, self._spent = _sum(self._held, held, -1), _sum(before, used)
            if usage.output_tokens:
                read, written = (
                    int(_FADE * self._beyond.input_tokens),
                    int(_FADE * self._beyond.output_tokens),
                )
                self._beyond = Usage(
                    max(usage.input_tokens - prompt, read), max(usage.output_tokens, written)
                )
            if per is not None:
                if self._slices and self._slices[-1][0] >= monotonic() + per:
                    self._slices[-1] = self._slices[-1][0], _sum(self._slices[-1][1], used)
                else:
                    self._slices.append((monotonic() + per + per / _SLICES, used))
            crossed = self._share(before) < _WARN <= (share := self._share(self._spent))
        if crossed:
            logging.getLogger("agentkit").warning("%.0f%% of %r is spent.", share * 100, self.budget)

    def _likely(self, prompt: int) -> Usage:
        return Usage(prompt + self._beyond.input_tokens, self._beyond.output_tokens)

    def _after(self, usage: Usage, model: object) -> float:
        return self._share(_sum(_sum(self.spent, self._held), self._worth(usage, model)))

    def _worth(self, usage: Usage, model: object) -> Spent:
        return Spent(usage.input_tokens + usage.output_tokens, self.budget.cost(usage, model))

    def _share(self, spent: Spent) -> float:
        limits = zip(spent, (self.budget.tokens, self.budget.money), strict=True)
        return max(used / most if most else math.inf for used, most in limits if most is not None)


def _sum(a: Spent, b: Spent, sign: int = 1) -> Spent:
    return Spent(a.tokens + sign * b.tokens, a.money + sign * b.money)


def _is_amount(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf


def _price(name: str, given: object) -> Price:
    if isinstance(given, tuple | list) and len(given) in (2, 3):
        price = Price(*given)
        if all(map(_is_amount, price[:2] if price.cached is None else price)):
            return price
    raise InputError(f"The price of {name} must be like Price(input=3, output=15), not {given!r:.60}.")
