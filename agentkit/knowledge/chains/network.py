"""The network that judges a chain's next step. `benchmarks/fit_chains.py` fits it."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from agentkit.knowledge.chains.pool import Pool
from agentkit.knowledge.chains.steps import Chain
from agentkit.knowledge.store.log import Array

FILE = Path(__file__).with_name("weights.npz")
_BLOCK = 32  # Rows. On more, BLAS wakes its threads, which costs milliseconds when the cores are busy.


class Network:
    """Two hidden layers of rectified units, given as their matrices and biases, then the output's vector."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        self.arrays = arrays

    def __call__(self, pool: Pool, chains: Sequence[Chain], features: Array) -> Array:
        first, first_bias, second, second_bias, last = self.arrays
        rows = features.reshape(-1, len(first))
        blocks = np.zeros((-(-len(rows) // _BLOCK), _BLOCK, len(first)), np.float32)
        blocks.reshape(-1, len(first))[: len(rows)] = rows
        hidden = np.maximum(blocks @ first + first_bias, 0)
        logits = np.maximum(hidden @ second + second_bias, 0) @ last
        return np.asarray(logits.ravel()[: len(rows)].reshape(features.shape[:-1]))


@cache
def shipped() -> Network:
    """Give the network that comes with the package."""
    with np.load(FILE) as file:
        return Network(list(file.values()))
