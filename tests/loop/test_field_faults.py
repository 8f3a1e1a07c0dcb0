"""Faults that other agent runtimes have had, each through a whole run against a server on this machine."""

import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from agentkit import Agent, Conversation, TextCalls, tool
from agentkit.models import AnthropicModel, OpenAIModel
from agentkit.testing import ScriptedModel, ToolCall


@pytest.fixture
def serve():
    """Give a model whose server streams the given replies in turn, and the requests that it gets."""
    replies, requests = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            reply = replies[min(len(requests), len(replies)) - 1]
            body = json.dumps(reply) if isinstance(reply, dict) else "".join(map(event, reply))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    def event(piece):
        choice = piece if isinstance(piece, dict) else {"delta": {"content": piece}}
        return f"data: {json.dumps({'choices': [{'index': 0, 'delta': {}} | choice]})}\n\n"

    def start(*script, kind=OpenAIModel, **options):
        replies.extend(script)
        return kind("m", base_url=f"http://127.0.0.1:{server.server_port}", api_key="k", **options), requests

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield start
        server.shutdown()


STOP, CALLS, LENGTH = ({"finish_reason": reason} for reason in ("stop", "tool_calls", "length"))


def call(name, arguments, id="c"):
    function = {"name": name, "arguments": arguments}
    return {"delta": {"tool_calls": [{"index": 0, "id": id, "type": "function", "function": function}]}}


def echo(text: str) -> list[str]:
    """Say something back."""
    return [text]


def streamed(agent, **options):
    *items, result = agent.stream("Go.", deltas=True, **options)
    return result, "".join(item.text for item in items if getattr(item, "reasoning", True) is False)


@pytest.mark.parametrize("wrap", [lambda model: model, TextCalls])
@pytest.mark.parametrize(
    "pieces", [["<th", "ink>hm</thi", "nk>42"], ["hm</think>42"], ["<think>", "</think>42"]]
)
def test_thoughts_stay_out_of_the_answer(serve, pieces, wrap):
    assert streamed(Agent(wrap(serve([*pieces, STOP])[0])))[0].answer == "42"


@pytest.mark.parametrize("copies", [1, 3])
def test_tools_do_not_outlive_a_cancelled_task(copies):
    async def scenario():
        ticks, ended = [], []

        async def tick():
            try:
                while True:
                    ticks.append(await asyncio.sleep(0))
            finally:
                ended.append(await asyncio.sleep(0.01))

        task = asyncio.create_task(
            Agent(ScriptedModel([[ToolCall("tick")] * copies]), tools=[tick]).arun("Go.")
        )
        while len(ticks) < 9:
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled(), len(ended), len(asyncio.all_tasks())

    assert asyncio.run(scenario()) == (True, copies, 1)


def test_words_before_a_call_are_not_the_answer(serve, seen):
    model, _ = serve(["Checking.", call("echo", '{"text": "a"}'), CALLS], ["Done.", STOP])
    result, _ = streamed(Agent(model, tools=[echo]))
    assert (result.answer, seen(result)) == ("Done.", ['["a"]'])


def test_a_call_that_the_token_limit_cut_does_not_run_and_the_model_hears_why(serve, seen):
    model, requests = serve([call("echo", '{"text":"a'), LENGTH], ["Sorry.", STOP])
    assert seen(streamed(Agent(model, tools=[echo]))[0]) == []
    assert "token limit" in requests[1]["messages"][-1]["content"]


def test_unreadable_calls_end_soon_and_never_push_the_rules_out_of_the_window(serve):
    model, requests = serve(["<tool_call>", "blah " * 100, STOP], window=1500)
    assert streamed(Agent(TextCalls(model), tools=[echo]))[0].stop_reason == "repeating"
    assert len(requests) == 4
    assert all(
        len(json.dumps(r["messages"])) < 3 * 1500 and "echo" in str(r["messages"][0]) for r in requests
    )


