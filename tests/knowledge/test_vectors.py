import numpy as np
import pytest

from agentkit import AgentKitError
from agentkit.knowledge import VectorIndex


def unit(count, dimension=96, seed=0):
    latent = np.random.default_rng(seed).normal(size=(count, 16))
    vectors = (latent @ np.random.default_rng(9).normal(size=(16, dimension))).astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize(("count", "share"), [(10, 1), (500, 1), (6000, 1), (6000, 0.5), (6000, 0.01)])
def test_search_matches_an_exact_scan(count, share):
    vectors, queries = unit(count), unit(30, seed=1)
    allowed = None if share == 1 else np.random.default_rng(2).random(count) < share
    index = VectorIndex.build(vectors)
    assert bool(len(index.codes)) == (count > 2048)
    scores, ids = index.search(queries, 10, allowed)
    exact = np.where(True if allowed is None else allowed, queries @ vectors.T, -np.inf)
    truth = np.argsort(-exact)[:, :10]
    assert np.mean([len(set(found) & set(true)) for found, true in zip(ids, truth, strict=True)]) >= 9.5
    assert np.allclose(scores, np.take_along_axis(exact, ids, axis=1), atol=1e-5)


def test_short_results_are_not_padded():
    assert VectorIndex.build(unit(2)).search(unit(1), 5)[1].tolist() == [[0, 1]]


def test_bad_vectors_are_refused():
    with pytest.raises(AgentKitError, match=r"Row 1 .* NaN"):
        VectorIndex.build([[1.0, 0.0], [np.nan, 0.0]])
    with pytest.raises(AgentKitError, match="8 dimensions; the index has 96"):
        VectorIndex.build(unit(5)).search(unit(1, 8), 1)
