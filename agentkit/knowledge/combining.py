"""Several sources of knowledge, searched at once as one."""

import logging
from collections.abc import Collection, Generator, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import replace
from time import perf_counter
from typing import Any

from agentkit.errors import DeadlineError, InputError, OverloadError
from agentkit.knowledge.evidence import EVERYTHING, Evidence, Tier
from agentkit.knowledge.merging import merged
from agentkit.knowledge.outside import Source, content, is_base
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.timers import Timings
from agentkit.runtime.work import POOL, Work, stop

Sources = str | Iterable[str] | None

_GRACE = 0.01  # Seconds for a source that stops at the deadline to hand over: two of Python's thread slices.
_SHARE = 0.5  # Of the time, for a slow source once another has found something. The model needs the rest.


class Combined:
    """Any retrievers as one piece of knowledge. One that fails or hangs does not lose the others.

    Args:
        members: Knowledge bases, objects with `retrieve` and functions, in a list or by source label.
        timeout: The most seconds to wait for one of several, even with no deadline.
        ttl: Reuse what members find, for at most this many seconds. Knowledge bases are never stale.
    """

    bounded = True

    def __init__(
        self, members: Iterable[Any] | Mapping[str, Any], *, timeout: float = 30.0, ttl: float | None = None
    ) -> None:
        if not (isinstance(timeout, int | float) and timeout > 0):
            raise InputError(f"timeout must be a number of seconds, more than 0, not {timeout!r:.60}.")
        self._sources, self._timeout = _flat(members), timeout
        if not self._sources:
            raise InputError("knowledge is an empty list. Give None for an agent with no knowledge.")
        if ttl is not None:
            from agentkit.runtime.ttl import AdaptiveTTL

            for source in self._sources:
                if not bases(source.given):
                    source.cache = AdaptiveTTL(f"knowledge {source.name}", ttl, content)

    @property
    def bases(self) -> list[Any]:
        """The knowledge bases among the members, which can also answer a `Query`."""
        return [base for source in self._sources for base in bases(source.given)]

    def retrieve(
        self,
        question: str,
        k: int | None = None,
        deadline: float | None = None,
        tier: Tier | None = None,
        sources: Sources = None,
        priority: str = "normal",
    ) -> Evidence:
        """Give the evidence of every member that answers in time. `k` counts each one's passages."""
        search = _Search(self._sources, self._timeout, question, k, deadline, tier, sources, priority)
        if len(search.works) == 1:
            search.works[0].do()
            search.ended(0)
            return search.result()
        running = {POOL.submit(work.do): at for at, work in enumerate(search.works)}
        for seconds in search.waits():
            for future in wait(running, seconds, FIRST_COMPLETED).done:
                future.result()
                search.ended(running.pop(future))
        return search.result()

    async def aretrieve(
        self,
        question: str,
        k: int | None = None,
        deadline: float | None = None,
        tier: Tier | None = None,
        sources: Sources = None,
        priority: str = "normal",
    ) -> Evidence:
        """Do `retrieve` without blocking the event loop."""
        import asyncio

        search = _Search(self._sources, self._timeout, question, k, deadline, tier, sources, priority)
        running = {asyncio.ensure_future(work.ado()): at for at, work in enumerate(search.works)}
        try:
            for seconds in search.waits():
                for task in (await asyncio.wait(running, timeout=seconds, return_when=FIRST_COMPLETED))[0]:
                    search.ended(running.pop(task))
        finally:
            await stop(running, Deadline(0))
        return search.result()

    def __repr__(self) -> str:
        return f"Combined({', '.join(source.name for source in self._sources)})"


