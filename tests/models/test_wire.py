"""The three formats: what is read from each, and that what is written fits the official clients' types."""

import json
from itertools import pairwise

import pytest
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import BaseModel, Field, TypeAdapter

from agentkit import Agent
from agentkit.errors import ModelError
from agentkit.models import (
    AnthropicModel,
    Delta,
    Message,
    OpenAIModel,
    OpenAIResponsesModel,
    ToolCall,
    ToolSpec,
    Usage,
    providers,
)
from agentkit.models.wire.chat_completions import ChatTurn
from agentkit.models.wire.messages import MessagesTurn
from agentkit.models.wire.responses import ResponsesTurn
from agentkit.models.wire.schemas import closed
from agentkit.models.wire.thinking import ThinkTags

ASKED = [Message("system", "Be brief."), Message("user", "Weather in Oslo and Lyon?")]
WEATHER = ToolSpec("weather", "Look it up.", {"type": "object", "properties": {"city": {"type": "string"}}})
CALLS = (ToolCall("weather", {"city": "Oslo"}, "a"), ToolCall("weather", {"city": "Lyon"}, "b"))
SAID = "Checking\u2028é."
OSLO, LYON = (json.dumps(call.arguments) for call in CALLS)


class Place(BaseModel):
    name: str


class Forecast(BaseModel):
    places: list[Place]
    days: int = Field(1, ge=1)


def sse(events, newline="\n"):
    named = (f"event: {e['type']}\n" if "type" in e else "" for e in events)
    lines = (
        f"{name}data: {json.dumps(e, ensure_ascii=False)}\n\n" for name, e in zip(named, events, strict=True)
    )
    return "".join(lines).replace("\n", newline).encode()


def chat(stop=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": stop}]}


def fragment(arguments, index=0, id=None, name=None, **more):
    return chat(
        tool_calls=[{"index": index, "id": id, "function": {"name": name, "arguments": arguments}} | more]
    )


def block(index, start, *deltas):
    yield {"type": "content_block_start", "index": index, "content_block": start}
    yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop", "index": index}


CHAT_USAGE = {"prompt_tokens": 30, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 20}}
CHAT_CALLS = [
    {"id": id, "type": "function", "function": {"name": "weather", "arguments": text}}
    for id, text in [("a", OSLO), ("b", LYON)]
]
CHAT_MESSAGE = {"role": "assistant", "content": SAID, "reasoning_content": "Hm.", "tool_calls": CHAT_CALLS}
CHAT_WHOLE = {"choices": [{"message": CHAT_MESSAGE, "finish_reason": "tool_calls"}], "usage": CHAT_USAGE}
CHAT_EVENTS = [
    chat(role="assistant", content=None, reasoning_content="Hm."),
    *(chat(content=letter) for letter in SAID),
    fragment(OSLO[:5], 0, "a", "weather"),
    fragment(LYON, 1, "b", "weather"),
    fragment(OSLO[5:], 0),
    chat("tool_calls"),
    {"choices": [], "usage": CHAT_USAGE},
]

THOUGHT = {
    "type": "reasoning",
    "id": "rs_1",
    "summary": [{"type": "summary_text", "text": "Hm."}],
    "encrypted_content": "sealed",
}
ITEMS = [
    THOUGHT,
    {"type": "message", "phase": "commentary", "content": [{"type": "output_text", "text": SAID}]},
    {"type": "function_call", "id": "fc_1", "call_id": "a", "name": "weather", "arguments": OSLO},
    {"type": "function_call", "id": "fc_2", "call_id": "b", "name": "weather", "arguments": LYON},
]
RESPONSE = {
    "status": "completed",
    "error": None,
    "output": ITEMS,
    "usage": {"input_tokens": 30, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 20}},
}
RESPONSE_EVENTS = [
    {"type": "response.output_item.added", "item": THOUGHT | {"encrypted_content": "se"}},
    {"type": "response.reasoning_summary_text.delta", "delta": "Hm."},
    {"type": "response.output_item.done", "item": THOUGHT},
    *({"type": "response.output_text.delta", "delta": letter} for letter in SAID),
    *({"type": "response.output_item.done", "item": item} for item in ITEMS[1:]),
    {"type": "response.completed", "response": RESPONSE},
]

