import asyncio
import json
import subprocess
import sys
import threading
import time

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ParentBasedTraceIdRatio
from opentelemetry.trace import SpanKind, StatusCode, get_current_span

from agentkit import Agent, Document, Evidence, telemetry
from agentkit.errors import ModelError
from agentkit.models import AnthropicModel, OpenAIModel
from agentkit.models.protocol import Delta, Reply, Usage
from agentkit.telemetry.conventions import of_model
from agentkit.testing import ScriptedModel, ToolCall


class Traces:
    def __init__(self, sampler=None, **options):
        self.exporter, provider = InMemorySpanExporter(), TracerProvider(sampler, shutdown_on_exit=False)
        provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.span = provider.get_tracer("application").start_as_current_span
        telemetry.start_tracing(provider, **options)

    @property
    def all(self):
        return sorted(self.exporter.get_finished_spans(), key=lambda span: span.start_time)

    def __getitem__(self, name):
        return next(span for span in self.all if span.name == name)

    def parent(self, span):
        return next(
            (s.name for s in self.all if span.parent and s.context.span_id == span.parent.span_id), None
        )

    def edges(self):
        return {(self.parent(span), span.name) for span in self.all}


@pytest.fixture(autouse=True)
def untraced_afterwards(caplog):
    yield
    telemetry.stop_tracing()
    assert [r.message for r in caplog.get_records("call") if r.name.startswith("opentelemetry")] == []


@pytest.fixture
def traces():
    return Traces()


async def last(items):
    return [item async for item in items][-1]


@pytest.fixture(params=["run", "arun", "stream", "astream"])
def ask(request):
    return {
        "run": lambda agent, question, **options: agent.run(question, **options),
        "arun": lambda agent, question, **options: asyncio.run(agent.arun(question, **options)),
        "stream": lambda agent, question, **options: list(agent.stream(question, deltas=True, **options))[-1],
        "astream": lambda agent, q, **options: asyncio.run(last(agent.astream(q, deltas=True, **options))),
    }[request.param]


@pytest.mark.parametrize("deadline", [None, 30])
def test_calls_that_run_at_once_each_hold_their_own_spans(traces, ask, deadline):
    both = threading.Barrier(2, timeout=10)

    def left():
        with traces.span("query"):
            return both.wait()

    async def right():
        await asyncio.to_thread(both.wait)
        with traces.span("fetch"):
            return "ok"

    agent = Agent(ScriptedModel([[ToolCall("left"), ToolCall("right")], "done"]), tools=[left, right])
    with traces.span("request"):
        assert ask(agent, "Go", deadline=deadline).answer == "done"
    assert traces.edges() == {
        (None, "request"),
        ("request", "invoke_agent"),
        ("invoke_agent", "chat"),
        ("invoke_agent", "execute_tool left"),
        ("invoke_agent", "execute_tool right"),
        ("execute_tool left", "query"),
        ("execute_tool right", "fetch"),
    }
    one, other = traces["execute_tool left"], traces["execute_tool right"]
    assert max(one.start_time, other.start_time) < min(one.end_time, other.end_time)
    assert traces["invoke_agent"].attributes["agentkit.stop_reason"] == "answered"


@pytest.mark.parametrize("has_twins", [False, True])
def test_a_model_request_holds_its_usage_and_its_client_s_spans(traces, ask, has_twins):
    class Blocking:
        name = "small-1"

        def complete(self, messages, tools, deadline):
            with traces.span("POST"):
                return Reply("Hi", usage=Usage(10, 2, 4))

        def stream(self, *request, deadline):
            yield Delta("Hi")
            yield self.complete(*request, deadline)

    class Twinned(Blocking):
        async def acomplete(self, *request, deadline):
            return self.complete(*request, deadline)

        async def astream(self, *request, deadline):
            for item in self.stream(*request, deadline=deadline):
                yield item

    ask(Agent(Twinned() if has_twins else Blocking()), "Hello")
    chat = traces["chat small-1"]
    assert (traces.parent(traces["POST"]), chat.kind) == ("chat small-1", SpanKind.CLIENT)
    expected = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "small-1",
        "gen_ai.response.finish_reasons": ("stop",),
        "gen_ai.usage.input_tokens": 10,
        "gen_ai.usage.output_tokens": 2,
        "gen_ai.usage.cache_read.input_tokens": 4,
    }
    assert expected.items() <= dict(chat.attributes).items()


