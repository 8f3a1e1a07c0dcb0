"""The reader's weights, which `benchmarks/fit_reader.py` fits, and sums of weighted features."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from agentkit.knowledge.store.log import Array

FILE = Path(__file__).with_name("weights.json")
WEIGHTS: dict[str, float] = json.loads(FILE.read_text(encoding="utf-8"))

Features = dict[str, float]


def weigh(features: Mapping[str, float]) -> float:
    """Give a score in log-odds."""
    return sum(WEIGHTS[name] * value for name, value in features.items())


def summed(parts: Sequence[Features]) -> Features:
    """Add up features by name."""
    total = dict(parts[0])
    for part in parts[1:]:
        for name, value in part.items():
            total[name] = total.get(name, 0) + value
    return total


class Scores:
    """The weighted sum of arrays of features, which can give back the features at any place for fitting."""

    __slots__ = ("_features", "total")

    def __init__(self, shape: tuple[int, ...], **features: Any) -> None:
        self.total: Array = np.zeros(shape, np.float32)
        self._features: list[tuple[str, Any]] = []
        self.add(**features)

    def add(self, **features: Any) -> None:
        """Add features that broadcast to the shape."""
        for name, values in features.items():
            self.total += WEIGHTS[name] * values
        self._features += features.items()

    def credit(self, into: Features, place: tuple[int, ...], sign: int = 1) -> None:
        """Add the features at one place to `into`."""
        for name, values in self._features:
            into[name] = into.get(name, 0.0) + sign * float(np.broadcast_to(values, self.total.shape)[place])
