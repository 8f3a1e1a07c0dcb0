"""Sending passages to a model, several at a time, and committing what comes back."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from itertools import islice

from agentkit.errors import InputError, MissingExtraError, ModelError
from agentkit.knowledge import values
from agentkit.knowledge.embedding import Embedding
from agentkit.knowledge.extraction import asking, ledger
from agentkit.knowledge.extraction.checking import Checker
from agentkit.knowledge.extraction.relations import Relations
from agentkit.knowledge.live.replica import Replica
from agentkit.knowledge.records import Passage
from agentkit.knowledge.report import Extraction, Failure
from agentkit.knowledge.store.statements import Statement, fact_terms
from agentkit.models import LocalModel
from agentkit.models.names import resolve
from agentkit.models.protocol import Model, Reply
from agentkit.runtime.progress import progress
from agentkit.runtime.threads import DaemonPool

_CONCURRENCY, _MOST_CONCURRENCY = 8, 64  # The default keeps within providers' lowest paid rate limits.
# Failures in a row that end a call, before and after the first good reply. A model that fails every
# other time gives 20 in a row once in a million passages.
_NEVER_WORKED, _STOPPED_WORKING = 8, 20

_POOL = DaemonPool(_MOST_CONCURRENCY)


def extract(
    replica: Replica,
    embedding: Embedding,
    model: Model | str,
    scope: frozenset[str] | None,
    *,
    limit: int | None = None,
    concurrency: int | None = None,
) -> Extraction:
    """Extract from the passages in `scope` that have not been read, `limit` of them at most."""
    if limit is not None and not (isinstance(limit, int) and limit >= 0):
        raise InputError(f"limit must be a whole number, 0 or more, not {limit!r:.80}.")
    if concurrency is not None and not (
        isinstance(concurrency, int) and 0 < concurrency <= _MOST_CONCURRENCY
    ):
        raise InputError(f"concurrency must be from 1 to {_MOST_CONCURRENCY}, not {concurrency!r:.80}.")
    model = resolve(model)
    with replica.write() as write:
        ledger.create(write.connection)
    with replica.read() as connection:
        pending = ledger.pending(connection, scope)
    job = _Job(replica, embedding, model, Relations(replica.current().graph(scope)), len(pending))
    job.run(pending[:limit], concurrency or (1 if isinstance(model, LocalModel) else _CONCURRENCY))
    return job.report


class _Job:
    """One call of `extract`. Only the model runs on other threads, and never under the write lock."""

    def __init__(
        self, replica: Replica, embedding: Embedding, model: Model, relations: Relations, remaining: int
    ) -> None:
        self._replica, self._embedding, self._model, self._relations = replica, embedding, model, relations
        self._streak = 0
        self.report = Extraction(remaining=remaining)

    def run(self, numbers: list[int], concurrency: int) -> None:
        requests = self._requests(numbers)
        flying = dict(islice(requests, concurrency))
        with progress("Extracting", len(numbers)) as advance:
            while flying:
                done = wait(flying, return_when=FIRST_COMPLETED).done
                arrived = [(future, *flying.pop(future)) for future in list(flying) if future in done]
                self._commit({number: self._facts(future, passage) for future, number, passage in arrived})
                advance(len(done))
                if self._streak >= (_STOPPED_WORKING if self.report.passages else _NEVER_WORKED):
                    raise ModelError(
                        f"Extraction stopped, since the model failed on {self._streak} passages in a row: "
                        f"{self.report.failed[-1].reason}\nThe {self.report.passages:,} that were read are "
                        "kept, and the next call goes on from there."
                    )
                flying.update(islice(requests, len(done)))

    def _requests(self, numbers: list[int]) -> Iterator[tuple[Future[Reply], tuple[int, Passage]]]:
        options = {"output": asking.SCHEMA} if getattr(self._model, "structured", False) else {}
        for number in numbers:
            with self._replica.read() as connection:
                passage = ledger.passage(connection, number)
            if passage:
                messages = asking.messages(passage, self._relations.offered(passage.text))
                ask = partial(self._model.complete, messages, (), deadline=None, **options)
                yield _POOL.submit(ask), (number, passage)
            else:
                self.report.remaining -= 1

    def _facts(self, future: Future[Reply], passage: Passage) -> list[Statement] | None:
        """Give the facts that a reply's passage supports, or None if the reply is of no use."""
        report = self.report
        try:
            reply = future.result()
            report.input_tokens += reply.usage.input_tokens
            report.output_tokens += reply.usage.output_tokens
            claims = asking.claims(reply)
        except (InputError, MissingExtraError):
            raise  # The setting is wrong, not the passage.
        except Exception as error:  # A user's own model may raise anything.
            reason = str(error) if isinstance(error, ModelError) else f"{type(error).__name__}: {error}"
            report.failed.append(Failure(passage.document, passage.start, passage.source, reason))
            self._streak += 1
            return None
        self._streak = 0
        report.passages += 1
        report.remaining -= 1
        checker, facts = Checker(passage), []
        for claim in dict.fromkeys(claims):
            if claim and values.is_unicode("".join(claim)) and (fact := checker.fact(claim)):
                subject, _, target, properties = fact_terms(fact)
                facts.append((subject, self._relations.term(fact.relation), target, properties))
            else:
                report.rejected += 1
        return facts

    def _commit(self, results: dict[int, list[Statement] | None]) -> None:
        with self._replica.write() as write:
            if stored := sum(ledger.record(write, number, facts) for number, facts in results.items()):
                self._embedding.embed_new(write)
        self.report.facts += stored