BLOCKS = [
    {"type": "thinking", "thinking": "Hm.", "signature": "sealed"},
    {"type": "text", "text": SAID},
    {"type": "tool_use", "id": "a", "name": "weather", "input": {"city": "Oslo"}},
    {"type": "redacted_thinking", "data": "hidden"},
    {"type": "tool_use", "id": "b", "name": "weather", "input": {"city": "Lyon"}},
]
COUNTS = {"input_tokens": 4, "cache_creation_input_tokens": 6, "cache_read_input_tokens": 20}
MESSAGE = {"content": BLOCKS, "stop_reason": "tool_use", "usage": COUNTS | {"output_tokens": 5}}
MESSAGE_EVENTS = [
    {"type": "message_start", "message": {"usage": COUNTS | {"output_tokens": 1}}},
    *block(
        0,
        {"type": "thinking", "thinking": "", "signature": ""},
        {"type": "thinking_delta", "thinking": "Hm."},
        {"type": "signature_delta", "signature": "sealed"},
    ),
    {"type": "ping"},
    *block(1, {"type": "text", "text": ""}, *({"type": "text_delta", "text": letter} for letter in SAID)),
    *block(2, BLOCKS[2] | {"input": {}}, *({"type": "input_json_delta", "partial_json": c} for c in OSLO)),
    *block(3, BLOCKS[3]),
    *block(4, BLOCKS[4] | {"input": {}}, {"type": "input_json_delta", "partial_json": LYON}),
    {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 5}},
]

STREAMS = [(ChatTurn, CHAT_EVENTS[:-1]), (ResponsesTurn, RESPONSE_EVENTS), (MessagesTurn, MESSAGE_EVENTS)]
REPLIES = {
    OpenAIModel: (CHAT_WHOLE, CHAT_EVENTS),
    OpenAIResponsesModel: (RESPONSE, RESPONSE_EVENTS),
    AnthropicModel: (MESSAGE, MESSAGE_EVENTS),
}


def read(kind, *chunks, **tags):
    turn = kind(ThinkTags(**tags))
    return [*(item for chunk in chunks for item in turn.feed(chunk)), *turn.end()]


def shown(items, reasoning=False):
    return "".join(item.text for item in items if isinstance(item, Delta) and item.reasoning == reasoning)


def streamed(events):
    return 200, lambda: [sse([event]) for event in events], {}


def next_turn(reply):
    return [*ASKED, reply.message(), *(Message("tool", "Rain", call_id=call.id) for call in reply.calls)]


@pytest.mark.parametrize("kind", REPLIES)
def test_a_stream_and_a_whole_body_give_the_same_reply(server, stream, kind):
    whole, events = REPLIES[kind]
    server.replies += [streamed(events), (200, whole, {})]
    model = kind("m", base_url=server.url)
    items = stream(model, ASKED, [WEATHER])
    reply = items[-1]
    assert (shown(items), shown(items, reasoning=True)) == (SAID, "Hm.")
    assert (reply.text, reply.calls, reply.usage) == (SAID, CALLS, Usage(30, 5, 20))
    assert model.complete(ASKED, [WEATHER]) == reply
    assert [body.get("stream") for *_, body in server.requests] == [True, None]


@pytest.mark.parametrize(("kind", "events"), STREAMS)
@settings(derandomize=True, deadline=None, max_examples=40)
@given(cuts=st.lists(st.integers(0, 4000), max_size=300), newline=st.sampled_from(["\n", "\r\n", "\r"]))
def test_it_does_not_matter_where_the_bytes_are_cut(kind, events, cuts, newline):
    body = b": keep-alive\n\n" + sse(events, newline).replace(b", ", f",{newline}data: ".encode(), 3)
    ends = [0, *sorted(cuts), len(body)]
    pieces = [body[start:end] for start, end in pairwise(ends) if body[start:end]]
    assert read(kind, *pieces) == read(kind, sse(events))


