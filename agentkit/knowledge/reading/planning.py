"""Turning a reading into stages for the executor, and the walk's ends into findings."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from agentkit.errors import InputError
from agentkit.knowledge.graph import findings
from agentkit.knowledge.graph.decoding import holders, node_values, of_type
from agentkit.knowledge.graph.findings import Finding
from agentkit.knowledge.graph.plan import SIGNS, Order, Stage, Test, compare
from agentkit.knowledge.graph.view import Graph
from agentkit.knowledge.graph.walk import Walk
from agentkit.knowledge.reading import english
from agentkit.knowledge.reading.cues import Wording
from agentkit.knowledge.reading.english import DISTANT, SYNONYM
from agentkit.knowledge.reading.modifiers import Modifier
from agentkit.knowledge.reading.reader import Reading
from agentkit.knowledge.reading.vocabulary import Fit, Vocabulary
from agentkit.knowledge.store.terms import HAS_TYPE

_ONWARD_HOPS, _ONWARD_EDGES = 8, 500
_TIED = 0.5  # Namesakes of a condition within this score of the best all satisfy it.


class Execution:
    """A reading, carried out."""

    def __init__(self, reading: Reading, graph: Graph, vocabulary: Vocabulary, cap: int) -> None:
        self.reading, self._graph, self._vocabulary = reading, graph, vocabulary
        frame, hops = reading.frame, reading.hops
        self._hops = vocabulary.profile.hops
        stages = [
            Stage((int(self._hops[hop]),), onward=depth > frame.virtual and hop == hops[depth - 1] ^ 1)
            for depth, hop in enumerate(hops)
        ]
        self.kinds = kind_positions(reading, vocabulary)
        for fit, position in self.kinds.values():
            if position and (test := self._kind_test(fit, hops[position - 1])):
                stages[position - 1].tests.append(test)
        mixed = (
            len(vocabulary.profile.types[hops[-1]]) > 1
            and 0.1 < vocabulary.kinds.of("person")[hops[-1]] < 0.99
        )
        if frame.wording.asks == "who" and mixed and (people := vocabulary.kinds.declared.get("person")):
            stages[-1].tests.append(Test((2 * HAS_TYPE,), people))
        self._target: set[int] | None = None
        self._total: tuple[str, int] | None = None
        self.walk = Walk(graph, [], [], cap)
        for modifier, (position, hop, cue) in zip(
            frame.modifiers, reading.alignment.attachments, strict=True
        ):
            self._apply(modifier, stages[position - 1], hop)
            if (
                modifier.kind == "top"
                and vocabulary.values[hop] > 0.5
                and _asks_for_value(frame.wording, modifier, cue)
            ):
                stages.append(Stage((int(self._hops[hop]),)))
        starts = [candidate.node for candidate in reading.starts]
        if frame.virtual:
            starts, stages[0].hops = starts or self._members(), ()
        self.walk.restart(starts, stages)
        if len(starts) == 1 and starts[0] in self.walk.ends and not stages[-1].order:
            # Whoever asks about the stars of a director's films knows of the director already.
            self.walk.ends.sort(key=starts[0].__eq__)
        self.computes = bool(self._total) or frame.wording.asks == "whether" or self._counts

    def findings(self) -> list[Finding]:
        """Give the answers."""
        walk = self.walk
        if self.reading.frame.wording.asks == "whether" and self._target is None:
            # A stated False or 0 is no yes.
            shown = node_values(self._graph, walk.ends)
            return [findings.reaches(walk, {node for node in walk.ends if shown[node]})]
        if self.reading.frame.wording.asks == "whether":
            return [findings.reaches(walk, self._target or ())]
        if self._total:
            total = None
            with suppress(InputError):  # These ends have only text where their peers have numbers.
                total = findings.aggregator(walk, self._total[0], (self._total[1],))(walk.ends)
            return [total] if total else []
        return [findings.count(walk, walk.ends)] if self._counts else findings.listed(walk)

    def goes_on_to_target(self) -> bool:
        """Say whether repeating the last hop meets the target: Chicago, Illinois, the USA."""
        onward = Walk(self._graph, self.walk.ends, [], _ONWARD_EDGES)
        for _ in range(_ONWARD_HOPS if self._target else 0):
            onward.follow(Stage((int(self._hops[self.reading.hops[-1]]),)))
            if not set(onward.ends).isdisjoint(self._target or ()):
                return True
        return False

    def outcome(self) -> frozenset[Any]:
        """Give what the answers are, to compare readings by."""
        return frozenset(
            [f"={found.value}" for found in self.findings()] if self.computes else self.walk.ends
        )

    @property
    def _counts(self) -> bool:
        """Whether "how many" asks for a count, and not for a number that the graph states."""
        return (
            self.reading.frame.wording.asks == "count"
            and self._vocabulary.values[self.reading.hops[-1]] < 0.5
        )

    def _members(self) -> list[int]:
        """Give the class that a virtual path starts from."""
        hop, fits = self.reading.hops[0], [fit for fit, position in self.kinds.values() if position == 1]
        negated = any(modifier.negated for modifier in self.reading.frame.modifiers)
        for fit in fits if negated or not self.reading.frame.modifiers else ():
            if fit.types:
                return of_type(self._graph, fit.types)
            return holders(
                self._graph, self._hops[list(fit.roles) or (fit.kind >= SYNONYM).nonzero()[0] ^ 1].tolist()
            )
        return holders(self._graph, [int(self._hops[hop ^ 1])])

    def _kind_test(self, fit: Fit, hop: int) -> Test | None:
        if fit.types and sum(self._vocabulary.profile.types[hop].values()) > 0.99:
            return Test((2 * HAS_TYPE,), fit.types)
        return (
            Test(tuple(self._hops[list(fit.roles)].tolist()))
            if fit.roles and fit.kind[hop] < SYNONYM
            else None
        )

    def _apply(self, modifier: Modifier, stage: Stage, hop: int) -> None:
        through, counted = (int(self._hops[hop]),), self._vocabulary.values[hop] < 0.5
        named = modifier.mention
        nodes = {c.node for c in named.candidates if named.score - c.score < _TIED} if named else set()
        if modifier.kind == "target" and modifier.negated:
            stage.tests.append(Test((), nodes, negated=True))
        elif modifier.kind == "target":
            self._target = nodes
        elif modifier.kind == "total":
            self._total = (modifier.operation, through[0])
        elif modifier.kind == "entity":
            stage.tests.append(Test(through, nodes, modifier.negated))
        elif modifier.kind == "top":
            stage.order = Order(through, self._sense(modifier, hop) > 0, modifier.limit, counted, ties=True)
        else:
            bounds = modifier.bounds
            if named:
                own = self.walk.consult(sorted(nodes), through).targets
                values = [len(set(own))] if counted else node_values(self._graph, own).values()
                bounds = [(bounds[0][0], value) for value in values] or [("<", None)]
            stage.tests.append(
                Test(through, _within(bounds, self._sense(modifier, hop), modifier.negated), counted=counted)
            )

    def _sense(self, modifier: Modifier, hop: int) -> int:
        """Give 1 if more of the modifier's adjective is a larger value along this hop, and -1 if smaller."""
        if not (adjective := modifier.adjective):
            return 1
        sense = (
            adjective.date
            if self._vocabulary.profile.dates[hop] > 0.9 and adjective.date
            else adjective.number
        )
        return (
            (sense or 1)
            * int(self._vocabulary.measured(adjective)[1][hop])
            * (-1 if modifier.reversed else 1)
        )


