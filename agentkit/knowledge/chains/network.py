"""The network that judges a chain's next step. `benchmarks/fit_chains.py` fits it."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from agentkit.knowledge.chains.pool import Pool
from agentkit.knowledge.chains.steps import Chain
from agentkit.knowledge.store.log import Array

FILE = Path(__file__).with_name("weights.npz")


class Network:
    """Two hidden layers of rectified units, given as their matrices and biases, then the output's vector."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        self.arrays = arrays

    def __call__(self, pool: Pool, chains: Sequence[Chain], features: Array) -> Array:
        first, first_bias, second, second_bias, last = self.arrays
        hidden = np.maximum(features @ first + first_bias, 0)
        return np.asarray(np.maximum(hidden @ second + second_bias, 0) @ last)


@cache
def shipped() -> Network:
    """Give the network that comes with the package."""
    with np.load(FILE) as file:
        return Network(list(file.values()))