def test_a_chain_says_which_model_answered(traces):
    class Down:
        def complete(self, messages, tools, deadline):
            raise ModelError("It is down.")

    class Spare:
        name = "spare-1"

        def complete(self, messages, tools, deadline):
            return Reply("Hi")

    Agent([Down(), Spare()]).run("Hello")
    assert traces["chat"].attributes["gen_ai.response.model"] == "spare-1"


def test_providers_have_the_conventions_names():
    urls = ["https://api.deepseek.com", "http://127.0.0.1:1/v1"]
    models = [
        AnthropicModel("m", api_key="k"),
        *(OpenAIModel("m", base_url=url, api_key="k") for url in urls),
    ]
    assert [of_model(model)["gen_ai.provider.name"] for model in models] == [
        "anthropic",
        "deepseek",
        "openai",
    ]


def test_a_retrieval_holds_its_stages_at_their_real_times(films, traces):
    with traces.span("request"):
        evidence = asyncio.run(films.aretrieve("Who directed Heat?"))
    assert {("request", "retrieval"), ("retrieval", "full"), ("full", "link")} <= traces.edges()
    whole, link, read = traces["retrieval"], traces["link"], traces["read"]
    assert whole.start_time < link.start_time < link.end_time < read.start_time < whole.end_time
    assert (link.end_time - link.start_time) / 1e9 == pytest.approx(
        evidence.timings["retrieve/full/link"], abs=1e-6
    )
    assert (whole.attributes["agentkit.tier"], whole.attributes["agentkit.answers"]) == ("full", 1)


def test_a_run_s_retrieval_has_one_span_whoever_serves_it(films, traces, ask):
    class Own:
        def retrieve(self, question, **options):
            with traces.span("SELECT"):
                return Evidence()

    ask(Agent(knowledge=films), "Who directed Heat?")
    ask(Agent(knowledge=Own()), "Who directed Heat?")
    assert [traces.parent(span) for span in traces.all if span.name == "retrieval"] == ["invoke_agent"] * 2
    assert traces.parent(traces["SELECT"]) == "retrieval"


def test_an_agent_that_is_a_tool_runs_inside_that_call(traces, ask):
    inner = Agent(ScriptedModel(["inner"])).as_tool("expert", "Knows.")
    ask(
        Agent(ScriptedModel([[ToolCall("expert", {"question": q}) for q in "ab"], "outer"]), tools=[inner]),
        "Go",
    )
    parents = [traces.parent(span) for span in traces.all if span.name == "invoke_agent"]
    assert parents == [None, "execute_tool expert", "execute_tool expert"]


def test_the_reader_of_a_stream_is_not_inside_the_run(traces):
    with traces.span("request") as own:
        for _ in Agent(ScriptedModel(["Hi there"])).stream("Hello", deltas=True):
            assert get_current_span() is own


def secret_run(kb):
    def look(word: str):
        if word == "SECRET bad":
            raise KeyError(word)
        return "SECRET result"

    kb.add([Document("SECRET id", "The SECRET passage.")], source="SECRET source")
    calls = [
        ToolCall("look", {"word": "SECRET"}),
        ToolCall("look", {"word": "SECRET bad"}),
        ToolCall("SECRET"),
    ]
    Agent(ScriptedModel([calls, "SECRET answer"]), kb, [look], instructions="SECRET").run("SECRET passage?")