@pytest.mark.parametrize(("kind", "events"), STREAMS)
def test_a_stream_that_is_cut_anywhere_gives_no_reply(kind, events):
    body = sse(events).rstrip()
    for end in range(0, len(body), 7):
        with pytest.raises(ModelError):
            read(kind, body[:end])


def plain(value):
    """pydantic checks an Iterable only as it is read."""
    if isinstance(value, dict):
        return {name: plain(each) for name, each in value.items()}
    return value if isinstance(value, str | int | float | None) else list(map(plain, value))


@pytest.mark.parametrize(
    ("kind", "provider", "official"),
    [
        (OpenAIModel, providers.OPENAI, CompletionCreateParamsStreaming),
        (OpenAIResponsesModel, providers.OPENAI, ResponseCreateParamsStreaming),
        (AnthropicModel, providers.ANTHROPIC, MessageCreateParamsStreaming),
    ],
)
def test_requests_fit_the_official_types(server, kind, provider, official):
    whole = json.loads(json.dumps(REPLIES[kind][0]).replace("reasoning_content", "unsent"))  # Not OpenAI's.
    server.replies += [(200, whole, {})] * 2
    model = kind("m", base_url=server.url, provider=provider, max_tokens=99)
    list(model.stream(next_turn(model.complete(ASKED)), [WEATHER], output=Forecast.model_json_schema()))
    body, adapter = server.requests[1][2], TypeAdapter(official)
    assert plain(adapter.validate_python(body)) == body  # An unknown field would have been dropped.
    assert 99 in body.values() and '"additionalProperties": false' in json.dumps(body)


def second_request(server, kind, events=None, **settings):
    server.replies += [streamed(events or REPLIES[kind][1])] * 2
    model = kind("m", base_url=server.url, **settings)
    model.complete(next_turn(model.complete(ASKED, [WEATHER])), [WEATHER])
    return server.requests[1][2]


def test_anthropic_gets_its_blocks_back_in_order_and_the_results_in_one_turn(server):
    body = second_request(server, AnthropicModel)
    _, turn, results = body["messages"]
    assert turn["content"] == BLOCKS
    assert [result["tool_use_id"] for result in results["content"]] == ["a", "b"]
    assert body["system"] == [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]
    first = server.requests[0][2]
    assert first | {"messages": None} == body | {"messages": None}  # The cached prefix is unchanged.
    assert first["messages"] == body["messages"][:1]


def test_responses_gets_its_reasoning_and_phase_back_and_stores_nothing(server):
    body = second_request(server, OpenAIResponsesModel)
    thought, said, *rest = body["input"][2:]
    assert (thought, said["phase"], body["store"]) == (THOUGHT, "commentary", False)
    assert [item["call_id"] for item in rest] == ["a", "b", "a", "b"]


def test_deepseek_gets_its_reasoning_back_and_its_own_limit_field(server):
    body = second_request(server, OpenAIModel, provider=providers.DEEPSEEK, max_tokens=9)
    assert (body["messages"][2], body["max_tokens"]) == (CHAT_MESSAGE, 9)


def test_gemini_gets_its_signature_back(server):
    signature = {"google": {"thought_signature": "sealed"}}
    events = [
        fragment(OSLO, None, "", "weather", extra_content=signature),
        fragment(LYON, None, "", "weather"),
    ]
    body = second_request(server, OpenAIModel, [*events, chat("stop")], provider=providers.GEMINI)
    first, second = body["messages"][2]["tool_calls"]
    assert first["extra_content"] == signature and "extra_content" not in second
    assert first["id"] != second["id"]


@pytest.mark.parametrize("reader", REPLIES)
@pytest.mark.parametrize("writer", REPLIES)
def test_reasoning_goes_to_no_other_model(server, writer, reader):
    server.replies += [(200, REPLIES[writer][0], {}), (200, REPLIES[reader][0], {})]
    reply = writer("one", base_url=server.url).complete(ASKED)
    reader("another", base_url=server.url).complete(next_turn(reply))
    sent = json.dumps(server.requests[1][2])
    assert "Lyon" in sent and "Hm." not in sent and "sealed" not in sent


