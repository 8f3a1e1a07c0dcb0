"""Finding the entities that a question mentions."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from agentkit.knowledge.graph.decoding import labels
from agentkit.knowledge.graph.view import Graph
from agentkit.knowledge.reading import english
from agentkit.knowledge.reading.matching import Match, near_matches, whole_matches
from agentkit.knowledge.reading.question import Question
from agentkit.knowledge.reading.scene import Scene
from agentkit.knowledge.reading.vocabulary import Vocabulary
from agentkit.knowledge.reading.weights import Features, summed, weigh
from agentkit.knowledge.store import terms
from agentkit.knowledge.store.log import Array

NAMESAKES = 12  # Entities read for one mention. With more, the question is not settled.


class Candidate(NamedTuple):
    """An entity that some words may name. `certain` is false for a guess at a misspelt or partial name."""

    node: int
    score: float
    features: Features
    certain: bool
    may_be_person: bool = False  # The words are a first or last name, if this is a person.


class Mention(NamedTuple):
    """Words `start` to `end` of the question, and what they may name, best first."""

    start: int
    end: int
    candidates: list[Candidate]

    @property
    def score(self) -> float:
        """The score of the best candidate."""
        return self.candidates[0].score

    @property
    def nodes(self) -> list[int]:
        """The candidates' nodes."""
        return [candidate.node for candidate in self.candidates]

    def overlaps(self, start: int, end: int) -> bool:
        """Say whether it shares a word with a span."""
        return self.start < end and start < self.end


def link(question: Question, scene: Scene, vocabulary: Vocabulary, thorough: bool = False) -> list[Mention]:
    """Give the runs of words that are, or are near to, a name or alias, best first."""
    found = mentions(scene.graph, whole_matches(question, scene.names, scene.graph, vocabulary))
    named = {at for m in found if is_strong(m) and not thorough for at in range(m.start, m.end)}
    # Once something is named, only a capital marks another word as worth a second look.
    loose = [
        at
        for at in question.content
        if at not in named and (not named or question.is_capital(at) or not question.uses_capitals)
    ]
    if near := near_matches(question, loose, scene.names, scene.graph, vocabulary):
        spans = {mention[:2] for mention in found}
        found += [mention for mention in mentions(scene.graph, near) if thorough or mention[:2] not in spans]
    return sorted(_settled(question, found, scene.graph), key=lambda mention: (-mention.score, mention.start))


def is_strong(mention: Mention) -> bool:
    """Say whether a mention is hardly a coincidence: it has a capital, a digit or several words."""
    features = mention.candidates[0].features
    marked = (
        features.get("name_capital") or features.get("name_verbatim_capital") or features.get("name_number")
    )
    return bool(marked or features.get("name_more_words"))


def mentions(graph: Graph, matches: Sequence[Match]) -> list[Mention]:
    """Turn matches of terms into mentions of visible entities."""
    matches = [match for match in matches if weigh(match.features) > 0]
    if not matches:
        return []
    by_span: dict[tuple[int, int], list[tuple[Match, int]]] = {}
    for at, node in bearers(graph, np.array([match.term for match in matches], np.int64), 4 * NAMESAKES):
        by_span.setdefault(matches[at][:2], []).append((matches[at], node))
    found = []
    for span, pairs in by_span.items():
        count, candidates = len({node for _, node in pairs}), []
        for match, node in pairs:
            features = match.features if match.certain else match.features | {"name_rivals": math.log(count)}
            certain, personal = match.certain and count <= NAMESAKES, match.may_be_person and count == 1
            candidates.append(Candidate(node, weigh(features), features, certain, personal))
        found.append(Mention(*span, _ranked(candidates)))
    return [mention for mention in found if mention.score > 0]


def bearers(graph: Graph, names: Array, most: int) -> list[tuple[int, int]]:
    """Give the entities that each term stands for: itself if facts use it, and those that it labels."""
    nodes = graph.canonical(names)
    used = list(dict.fromkeys(graph.edges(nodes, cap=1).owners.tolist()))
    found = list(zip(used, nodes[used].tolist(), strict=True))
    for relation in (terms.HAS_NAME, terms.HAS_ALIAS):
        if relation in graph.counts:
            edges = graph.raw_edges(names, 2 * relation + 1, most)
            found += zip(edges.owners.tolist(), graph.canonical(edges.targets).tolist(), strict=True)
    return found


def _ranked(candidates: Iterable[Candidate]) -> list[Candidate]:
    best: dict[int, Candidate] = {}
    for candidate in sorted(candidates, key=lambda candidate: -candidate.score):
        best.setdefault(candidate.node, candidate)
    return list(best.values())[:NAMESAKES]


def _with(candidate: Candidate, more: Features) -> Candidate:
    features = summed([candidate.features, more])
    return candidate._replace(features=features, score=weigh(features))


def _settled(question: Question, found: list[Mention], graph: Graph) -> Iterable[Mention]:
    """Use what stands beside a name: "the state of Georgia", "Newport in Oregon", "Santa Fe (SAF)"."""
    found = sorted(found, key=lambda mention: -mention.score)[:16]
    for mention in found:
        nodes = np.array(mention.nodes, np.int64)
        if len(nodes) > 1 and terms.HAS_TYPE in graph.counts:
            before = mention.start - 1 - (question.word(mention.start - 1) == "of")
            beside = {english.singular(question.word(at)) for at in (before, mention.end)}
            types = labels(graph, nodes, terms.HAS_TYPE)
            said = {
                at
                for at, own in types.items()
                if any(english.singular(word) in beside for kind in own for word in english.kind_names(kind))
            }
            lifted = (
                _with(c, {"name_kind_beside": 1}) if at in said else c
                for at, c in enumerate(mention.candidates)
            )
            mention = mention._replace(candidates=_ranked(lifted))
        yield mention
        for other in found:
            gap = question.words[mention.end : other.start]
            if other.start < mention.end or gap not in ([], ["in"], ["of"], ["from"]):
                continue
            same = set(other.nodes) & set(mention.nodes) if not gap else set()
            if not same and len(nodes) > 1 and question.word(other.end) != "s":
                edges = graph.edges(nodes, cap=64)
                same = set(nodes[edges.owners[np.isin(edges.targets, other.nodes)]].tolist())
                same = same if len(same) < len(nodes) else set()
            if same:
                extra = other.candidates[0].features | {"name_neighbour_beside": 1}
                kept = [_with(c, extra) for c in mention.candidates if c.node in same]
                sure = other.candidates[0].certain
                yield Mention(mention.start, other.end, [c._replace(certain=c.certain or sure) for c in kept])
