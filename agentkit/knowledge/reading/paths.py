"""The relation paths that lead from some entities, found on a bounded sample of their neighbourhood."""

from typing import NamedTuple

import numpy as np

from agentkit.knowledge.graph.schema import Profile
from agentkit.knowledge.graph.view import Edges, Graph
from agentkit.knowledge.search.arrays import best, ranks, runs
from agentkit.knowledge.store.log import Array

MOST_HOPS = 3
_NEIGHBOURS = 12  # Followed from a start along each hop, and half as many from each of those.
_ENDS = 12  # Nodes that stand for all the ends of a longer path.
_BEAM = 24  # Paths of each length that are extended.
_MOST_PATHS = 300  # Of each length.
_PLAUSIBLE = 0.3  # The fit that makes a missing hop worth considering.


class Paths(NamedTuple):
    """Paths as rows. A ghost's last hop was not seen here, but similar entities have it."""

    starts: Array
    hops: Array  # Dense hop numbers, padded with -1.
    ghosts: Array
    only_way: Array  # For each hop, 1 over the number of hops that were open there.


def find_paths(
    graph: Graph, profile: Profile, nodes: Array, promise: Array, depth: int
) -> tuple[Paths, Edges]:
    """List paths of up to `depth` hops from `nodes`, and give their nearest edges too.

    `promise` says how well the question fits each hop, which decides what is kept in a large schema.
    """
    size = len(profile.hops)
    wanted = (promise >= _PLAUSIBLE).nonzero()[0]
    starts, hops, value = np.arange(len(nodes)), np.full((len(nodes), MOST_HOPS), -1), np.zeros(len(nodes))
    frontier, path_of = nodes, starts
    found, ways = [], np.zeros(hops.shape, np.float32)
    for level in range(depth):
        edges = graph.edges(frontier, cap=_NEIGHBOURS >> level if level < depth - 1 or not level else 1)
        if not level:
            nearest = edges
        keys = path_of[edges.owners] * size + profile.hops.searchsorted(edges.hops)
        exists = np.zeros((len(starts), size), bool)
        exists.ravel()[keys] = True
        # A missing hop must compete, or a question about it would get the answer to another question.
        if level:
            expected = profile.follows[hops[:, level - 1][:, None], wanted] > 0
        else:
            expected = (exists @ (profile.follows[np.arange(size) ^ 1][:, wanted] > 0.25)) | exists[
                :, wanted ^ 1
            ]
        listed = exists.copy()
        listed[:, wanted] |= expected
        parents, last = listed.nonzero()
        value = value[parents] + promise[last]
        if len(parents) > _MOST_PATHS:
            keep = np.sort(best(value, _MOST_PATHS))
            parents, last, value = parents[keep], last[keep], value[keep]
        starts, hops, real = starts[parents], hops[parents], exists[parents, last]
        hops[:, level], ways = last, ways[parents]
        ways[:, level] = 1 / np.maximum(exists.sum(axis=1)[parents] - bool(level), 1)
        found.append((starts, hops, ~real, ways))
        if level == depth - 1 or not real.any():
            break
        keep = real.nonzero()[0]
        if len(keep) > _BEAM:
            keep = keep[np.sort(best(value[keep], _BEAM))]
        number = np.full(exists.size, -1)
        number[parents[keep] * size + last[keep]] = np.arange(len(keep))
        starts, hops, value, ways = starts[keep], hops[keep], value[keep], ways[keep]
        pairs = number[keys] << 32 | edges.targets
        pairs = np.sort(pairs[pairs >= 0])
        pairs = pairs[runs(pairs)]
        pairs = pairs[ranks(pairs >> 32) < _ENDS]
        frontier, path_of = pairs & 0xFFFFFFFF, pairs >> 32
    return Paths(*map(np.concatenate, zip(*found, strict=True))), nearest


def virtual_paths(profile: Profile, classes: Array, promise: Array, depth: int) -> Paths:
    """List paths from the ends of the hops `classes`, as their first hops, by the profile alone."""
    hops = np.full((len(classes), MOST_HOPS), -1)
    hops[:, 0] = classes
    found, wanted = [hops], (promise >= _PLAUSIBLE).nonzero()[0]
    for level in range(1, depth):
        parents, last = (profile.follows[hops[:, level - 1][:, None], wanted] > 0).nonzero()
        keep = best(promise[wanted[last]], _MOST_PATHS)
        hops = hops[parents[keep]]
        hops[:, level] = wanted[last[keep]]
        found.append(hops)
    hops = np.concatenate(found)
    return Paths(np.zeros(len(hops), int), hops, np.zeros(len(hops), bool), np.zeros(hops.shape, np.float32))