def test_anthropic_takes_a_history_that_it_would_not_have_written(server):
    call = ToolCall("weather", '{"city": "Os', "functions.weather:0")
    turn = [Message("assistant", " ", [call]), Message("tool", "Broken", call_id=call.id)]
    server.replies.append((200, MESSAGE, {}))
    AnthropicModel("m", base_url=server.url).complete(
        [*ASKED, *turn, *turn, Message("system", "Answer now.")]
    )
    _, (first,), (result,), (second,), (_, note) = (m["content"] for m in server.requests[0][2]["messages"])
    assert first["input"] == {} and first["id"].isidentifier()
    assert result["tool_use_id"] == first["id"] != second["id"]
    assert note["text"] == "Answer now."


@pytest.mark.parametrize(
    "fragments",
    [
        [(OSLO, 0, "a", "weather"), (LYON, 0, "b", "weather")],
        [(OSLO, 0, None, "weather"), (LYON[:4], 0, None, "weather"), (LYON[4:], 0)],
        [(OSLO, None, "a", "weather"), (LYON, None, "a", "weather")],
        [("", None, "a", "weather"), (LYON, None, "b", "weather"), (OSLO, None, "a")],
        [(OSLO[:4], 0, "a", "weather"), (OSLO[4:], 0, "x"), (LYON, 1, "b", "weather")],
        [("{}", 0, "a", "weather"), (OSLO, 0), ("{}", 1, "b", "weather"), (LYON, 1, "b", "weather")],
        [*((c, 0, "a", "weather") for c in [*OSLO, ""]), ({"city": "Lyon"}, 1, "b", "weather")],
    ],
    ids=["one index", "no ids", "one id", "no index", "changing id", "placeholder", "repeated name"],
)
def test_calls_are_assembled_however_a_server_cuts_them(fragments):
    (reply,) = read(ChatTurn, sse([*(fragment(*each) for each in fragments), chat("tool_calls")]))
    assert [call.arguments for call in reply.calls] == [call.arguments for call in CALLS]
    assert len({call.id for call in reply.calls}) == 2


CUT_ITEM = ITEMS[2] | {"arguments": OSLO[:9]}
CUT_RESPONSE = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (ChatTurn, sse([fragment('{"path":"a', 0, "a", "weather"), chat("length")])),
        (
            ResponsesTurn,
            sse([{"type": "response.incomplete", "response": CUT_RESPONSE | {"output": [CUT_ITEM]}}]),
        ),
        (MessagesTurn, json.dumps(MESSAGE | {"stop_reason": "max_tokens"}).encode()),
    ],
    ids=["chat", "responses", "messages"],
)
def test_a_call_that_the_token_limit_cut_has_no_usable_arguments(kind, body):
    reply = read(kind, body)[-1]
    assert reply.truncated and isinstance(reply.calls[-1].arguments, str)


@pytest.mark.parametrize("stop", ["refusal", "schema_enforcement_failed"])
def test_a_reply_that_was_broken_off_gives_no_calls(stop):
    with pytest.raises(ModelError, match=stop):
        read(MessagesTurn, json.dumps(MESSAGE | {"stop_reason": stop}).encode())


def test_text_before_a_call_is_not_the_answer(server):
    def weather(city: str) -> str:
        """Look it up."""
        return f"Rain in {city}"

    server.replies += [streamed(CHAT_EVENTS), streamed([chat("stop", content="Rain.")])]
    assert Agent(OpenAIModel("m", base_url=server.url), tools=[weather]).run("Weather?").answer == "Rain."
    assert "Rain in Lyon" in json.dumps(server.requests[1][2])


def test_a_character_may_come_in_halves():
    halves = [f"data: {json.dumps(chat('stop', content=half))}\n\n".encode() for half in "\ud83d\ude00"]
    assert read(ChatTurn, *halves)[-1].text == "\N{GRINNING FACE}"