def test_text_after_a_written_call_does_not_reach_the_tool(serve, seen):
    written = ["<tool", '_call>[{"name": "echo", "arguments": {"text": "a"}}]', "\nObserva", STOP]
    model, requests = serve(written, ["Answer: ", "Done.", STOP])
    result, words = streamed(Agent(TextCalls(model), tools=[echo]))
    assert (seen(result), result.answer, words) == (['["a"]'], "Done.", "Done.")
    assert not any("tools" in r or "tool" in [m["role"] for m in r["messages"]] for r in requests)


def test_calls_that_share_an_index_stay_apart(serve, seen):
    model, _ = serve(
        [call("echo", '{"text": "a"}', "1"), call("echo", '{"text": "b"}', "2"), CALLS], ["Done.", STOP]
    )
    assert seen(streamed(Agent(model, tools=[echo]))[0]) == ['["a"]', '["b"]']


def test_huge_results_are_capped_visibly_and_stay_with_their_calls(run, seen):
    def dump(n: int) -> str:
        return "\n".join(f"Row {n}-{row} holds nothing of any note." for row in range(5500))

    turns = [[ToolCall("dump", {"n": n + m}) for m in (0, 10)] for n in range(3)]
    result = run(Agent(ScriptedModel([*turns, "Done."]), tools=[dump], context_tokens=1000), "Go.")
    assert all(len(text) < 8100 and "more characters not shown" in text for text in seen(result))
    messages = result.steps[-1].request.messages
    assert "summarised" in result.steps[-1].route and sum(len(m.text) for m in messages) < 4000
    assert [c.id for m in messages for c in m.calls] == [m.call_id for m in messages if m.role == "tool"]


def test_broken_arguments_in_a_saved_conversation_do_not_break_later_requests(serve):
    talk = Conversation()
    Agent(ScriptedModel([ToolCall("echo", '{"city":"Oslo"'), "Sorry."]), tools=[echo]).run(
        "Go.", conversation=talk
    )
    reply = {
        "type": "message",
        "content": [{"type": "text", "text": "Fine."}],
        "stop_reason": "end_turn",
        "usage": {},
    }
    model, requests = serve(reply, kind=AnthropicModel)
    assert (
        Agent(model, tools=[echo]).run("Again.", conversation=Conversation.from_json(talk.to_json())).answer
        == "Fine."
    )
    (use,), (result,) = (message["content"] for message in requests[0]["messages"][1:3])
    assert (
        use["input"] == {} and result["tool_use_id"] == use["id"] and "did not run" in str(result["content"])
    )


def test_a_repeated_call_is_pointed_out_and_then_ends_the_run(run, seen):
    result = run(Agent(ScriptedModel([ToolCall("echo", {"text": 1})] * 15), tools=[echo]), "Go.")
    assert (result.stop_reason, len(seen(result))) == ("repeating", 4)
    assert "made this call before" in result.steps[4].request.messages[-1].text


def test_the_same_call_may_go_on_while_its_result_changes():
    left = iter(range(9))
    agent = Agent(
        ScriptedModel([ToolCall("poll")] * 9 + ["Done."]), tools=[tool(lambda: next(left), name="poll")]
    )
    assert agent.run("Go.").answer == "Done."


def test_a_string_reaches_its_tool_unchanged(serve, seen):
    model, _ = serve([call("echo", '{"text": " \\t'), call("", '\\n "}', ""), CALLS], ["Done.", STOP])
    assert json.loads(seen(streamed(Agent(model, tools=[echo]))[0])[0]) == [" \t\n "]


def test_one_prompt_with_other_tools_is_another_request(serve):
    model, _ = serve(["With.", STOP], ["Without.", STOP])
    assert [Agent(model, tools=tools).run("Go.").answer for tools in ([echo], [])] == ["With.", "Without."]


def test_text_calls_work_unstreamed_and_async(run, seen):
    written = 'Checking. <tool_call>[{"name": "echo", "arguments": {"text": "a"}}]</tool_call>'
    agent = Agent(TextCalls(ScriptedModel([written, "Answer: Done."])), tools=[echo])

    async def listen():
        return [item async for item in agent.astream("Go.", deltas=True)][-1]

    for result in (run(agent, "Go."), asyncio.run(listen())):
        assert (seen(result), result.answer) == (['["a"]'], "Done.")
