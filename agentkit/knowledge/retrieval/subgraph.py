"""From the readings that were carried out to answers and ranked facts."""

from collections.abc import Sequence
from itertools import chain, islice

from agentkit.knowledge.evidence import Evidence
from agentkit.knowledge.graph.decoding import Triple
from agentkit.knowledge.graph.findings import Finding, to_records
from agentkit.knowledge.reading import english
from agentkit.knowledge.reading.certainty import confidence
from agentkit.knowledge.reading.reader import Reader
from agentkit.knowledge.retrieval.deciding import SURE, Verdict
from agentkit.knowledge.retrieval.doubts import has_doubts

_RANKED_PATHS, _NEARBY = 80, 60  # More would not fit in a prompt.
_FEW = 5  # Nearby facts beside an answer, when time is short.
_TAUGHT = 0.98  # The confidence in a wording that was taught with this very path.


def fill(evidence: Evidence, reader: Reader, verdict: Verdict, nearby: Sequence[int], thorough: bool) -> None:
    """Put the best reading's answers into the evidence, with the facts of all likely readings."""
    best, account, chance = verdict.best, verdict.account, 0.0
    found: list[Finding] = []
    if best and account and verdict.features:
        question = best.reading.frame.wording.question
        left_out = [] if verdict.taught else sorted(account.unexplained)
        evidence.unexplained = [question.written[at] for at in left_out]
        evidence.truncated = best.walk.cut
        # A negation that was not understood, or part of a count, would give a plainly wrong answer.
        misread = any(question.words[at] in english.NEGATIONS for at in left_out)
        # So would a path that no word names, in place of the relation that was asked for.
        cues = best.reading.frame.wording.cues
        named = any(fit.covers for cue in cues if cue.positions[0] in left_out for fit in cue.fits)
        misread |= (
            named and set(best.reading.alignment.cues) == {len(cues)} and not best.reading.frame.modifiers
        )
        partial = best.walk.cut and (
            best.computes or any(m.kind == "top" for m in best.reading.frame.modifiers)
        )
        found = [] if misread or partial else best.findings()
        chance = max(confidence(verdict.features), _TAUGHT * verdict.taught)
        if best.walk.cut or not best.walk.ends:
            chance = min(chance, 0.5)  # The graph may simply not say.
        evidence.ambiguous = verdict.ambiguous
    order = _ranked_triples(verdict, found, thorough)
    rows = [
        *nearby[: _NEARBY if thorough or not found else _FEW],
        *(row for own in verdict.executions for row in own.walk.rows(order)),
    ]
    evidence.answers, evidence.facts = to_records(reader.graph, found, order, rows, chance)
    if best and account and found and chance >= SURE and (verdict.taught or account.whole):
        evidence.confident = not (evidence.ambiguous or has_doubts(best, account, evidence.answers))


def _ranked_triples(verdict: Verdict, found: list[Finding], thorough: bool) -> dict[Triple, None]:
    """Rank one path to each end, giving each reading room in proportion to its probability."""
    executions = verdict.executions
    turns = sorted(
        (place / max(own.reading.probability, 1e-9), number, place - 1)
        for number, own in enumerate(executions)
        for place in range(1, min(len(own.walk.ends), _RANKED_PATHS) + 1)
    )
    listed = found if verdict.best and not verdict.best.computes else []
    paths = [
        listed[at].support
        if listed and not number
        else executions[number].walk.path(executions[number].walk.ends[at])
        for _, number, at in turns[:_RANKED_PATHS]
    ]
    order = dict.fromkeys(chain(*paths, *(finding.support for finding in found)))
    if thorough and executions and len(order) < _RANKED_PATHS:
        further = executions[0].walk.triples()  # Other paths to the same ends.
        order |= dict.fromkeys(islice(further, _RANKED_PATHS))
    return order
