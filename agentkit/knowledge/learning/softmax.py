"""Fitting a linear model to choose among candidates, when several of them may be right."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from agentkit.knowledge.store.log import Array

K = TypeVar("K", bound=Hashable)


class Option(NamedTuple):
    """A candidate: its features, a score that is not fitted, and whether it is right."""

    features: Mapping[Any, float]
    offset: float
    right: bool


def fit(choices: Sequence[Sequence[Option]], penalty: float, prior: Mapping[K, float]) -> dict[K, float]:
    """Maximise the summed log P(right option), less `penalty / 2` times the squared distance from `prior`."""
    options = [option for choice in choices for option in choice]
    columns = {name: at for at, name in enumerate(prior)}
    indices = [columns.setdefault(name, len(columns)) for option in options for name in option.features]
    matrix = csr_array(
        (
            np.fromiter((value for option in options for value in option.features.values()), float),
            np.array(indices, np.int64),
            np.cumsum([0, *(len(option.features) for option in options)]),
        ),
        shape=(len(options), len(columns)),
    )
    offsets, right = (
        np.array([option.offset for option in options]),
        np.array([option.right for option in options]),
    )
    groups = np.arange(len(choices)).repeat([len(choice) for choice in choices])
    starts, centre = (
        groups.searchsorted(np.arange(len(choices))),
        np.array([prior.get(name, 0.0) for name in columns]),
    )

    def normalised(scores: Array) -> tuple[float, Array]:
        peaks = np.maximum.reduceat(scores, starts)
        odds = np.exp(scores - peaks[groups])
        totals = np.add.reduceat(odds, starts)
        return float((peaks + np.log(totals)).sum()), odds / totals[groups]

    def loss(weights: Array) -> tuple[float, Array]:
        scores, drift = matrix @ weights + offsets, weights - centre
        (every, expected), (good, wanted) = normalised(scores), normalised(np.where(right, scores, -np.inf))
        return every - good + penalty / 2 * float((drift**2).sum()), matrix.T @ (
            expected - wanted
        ) + penalty * drift

    fitted = minimize(loss, centre, jac=True, method="L-BFGS-B", options={"maxiter": 150}).x
    return dict(zip(columns, fitted.tolist(), strict=True))