class _Search:
    """One question to all the members: whom to ask, how long to wait, and what comes of it."""

    def __init__(
        self,
        members: Sequence[Source],
        timeout: float,
        question: str,
        k: int | None,
        deadline: float | None,
        tier: Tier | None,
        sources: Sources,
        priority: str,
    ) -> None:
        Deadline(deadline)  # It refuses a bad one.
        self._question, self._start = question, perf_counter()
        self._scope = sources if sources is None else _labels(sources)
        outline = question == EVERYTHING and tier == "schema"  # Others would search for the star.
        self._asked = [s for s in members if (bases(s.given) if outline else s.may_hold(self._scope))]
        end = None if deadline is None else deadline + _GRACE
        if len(self._asked) > 1:
            end, deadline = min(timeout, end or timeout), deadline and min(timeout, deadline * _SHARE)
        self._patience = Deadline(end if deadline is None else deadline + _GRACE)
        options = {"k": k, "deadline": deadline, "tier": tier, "sources": self._scope, "priority": priority}
        self.works: list[Work] = [
            source.work(question, Deadline(None if source.bounded else end), **options)
            for source in self._asked
        ]
        self._outcomes: dict[int, Evidence | Exception] = {}
        self._timings = Timings()

    def waits(self) -> Generator[float | None, None, None]:
        """Give how long to wait for the next member to end, for as long as one is worth waiting for."""
        while pending := [s for at, s in enumerate(self._asked) if at not in self._outcomes]:
            holds = any(found.answers or found.facts or found.passages for found in self._found)
            if not holds or any(source.bounded for source in pending):
                yield None  # Each one's work ends at its own limit.
            elif self._patience.left:
                yield self._patience.timeout
            else:
                return

    def ended(self, at: int) -> None:
        source = self._asked[at]
        try:
            self._outcomes[at] = source.evidence(self.works[at].result(), self._scope)
        except Exception as error:
            self._outcomes[at] = error
        self._timings[f"retrieve/{at + 1} {source.name.replace('/', ' ')}"] = perf_counter() - self._start

    def result(self) -> Evidence:
        found, late = self._found, DeadlineError("The deadline passed.")
        outcomes = [(source, self._outcomes.get(at, late)) for at, source in enumerate(self._asked)]
        failures = [(source, error) for source, error in outcomes if isinstance(error, Exception)]
        if len(found) == len(self._asked) == 1:
            return replace(found[0], question=self._question)
        for source, error in failures:
            if isinstance(error, OverloadError) or not (found or isinstance(error, DeadlineError)):
                raise error  # Saying that nothing is known would be untrue.
            # Only the class, since a client's message may hold its URL and key.
            logging.getLogger("agentkit").warning(
                "%s gave no evidence: %s", source.name, type(error).__name__
            )
        whole = merged(found)
        whole.degraded |= bool(failures)
        if failures and whole.tier == "full":
            whole.tier = "subgraph" if found else "schema"
        whole.timings = Timings({"retrieve": perf_counter() - self._start, **self._timings})
        return replace(whole, question=self._question)

    @property
    def _found(self) -> list[Evidence]:
        return [found for _, found in sorted(self._outcomes.items()) if isinstance(found, Evidence)]


def as_knowledge(given: Any) -> Any:
    """Give one object whose `retrieve` returns Evidence, for whatever a user gave as knowledge."""
    if given is None or is_base(given) or isinstance(given, Combined):
        return given
    return Combined(given if _is_several(given) else [given])


def bases(knowledge: object) -> list[Any]:
    """Give the knowledge bases in some knowledge."""
    return knowledge.bases if isinstance(knowledge, Combined) else [knowledge] * is_base(knowledge)


def _is_several(given: object) -> bool:
    return isinstance(given, list | tuple | Mapping) and not hasattr(given, "retrieve")


def _flat(members: Any) -> list[Source]:
    if isinstance(members, Mapping):
        if not all(isinstance(label, str) and label for label in members):
            raise InputError("The keys of a dictionary of knowledge must be source labels.")
        return [Source(member, label) for label, member in members.items()]
    if isinstance(members, str) or not isinstance(members, Iterable):
        raise InputError(f"Combined takes a list or a dictionary of sources, not {members!r:.60}.")
    return [source for each in members for source in (_flat(each) if _is_several(each) else [Source(each)])]


def _labels(sources: str | Iterable[str]) -> Collection[str]:
    labels = list(sources) if isinstance(sources, Iterable) and not isinstance(sources, str) else [sources]
    if not all(isinstance(label, str) for label in labels):
        raise InputError(f"sources must be a list of source labels, not {sources!r:.80}.")
    return sources if isinstance(sources, list | tuple | set | frozenset) else labels
