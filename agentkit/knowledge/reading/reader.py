"""Reading a question as paths with modifiers, each with its probability."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from agentkit.knowledge.graph.view import Graph
from agentkit.knowledge.reading import english
from agentkit.knowledge.reading.attaching import NEVER, Options, options_for
from agentkit.knowledge.reading.english import DISTANT
from agentkit.knowledge.reading.frames import Frame, frames
from agentkit.knowledge.reading.kinds import Embed
from agentkit.knowledge.reading.lessons import Lesson, Taught
from agentkit.knowledge.reading.linking import Candidate, Mention, is_strong
from agentkit.knowledge.reading.paths import MOST_HOPS, Paths, find_paths, virtual_paths
from agentkit.knowledge.reading.question import Question
from agentkit.knowledge.reading.scoring import Alignment, PathScores
from agentkit.knowledge.reading.vocabulary import Vocabulary
from agentkit.knowledge.reading.weights import Features, summed, weigh
from agentkit.knowledge.search.arrays import best
from agentkit.knowledge.store.log import Array
from agentkit.runtime.deadline import Deadline

_READINGS = 8  # Kept from each frame.


@dataclass(eq=False)
class Reading:
    """One way to understand a question. With no hops it says that the graph does not hold the answer."""

    score: float
    frame: Frame
    starts: list[Candidate]
    hops: list[int]  # Dense numbers, as in the profile.
    given: Features  # The features that do not come from the path.
    scores: PathScores | None = None
    path: int = 0
    options: list[Options] = field(default_factory=list)
    ghost: bool = False
    lesson: float = 0.0  # What teaching would add to the score.
    probability: float = 0.0

    @cached_property
    def alignment(self) -> Alignment:
        """Which cue names which hop, and where each modifier applies."""
        assert self.scores
        return self.scores.alignment(self.path)

    def features(self) -> Features:
        """Give the features whose weighted sum is the score."""
        return summed([self.given, self.scores.features(self.path) if self.scores else {}])


@dataclass(slots=True)
class Reader:
    """What reading needs besides the question."""

    graph: Graph
    vocabulary: Vocabulary
    embed: Embed | None
    taught: Taught | None = None
    keep: int = _READINGS  # Above the default, paths of every length are listed, for learning.

    def read(
        self, question: Question, mentions: Sequence[Mention], deadline: Deadline
    ) -> tuple[list[Reading], list[int]]:
        """Give the likeliest readings, best first, and the fact rows nearest to the entities mentioned."""
        readings: list[Reading] = []
        nearby: dict[int, None] = {}
        nothing: Reading | None = None
        for frame in frames(question, mentions, self.vocabulary, self.embed):
            deadline.check()
            lessons = self.taught.about(frame, self.vocabulary) if self.taught else None
            readings += self._read_frame(frame, lessons, nearby)
            names = [*frame.starts, *(modifier.mention for modifier in frame.modifiers if modifier.mention)]
            names = [name for name in names if is_strong(name)] or names[:1]
            focus = frame.wording.focus
            unfit = focus is not None and all(fit.guessed for fit in frame.wording.cues[focus].fits)
            given = summed(
                [
                    {
                        "nothing": 1,
                        "nothing_unfit_focus": unfit,
                        "nothing_unfit": any(
                            fit.guessed
                            and fit.relation.max() < 0.5
                            and fit.word not in english.LIGHT
                            and not self.vocabulary.is_kind(fit.word)
                            for cue in frame.wording.cues
                            for fit in cue.fits
                        ),
                    },
                    *(n.candidates[0].features for n in names),
                ]
            )
            if not nothing or weigh(given) > nothing.score:
                nothing = Reading(
                    weigh(given), frame, [], [], given, lesson=lessons.nothing if lessons else 0
                )
        return rank([*readings, nothing] if nothing else readings), list(nearby)

    def _read_frame(self, frame: Frame, lessons: Lesson | None, nearby: dict[int, None]) -> list[Reading]:
        vocabulary, wording = self.vocabulary, frame.wording
        options = [options_for(modifier, wording, self.graph, vocabulary) for modifier in frame.modifiers]
        promise = np.maximum.reduce(
            [vocabulary.nothing, *(np.maximum(c.relation, c.kind / 3) for c in wording.cues)]
        )
        if lessons:
            promise = np.maximum(promise, lessons.promise)
        named = sum(not cue.fits or cue.relation.max() > 0.15 or cue.kind.max() > 0 for cue in wording.cues)
        depth = MOST_HOPS if lessons or self.keep > _READINGS else min(MOST_HOPS, named + 1 + frame.virtual)
        others = [modifier.mention.candidates[0].features for modifier in frame.modifiers if modifier.mention]
        if frame.virtual:
            first = self._classes(frame, options)
            if not len(first):
                return []
            paths = virtual_paths(vocabulary.profile, first, promise, depth)
            starts = [[mention.candidates[0] for mention in frame.starts]]
            others.append({"virtual" if frame.modifiers else "virtual_kind": 1})
        else:
            nodes = np.array(frame.starts[0].nodes, np.int64)
            paths, edges = find_paths(self.graph, vocabulary.profile, nodes, promise, depth)
            order = np.lexsort((-promise[vocabulary.profile.hops.searchsorted(edges.hops)], edges.owners))
            nearby.update(dict.fromkeys(edges.facts[order].tolist()))
            starts = [[candidate] for candidate in frame.starts[0].candidates]
        if not len(paths.hops):
            return []
        scores = PathScores(paths, frame, options, vocabulary)
        given = [summed([*others, *(candidate.features for candidate in own)]) for own in starts]
        totals = scores.total + np.array([weigh(features) for features in given])[paths.starts]
        return self._best(
            frame,
            paths,
            scores,
            totals,
            lessons.bonus(paths.hops) if lessons else None,
            starts,
            given,
            options,
        )

    def _best(
        self, frame: Frame, paths: Paths, scores: PathScores, totals: Array, bonus: Array | None,
        starts: list[list[Candidate]], given: list[Features], options: list[Options],
    ) -> list[Reading]:  # fmt: skip
        top = best(totals, self.keep)
        if bonus is not None:
            top = np.union1d(top, best(totals + bonus, self.keep))
        top = top[totals[top] > NEVER / 2]
        extra = [0.0] * len(top) if bonus is None else bonus[top].tolist()
        columns = (column[top].tolist() for column in (totals, paths.starts, paths.hops, paths.ghosts))
        return [
            Reading(
                score,
                frame,
                starts[start],
                [h for h in hops if h >= 0],
                given[start],
                scores,
                path,
                options,
                ghost,
                lesson,
            )
            for path, lesson, score, start, hops, ghost in zip(top.tolist(), extra, *columns, strict=True)
        ]

    def _classes(self, frame: Frame, options: list[Options]) -> Array:
        """Give the hops whose ends a virtual path may start from."""
        cues, words = frame.wording.cues, frame.wording.question.words
        if options:
            usable = options[0].hops
            if frame.starts:
                nodes = np.array([mention.nodes[0] for mention in frame.starts], np.int64)
                had = self.vocabulary.profile.hops.searchsorted(self.graph.edges(nodes, cap=1).hops)
                usable = np.intersect1d(usable, had)
            return np.asarray(usable ^ 1)
        # A whole class is listed only when the question asks for nothing else.
        if frame.wording.unread or any(
            cue.fits and max(cue.relation.max(), cue.kind.max()) < DISTANT for cue in cues
        ):
            return np.zeros(0, np.int64)
        plural = [
            cue for cue in cues if english.is_plural(words[cue.positions[-1]]) and cue.kind.max() >= DISTANT
        ]
        return np.array([cue.kind.argmax() for cue in plural[:1]], np.int64)


def rank(readings: list[Reading]) -> list[Reading]:
    """Sort readings, and give each its probability."""
    readings.sort(key=lambda reading: -reading.score)
    odds = [math.exp(reading.score - readings[0].score) for reading in readings]
    total = sum(odds)
    for reading, odd in zip(readings, odds, strict=True):
        reading.probability = odd / total
    return readings
