"""A model's words, on their way through a run."""

import asyncio
import threading
from contextlib import aclosing, closing

import pytest

from agentkit import Agent, Delta
from agentkit.cli.asking import follow
from agentkit.errors import ModelError
from agentkit.models.protocol import Reply, Usage
from agentkit.testing import ScriptedModel, ToolCall


class Talker:
    """Says its items. A number stands for talking on until it is closed, with that pause between words."""

    def __init__(self, *items):
        self.items, self.closed = items, threading.Event()

    def complete(self, messages, tools, *, deadline):
        return Reply("Unstreamed.")

    def stream(self, messages, tools, *, deadline):
        try:
            for item in self.items:
                while isinstance(item, float):
                    self.closed.wait(item)
                    yield Delta(".")
                if isinstance(item, Exception):
                    raise item
                yield item
        finally:
            self.closed.set()


class AsyncTalker(Talker):
    async def astream(self, messages, tools, *, deadline):
        try:
            for item in self.items:
                while isinstance(item, float):
                    await asyncio.sleep(item)
                    yield Delta(".")
                if isinstance(item, Exception):
                    raise item
                yield item
        finally:
            self.closed.set()


@pytest.fixture(params=["sync", "async", "async over sync"])
def hear(request):
    """Give a talker, and up to `most` items of a run with it."""

    def hear(*items, most=None, **options):
        model, heard = (AsyncTalker if request.param == "async" else Talker)(*items), []

        async def listen():
            async with aclosing(Agent(model).astream("Go.", **options)) as stream:
                async for item in stream:
                    heard.append(item)
                    if len(heard) == most:
                        break

        if request.param == "sync":
            with closing(Agent(model).stream("Go.", **options)) as stream:
                heard += [next(stream) for _ in range(most)] if most else stream
        else:
            asyncio.run(listen())
        return model, heard

    return hear


@pytest.mark.parametrize("deadline", [None, 60])
def test_deltas_come_before_their_step(hear, deadline):
    words = [Delta("Hm.", reasoning=True), Delta("Hel"), Delta("lo.")]
    _, (*deltas, step, result) = hear(*words, Reply("Hello."), deltas=True, deadline=deadline)
    assert (deltas, step.kind, result.answer) == (words, "model", "Hello.")


def test_deltas_come_only_when_asked_for(hear):
    _, (step, result) = hear(Delta("Hello."), Reply("Hello."))
    assert result.steps == [step] and result.answer == "Unstreamed."


@pytest.mark.parametrize("deadline", [None, 60])
def test_the_models_stream_is_closed_when_the_reader_stops(hear, deadline):
    model, heard = hear(0.01, most=2, deltas=True, deadline=deadline)
    assert heard == [Delta(".")] * 2 and model.closed.wait(30)


@pytest.mark.parametrize("pause", [0.001, 1.0])
def test_an_endless_or_stalled_stream_ends_at_the_deadline(hear, pause):
    model, (*_, step, result) = hear(Delta("Hel"), pause, deltas=True, deadline=0.1)
    assert (step.result, result.stop_reason) == (None, "deadline") and model.closed.wait(30)


@pytest.mark.parametrize("deadline", [None, 60])
@pytest.mark.parametrize(("end", "told"), [([ModelError("Cut.")], "Cut"), ([], "must end with a Reply")])
def test_a_broken_stream_is_an_error(hear, end, told, deadline):
    with pytest.raises(ModelError, match=told):
        hear(Delta("Hel"), *end, deltas=True, deadline=deadline)


@pytest.mark.parametrize("kind", [Talker, AsyncTalker])
def test_cancelling_a_run_closes_the_models_stream(kind):
    async def scenario():
        async def listen():
            async for _ in Agent(model).astream("Go.", deltas=True):
                started.set()

        started, task = asyncio.Event(), asyncio.create_task(listen())
        await started.wait()
        task.cancel()
        await asyncio.wait([task])
        return await asyncio.to_thread(model.closed.wait, 30)

    model = kind(0.01)
    assert asyncio.run(scenario())


def test_a_model_that_cannot_stream_gives_one_delta():
    assert next(Agent(ScriptedModel(["Hello."])).stream("Go.", deltas=True)) == Delta("Hello.")


def test_reasoning_goes_back_and_cached_tokens_add_up():
    thought = [{"type": "thinking", "signature": "abc"}]
    first = Reply(calls=[ToolCall("nothing", id="c")], usage=Usage(10, 2, 0), reasoning=thought)
    result = Agent(ScriptedModel([first, Reply("Done.", usage=Usage(20, 3, 10))])).run("Go.")
    assert result.steps[-1].request.messages[2].reasoning == thought
    assert result.usage == Usage(30, 5, 10)


def test_a_terminal_is_shown_the_words_but_no_reasoning_or_control_codes(capsys):
    model = Talker(Delta("Hm.", reasoning=True), Delta("Hel\x1b"), Delta("lo."), Reply("Hel\x1blo."))
    result, said = follow(Agent(model).stream("Go.", deltas=True))
    assert result.answer == said and capsys.readouterr().out == "Hel\\x1blo.\n"