def kind_positions(reading: Reading, vocabulary: Vocabulary) -> dict[int, tuple[Fit, int]]:
    """For each cue that names a type and no relation, give its fit and after how many hops it applies."""
    wording, hops, (taken, attachments) = reading.frame.wording, reading.hops, reading.alignment
    classes = [hops[0] ^ 1, *hops]
    found = {}
    for at, cue in enumerate(wording.cues):
        if at in taken:
            typed = cue.relation[hops[taken.index(at)]] < DISTANT or any(
                fit.types and not fit.covers for fit in cue.fits
            )
            positions = [taken.index(at) + 1] if typed else []
        elif any(attachment.cue == at for attachment in attachments):
            positions = []
        elif (
            not reading.frame.virtual
            and {wording.start - 1, wording.end} & set(cue.positions)
            and cue.kind[classes[0]] > 0
        ):
            singular = not english.is_plural(wording.question.words[cue.positions[-1]])
            positions = [0] if singular else list(range(len(classes)))[::-1]
        else:
            positions = (
                [len(hops)] if at == wording.focus else list(range(reading.frame.virtual, len(classes)))[::-1]
            )
        position = max(positions, key=lambda position: cue.kind[classes[position]], default=None)
        if position is not None and cue.kind[classes[position]] > 0:
            found[at] = max(cue.fits, key=lambda fit: fit.kind[classes[position]]), position
    return found


def _asks_for_value(wording: Wording, modifier: Modifier, cue: int) -> bool:
    """Tell "What is the highest salary?" from "What is the highest rated film?" and "Who has …"."""
    if cue != wording.focus or wording.asks or wording.cues[cue].fits[-1].types:
        return False
    word, last = wording.question.word, wording.cues[cue].positions[-1]
    copula = word(modifier.positions[0] - 2) in english.BE
    return copula and not english.is_past(word(last)) and word(last + 1) in ("", "of", "in", "at", "among")


def _within(bounds: list[tuple[str, Any]], sense: int, negated: bool) -> Callable[[Any], bool]:
    def accepts(value: Any) -> bool:
        signs = [compare(value, bound) for _, bound in bounds]
        if None in signs:
            return False
        return (
            all((sign or 0) * sense in SIGNS[op] for sign, (op, _) in zip(signs, bounds, strict=True))
            != negated
        )

    return accepts