@pytest.mark.parametrize(
    ("written", "answer", "thought"),
    [
        ("<think>hm</think>42", "42", "hm"),
        ("\n<think></think>\n\n42 </think>", "42 </think>", ""),
        ("<think>", "", ""),
        ("<think>never ends</thi", "", "never ends</thi"),
        ("<th", "<th", ""),
        (" 1 < 2 <", " 1 < 2 <", ""),
        ("Use <think> and </think>.", "Use <think> and </think>.", ""),
    ],
)
def test_think_tags_are_parted_however_the_pieces_fall(written, answer, thought):
    for size in range(1, len(written) + 1):
        pieces = [chat(content=written[start : start + size]) for start in range(0, len(written), size)]
        items = read(ChatTurn, sse([*pieces, chat("stop")]))
        assert (items[-1].text, shown(items), shown(items, reasoning=True)) == (answer, answer, thought)


def test_a_model_that_only_closes_its_reasoning_is_known_from_then_on(server, stream):
    closing = streamed([chat(content="hm</th"), chat("stop", content="ink>42")])
    server.replies += [closing, closing, streamed([chat("stop", content="43")]), closing]
    model = OpenAIModel("m", base_url=server.url)
    assert stream(model)[-1].text == "42"
    assert (shown(stream(model)), shown(stream.seen, reasoning=True)) == ("42", "hm")
    assert (shown(stream(model)), stream.seen[-1].text) == ("43", "43")
    assert stream(model, [Message("user", "Repeat: hm</think>42")])[-1].text == "hm</think>42"


def test_a_closed_schema_keeps_its_bounds_in_words():
    schema = closed(Forecast.model_json_schema())
    assert schema["required"] == ["places", "days"]
    assert schema["$defs"]["Place"]["additionalProperties"] is False
    assert "minimum" not in (days := schema["properties"]["days"]) and '"minimum": 1' in days["description"]


@pytest.mark.parametrize("shape", [dict[str, int], list[int]])
def test_a_schema_that_cannot_be_enforced_is_asked_for_in_words(server, shape):
    server.replies.append((200, MESSAGE, {}))
    model = AnthropicModel("m", base_url=server.url, options={"output_config": {"effort": "low"}})
    model.complete(ASKED, output=(schema := TypeAdapter(shape).json_schema()))
    body = server.requests[0][2]
    assert body["output_config"] == {"effort": "low"}
    assert json.dumps(schema) in body["system"][0]["text"]


def test_options_join_and_remove_fields(server):
    server.replies.append((200, RESPONSE, {}))
    model = OpenAIResponsesModel(
        "m", base_url=server.url, options={"text": {"verbosity": "low"}, "store": None}
    )
    model.complete(ASKED, output=Place.model_json_schema())
    body = server.requests[0][2]
    assert body["text"].keys() == {"format", "verbosity"} and "store" not in body
    assert "fitting this schema" in body["input"][0]["content"]  # This server may ignore the format.


@pytest.mark.parametrize("kind", REPLIES)
def test_an_agent_passes_reasoning_back_with_the_results(server, kind):
    def weather(city: str) -> str:
        """Look it up."""
        return f"Rain in {city}"

    server.replies += [streamed(REPLIES[kind][1])] * 2
    Agent([kind("m", base_url=server.url)], tools=[weather], max_steps=2).run("Weather?")
    sent = json.dumps(server.requests[1][2])
    assert "Hm." in sent and "Rain in Oslo" in sent and "author" not in sent


@pytest.mark.parametrize("size", [1, 2, 4, 1000])
@pytest.mark.parametrize("streamed", [True, False])
def test_a_byte_order_mark_loses_nothing(size, streamed):
    whole = json.dumps({"choices": [{"message": {"content": "ab"}, "finish_reason": "stop"}]}).encode()
    body = b"\xef\xbb\xbf" + (sse([chat(content="a"), chat("stop", content="b")]) if streamed else whole)
    turn = ChatTurn(ThinkTags())
    for at in range(0, len(body), size):
        list(turn.feed(body[at : at + size]))
    assert list(turn.end())[-1].text == "ab"
