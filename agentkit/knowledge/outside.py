"""Someone else's retriever as a source of Evidence that keeps to `sources`."""

import inspect
import math
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from time import perf_counter
from typing import TYPE_CHECKING, Any

from agentkit.errors import DeadlineError, InputError
from agentkit.knowledge.evidence import Evidence
from agentkit.knowledge.records import Fact, Passage
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.together import in_turn
from agentkit.runtime.work import Work

if TYPE_CHECKING:
    from agentkit.runtime.ttl import AdaptiveTTL

_PASSAGES = 5  # For a retriever that must be told how many. It is KnowledgeBase's default.
_HURRIED = 0.5  # Of its deadline. A retriever that took more may have left something out to keep it.
_STUCK = 8  # Overdue calls from which a source is not asked. Each holds a thread that the others need.


class Source:
    """An object with `retrieve`, or a function, that is given only the keywords that it takes."""

    def __init__(self, given: Any, label: str = "") -> None:
        self._call: Any = given if inspect.isroutine(given) or isinstance(given, partial) else None
        self._call = getattr(given, "retrieve", self._call) or getattr(given, "aretrieve", None)
        if isinstance(given, type) or not callable(self._call):
            raise InputError(
                f"knowledge must be a KnowledgeBase, or have a retrieve method, not {given!r:.60}. "
                "Open one first."
            )
        self.given, self.label = given, label
        self.name: str = label or getattr(given, "__name__", type(given).__name__)
        self.is_base = is_base(given)
        self.bounded = self.is_base or getattr(given, "bounded", False) is True
        twin = getattr(given, "aretrieve", None)
        self._acall = self._call if inspect.iscoroutinefunction(self._call) else twin
        self._takes, self._atakes = (self._keywords(call) for call in (self._call, self._acall or self._call))
        self._scoped = all(takes.get("sources") is not None for takes in (self._takes, self._atakes))
        self._running: dict[object, float] = {}
        self.cache: AdaptiveTTL[Evidence] | None = None

    def may_hold(self, sources: Collection[str] | None) -> bool:
        """Say whether to ask it. One that the limit rules out is not even sent the question."""
        return sources is None or self._scoped or not self.label or self.label in sources

    def work(self, question: str, limit: Deadline, **options: Any) -> Work:
        """Describe a search that is given up at `limit`."""
        if self.cache is None:
            return self._work(question, limit, options)
        told, seconds, began = {*self._takes, *self._atakes}, options["deadline"], perf_counter()
        scope = (
            frozenset(options["sources"]) if "sources" in told and options["sources"] is not None else None
        )
        key = question, scope, *(options[name] for name in ("k", "tier") if name in told)

        def fetch() -> Generator[Work, None, Evidence]:
            yield (work := self._work(question, limit, options))
            return self.evidence(work.result(), None)  # Each caller's own limit is applied afterwards.

        def keep(found: Evidence) -> bool:
            hurried = (
                "deadline" in told and seconds is not None and perf_counter() - began > seconds * _HURRIED
            )
            return found.tier == "full" and not hurried

        return in_turn(self.cache.get(key, fetch(), Deadline(seconds) if self.bounded else limit, keep))

    def _work(self, question: str, limit: Deadline, options: Mapping[str, Any]) -> Work:
        call = partial(self._call, question, **_chosen(options, self._takes))
        acall = self._acall and partial(self._acall, question, **_chosen(options, self._atakes))
        return Work(limit, partial(self._blocking, call, perf_counter() + limit.left), acall)

    def evidence(self, found: object, sources: Collection[str] | None) -> Evidence:
        """Give what a search returned as Evidence, without what lies outside `sources`."""
        if self.is_base and isinstance(found, Evidence):
            return found
        if not isinstance(found, Evidence):
            single = isinstance(found, str | bytes | Mapping | Passage | Fact) or _text(found) is not None
            items = [found] if single or not isinstance(found, Iterable) else list(found)
            facts = [item for item in items if isinstance(item, Fact)]
            texts = [self._passage(item, n) for n, item in enumerate(items, 1) if not isinstance(item, Fact)]
            found = Evidence(facts=facts, passages=[passage for passage in texts if passage.text.strip()])
        if self.label:
            found = _labelled(found, self.label)
        return found if sources is None else self._limited(found, sources)

    def _blocking(self, call: Callable[[], Any], due: float) -> Any:
        now = perf_counter()
        if sum(earlier < now for earlier in list(self._running.values())) >= _STUCK:
            raise DeadlineError(f"{_STUCK} earlier searches of {self.name} have not ended.")
        self._running[call] = due
        try:
            found = call()
            return list(found) if isinstance(found, Iterator) and not inspect.isawaitable(found) else found
        finally:
            del self._running[call]

    def _keywords(self, function: Any) -> dict[str, inspect.Parameter | None]:
        """Give the parameters after the question. None stands for one that only `**keywords` takes."""
        rest = list(inspect.signature(function).parameters.values())[1:]
        # A library's own function, such as LangChain's `invoke`, would hand ours on to something else.
        takes_any = function is not self.given and any(p.kind is p.VAR_KEYWORD for p in rest)
        loose = {"deadline": None, "sources": None} if takes_any else {}
        return loose | {p.name: p for p in rest if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}

    def _passage(self, item: Any, rank: int) -> Passage:
        if isinstance(item, Passage):
            return item
        if (text := _text(item)) is None:
            raise InputError(
                f"The retrieve of {self.name} must return Evidence, or a list of passages, documents or "
                f"strings, not {type(item).__name__}."
            )
        score, title = getattr(item, "score", None), getattr(item, "title", "")
        id = getattr(item, "id", None) or getattr(item, "node_id", None) or f"{self.name}-{rank}"
        score = float(score) if isinstance(score, Real) and math.isfinite(score) else 1 / rank
        return Passage(str(id), text, "", score, title if isinstance(title, str) else "")

    def _limited(self, found: Evidence, sources: Collection[str]) -> Evidence:
        """Keep what is labelled as allowed, and what has no label only if the source knew of the limit."""
        trusted = self._scoped or bool(self.label)

        def allowed(labels: Iterable[str]) -> bool:
            named = [label for label in labels if label]
            return any(label in sources for label in named) if named else trusted

        def narrowed(facts: Iterable[Fact]) -> Iterator[Fact]:
            for fact in facts:
                if allowed(fact.sources):
                    yield fact._replace(sources=tuple(label for label in fact.sources if label in sources))

        answers = [
            answer._replace(facts=tuple(narrowed(answer.facts)))
            for answer in found.answers
            if all(map(allowed, [fact.sources for fact in answer.facts] or [()]))
        ]
        facts, passages = list(narrowed(found.facts)), [p for p in found.passages if allowed([p.source])]
        kept = replace(found, answers=answers, facts=facts, passages=passages)
        if _sizes(kept) != _sizes(found):  # It saw past the limit, so what names no source may have too.
            answers = [answer for answer in answers if answer.facts]
            kept = replace(kept, answers=answers, confident=False)
        elif trusted:
            return kept
        return replace(kept, confident=kept.confident and bool(answers), summary="", ambiguous=[])