def test_spans_hold_no_content_by_default(kb, traces):
    secret_run(kb)
    assert [span.to_json() for span in traces.all if "SECRET" in span.to_json()] == []
    failed = {
        s.name: s.attributes["error.type"] for s in traces.all if s.status.status_code is StatusCode.ERROR
    }
    assert failed == {"execute_tool look": "KeyError", "execute_tool unknown": "InputError"}


def test_content_is_given_on_request(kb):
    traces = Traces(content=True)
    secret_run(kb)
    [said] = json.loads(traces["invoke_agent"].attributes["gen_ai.output.messages"])
    assert said["parts"] == [{"type": "text", "content": "SECRET answer"}]
    assert traces["execute_tool look"].attributes["gen_ai.tool.call.result"] == "SECRET result"
    assert "SECRET passage?" in {span.attributes.get("gen_ai.retrieval.query.text") for span in traces.all}
    assert any("SECRET bad" in (span.status.description or "") for span in traces.all)


def test_a_failed_run_is_an_error_without_its_text(traces, ask):
    class Broken:
        def complete(self, messages, tools, deadline):
            raise ModelError("SECRET")

    with pytest.raises(ModelError):
        ask(Agent(Broken()), "Hello")
    assert [(s.name, s.attributes["error.type"], "SECRET" in s.to_json()) for s in traces.all] == [
        ("invoke_agent", "ModelError", False),
        ("chat", "ModelError", False),
    ]


def test_a_call_that_the_deadline_cuts_ends_then(traces, ask):
    def slow():
        time.sleep(3)

    ask(Agent(ScriptedModel([ToolCall("slow"), "done"]), tools=[slow]), "Go", deadline=0.3)
    assert traces["execute_tool slow"].attributes["error.type"] == "DeadlineError"
    assert traces["invoke_agent"].attributes["agentkit.stop_reason"] == "deadline"


@pytest.mark.parametrize("how", ["task", "event"])
def test_a_cancelled_run_ends_every_span_and_is_no_error(traces, how):
    async def main():
        async def hang():
            began.set()
            await asyncio.sleep(30)

        began, stop = asyncio.Event(), asyncio.Event()
        agent = Agent(ScriptedModel([[ToolCall("hang"), ToolCall("hang")], "done"]), tools=[hang])
        task = asyncio.create_task(agent.arun("Go", cancel=stop))
        await began.wait()
        task.cancel() if how == "task" else stop.set()
        await asyncio.wait([task])
        return [(s.name, s.attributes.get("agentkit.stop_reason"), s.status.is_ok) for s in traces.all]

    assert asyncio.run(main()) == [
        ("invoke_agent", "cancelled", True),
        ("chat", None, True),
        *[("execute_tool hang", "cancelled", True)] * 2,
    ]


def test_sampling_keeps_or_drops_a_trace_whole(kb):
    traces, agent = Traces(ParentBasedTraceIdRatio(0.25)), Agent(ScriptedModel(["Hi"]), kb)
    for _ in range(200):
        agent.run("Hello")
    runs = [span for span in traces.all if span.name == "invoke_agent"]
    assert 15 < len(runs) < 100
    assert len([span for span in traces.all if span.name == "chat"]) == len(runs)
    assert {span.context.trace_id for span in traces.all} == {span.context.trace_id for span in runs}


def test_stopping_stops(traces):
    telemetry.stop_tracing()
    Agent(ScriptedModel(["Hi"])).run("Hello")
    assert traces.all == []


def test_timers_need_no_extra_and_exporters_name_it():
    script = """
import sys
sys.modules.update(opentelemetry=None, prometheus_client=None)
from agentkit import AgentKitError, telemetry
print(telemetry.counts())
for start in (telemetry.start_tracing, telemetry.export_metrics):
    try:
        start()
    except AgentKitError as error:
        print(error)
"""
    counts, *errors = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert (counts, [".[telemetry]" in error for error in errors]) == ("{}", [True, True])
