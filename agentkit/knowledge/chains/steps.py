"""The features of each step that some chains could take next."""

from collections.abc import Sequence

import numpy as np

from agentkit.knowledge.chains import mentions
from agentkit.knowledge.chains.mentions import Links
from agentkit.knowledge.chains.pool import FEATURES, KNOWN, NAME, NAMED, Pool
from agentkit.knowledge.store.log import Array

Chain = tuple[int, ...]
"""Rows of the pool, in rising order: what comes next does not depend on the order so far."""

_STATE, _JOINT = FEATURES, FEATURES + 13
LINKED = _JOINT + 14


def features_of(pool: Pool, chains: Sequence[Chain], links: Links) -> Array:
    """Give features by chain and candidate. The chains are equally long. The last candidate is to stop."""
    asked, count, members = pool.asked, len(pool), np.array(chains, np.intp)
    depth = members.shape[1]
    features = np.zeros((len(chains), count + 1, LINKED + 2 * mentions.FEATURES), np.float32)
    features[:, :-1, :_STATE] = pool.features
    state = np.zeros((len(chains), _JOINT - _STATE), np.float32)
    state[:, 1 + depth] = 1
    state[:, 5:8] = asked.vector is not None, min(asked.mass / 8, 2), pool.kinds[0].sum()
    if depth:
        # The weights of the terms that a chain lacks, and of those that no name in it has.
        left, unnamed = (
            asked.weights * (1 - pool.matches[members, kind].max(axis=1)) for kind in (KNOWN, NAME)
        )
        state[:, 8], state[:, 9] = left.sum(axis=1), left @ asked.marked
        state[:, 10], state[:, 11] = pool.closeness[members].max(axis=1), unnamed.sum(axis=1)
        state[:, 12] = pool.features[members, NAMED].sum(axis=1)
        joint = features[:, :-1, _JOINT:LINKED]
        sentences = _match_the_rest(pool, members, left, unnamed, joint)
        _link(members, links, sentences, joint, features[:, :-1, LINKED:])
    features[:, :, _STATE:_JOINT] = state[:, None]
    features[:, -1, _STATE] = 1
    return features


def _match_the_rest(pool: Pool, members: Array, left: Array, unnamed: Array, joint: Array) -> Array:
    """Say how candidates match what each chain leaves of the question; give that for their sentences."""
    asked, shape, terms = pool.asked, (len(members), len(pool), -1), left.shape[1]
    joint[:, :, :6] = (left @ pool.matches.reshape(-1, terms).T).reshape(shape)
    joint[:, :, 6] = joint[:, :, KNOWN] / (left.sum(axis=1, keepdims=True) + 0.05)
    joint[:, :, 7] = unnamed @ pool.matches[:, NAME].T
    sentences = (unnamed @ pool.sentences.reshape(-1, terms).T).reshape(shape)
    joint[:, :, 8] = sentences.max(axis=2)
    plain = unnamed * (1 - asked.marked)
    joint[:, :, 9] = (plain / (plain.sum(axis=1, keepdims=True) + 0.05)) @ pool.matches[:, KNOWN].T
    if asked.vector is not None:
        floor = asked.corpus.unrelated
        alike = np.maximum(pool.vectors[members] @ pool.vectors.T - floor, 0) / (1 - floor)
        joint[:, :, 10] = alike.max(axis=1)
        joint[:, :, 11] = pool.closeness - (alike * pool.closeness[members][:, :, None]).max(axis=1)
    return np.asarray(sentences)


def _link(members: Array, links: Links, sentences: Array, joint: Array, linked: Array) -> None:
    """Give each candidate the strongest links that a chain's passages have to it."""
    # The extra row stands for no link.
    values = np.concatenate([links.features, np.zeros((1, mentions.FEATURES), np.float32)])
    numbers = np.full((members.max() + 1, linked.shape[1]), len(links.targets))
    known = (links.sources < len(numbers)).nonzero()[0]
    numbers[links.sources[known], links.targets[known]] = known
    numbers, chains = numbers[members], np.arange(len(members))[:, None, None]
    edges = values.take(numbers, axis=0)
    linked[:, :, : mentions.FEATURES] = edges.max(axis=1)
    met = sentences[chains, np.arange(linked.shape[1]), np.append(links.sentences, 0)[numbers]]
    joint[:, :, 12] = (met * edges[..., mentions.SHARED]).max(axis=1)
    joint[:, :, 13] = (met * (edges[..., mentions.IN_SENTENCE] + edges[..., mentions.CUED])).max(axis=1)
    # A passage whose link the chain has already taken seldom leads to a second one.
    inner = numbers[chains, np.arange(members.shape[1])[:, None], members[:, None]]
    taken = (values[:, mentions.NAMED] + values[:, mentions.SUBJECT] / 2)[inner].max(axis=2)
    edges *= np.maximum(1 - 1.5 * taken, 0)[:, :, None, None]
    linked[:, :, mentions.FEATURES :] = edges.max(axis=1)