def content(*found: Evidence | None) -> str:
    """Give what some evidence says, without the scores and timings that differ at each search."""
    held = [each for each in found if each is not None]
    return "".join(
        f"\n{e.summary} {[a.text for a in e.answers]} {e.facts} {[p.text for p in e.passages]}" for e in held
    )


def is_base(given: object) -> bool:
    """Say whether it is a KnowledgeBase, without the cost of importing that."""
    return any(kind.__module__ == "agentkit.knowledge.base" for kind in type(given).__mro__)


def _chosen(options: Mapping[str, Any], takes: Mapping[str, inspect.Parameter | None]) -> dict[str, Any]:
    chosen = {name: value for name, value in options.items() if name in takes}
    for name, usual in (("k", _PASSAGES), ("tier", None)):  # Unless we ask, its own default stands.
        if (own := takes.get(name)) and chosen[name] is None:
            chosen[name] = usual if own.default is own.empty else own.default
    return chosen


def _text(item: object) -> str | None:
    """Give the text of a string or a document: ours, LlamaIndex's or LangChain's."""
    text = item if isinstance(item, str) else getattr(item, "page_content", getattr(item, "text", None))
    return text if isinstance(text, str) else None


def _sizes(found: Evidence) -> tuple[int, int, int]:
    return len(found.answers), len(found.facts), len(found.passages)


def _labelled(found: Evidence, label: str) -> Evidence:
    def facts(given: Iterable[Fact]) -> list[Fact]:
        return [fact._replace(sources=fact.sources or (label,)) for fact in given]

    return replace(
        found,
        answers=[answer._replace(facts=tuple(facts(answer.facts))) for answer in found.answers],
        facts=facts(found.facts),
        passages=[passage._replace(source=passage.source or label) for passage in found.passages],
    )
