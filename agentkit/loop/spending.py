"""Keeping a run's model requests inside its budgets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from agentkit.errors import InputError, ModelError
from agentkit.knowledge.rendering import estimate_tokens
from agentkit.loop.attempts import Delegate
from agentkit.loop.state import Doing, OverBudget, Settings
from agentkit.models.budget import Account, Budget, Spent
from agentkit.models.names import name_of
from agentkit.models.protocol import Model, Reply, Usage


class Purse:
    """The accounts that one run draws on: its own, and those of the run that called it as a tool."""

    def __init__(self, budgets: Sequence[Budget], outer: "Purse | None" = None) -> None:
        inherited = {account.budget: account for account in (outer.accounts if outer else ())}
        # Two agents that hold one budget must not pay it twice.
        self.accounts: list[Account] = [*({b: b.account() for b in budgets} | inherited).values()]
        self._priced = [account.budget for account in self.accounts if account.budget.prices]
        self.cost = 0.0 if self._priced else None
        self._outer, self._has_changed = outer, False

    def cheaper(self, prompt: int, model: Model | None) -> Model | None:
        """Give the model to change to, once in a run, if little is left of a budget."""
        for account in () if self._has_changed else self.accounts:
            if account.budget.cheaper is not None and account.is_low(prompt, model):
                self._has_changed = True
                return account.budget.cheaper
        return None

    def paying(self, sending: Doing[Reply], prompt: int, model: object) -> Doing[Reply]:
        """Send a request of `prompt` tokens if every account has room for it, and charge them."""
        held: list[tuple[Account, Spent]] = []
        usage = Usage()
        try:
            for account in self.accounts:
                if (amount := account.hold(prompt, model)) is None:
                    raise OverBudget
                held.append((account, amount))
            usage = Usage(prompt)  # A server charges for a request that is given up.
            reply = yield from sending
            model, usage = reply.model or name_of(model), reply.usage
            if not (usage.input_tokens or usage.output_tokens):  # A model that does not say is not free.
                written = reply.text + "".join(f"{call.name} {call.arguments}" for call in reply.calls)
                usage = Usage(prompt, estimate_tokens(written))
            return replace(reply, model=model, usage=usage)
        except ModelError:
            usage = Usage()
            raise
        finally:
            for account, amount in held:
                account.settle(amount, prompt, usage, model)
            self._add(usage, model)

    def recall(self, usage: Usage, model: object) -> None:
        """Charge a request from before a pause. A period's account was charged when it was made."""
        for account in self.accounts:
            if account.budget.per is None:
                account.settle(Spent(), usage.input_tokens, usage, model)
        self._add(usage, model)

    def _add(self, usage: Usage, model: object) -> None:
        if self.cost is not None:
            self.cost += max(budget.cost(usage, model) for budget in self._priced)
        if self._outer:
            self._outer._add(usage, model)


def open_purse(agent: Settings, given: object) -> Purse | None:
    """Give a new run's purse, for its agent's budgets and its own `budget=`."""
    budgets = (*agent.budgets, *(() if given is None else checked(agent, given)))
    return Purse(budgets) if budgets else None


def checked(agent: Settings, given: Any) -> tuple[Budget, ...]:
    """Give a user's `budget=`. Raises InputError if the agent could reach a model that has no price."""
    budgets = tuple(given) if isinstance(given, list | tuple) else (given,)
    if not all(isinstance(budget, Budget) for budget in budgets):
        raise InputError(f"budget must be like Budget(tokens=20_000), or a list of those, not {given!r:.60}.")
    _check_prices(agent, budgets)
    return budgets


def _check_prices(agent: Settings, outer: Sequence[Budget]) -> None:
    budgets = (*outer, *agent.budgets)
    for budget in budgets:
        for model in agent.model, *(each.cheaper for each in budgets):
            budget.check(model)
    for tool in agent.tools.values():
        if isinstance(tool.function, Delegate):
            _check_prices(tool.function.agent, budgets)
