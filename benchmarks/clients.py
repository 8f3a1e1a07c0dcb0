"""Client CPU time for a streamed reply of 500 tokens, beside the official clients.

The server is another process, on loopback, and sends each token as its own HTTP chunk. In a burst they are
all there at once. Paced, they come one by one as from a real model, so the client wakes for each. Every
client gives the text in pieces, which are checked. Clients take turns, and the median is reported.
"""

import argparse
import asyncio
import json
import multiprocessing
import statistics
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anthropic
import openai

from agentkit.models import AnthropicModel, Delta, Message, OpenAIModel, OpenAIResponsesModel

ASKED = [{"role": "user", "content": "Count."}]


def chat_events(words):
    common = {"id": "chatcmpl-" + "x" * 29, "object": "chat.completion.chunk", "created": 1, "model": "m"}
    for delta, stop in [*(({"content": word}, None) for word in words), ({}, "stop")]:
        yield common | {"choices": [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": stop}]}
    yield common | {
        "choices": [],
        "usage": {"prompt_tokens": 9, "completion_tokens": 500, "total_tokens": 509},
    }


def responses_events(words):
    place = {"item_id": "msg_" + "x" * 48, "output_index": 0, "content_index": 0, "logprobs": []}
    for number, word in enumerate(words):
        yield {"type": "response.output_text.delta", "delta": word, "sequence_number": number} | place
    content = [{"type": "output_text", "text": "".join(words), "annotations": []}]
    item = {"type": "message", "id": place["item_id"], "role": "assistant", "content": content}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    yield {"type": "response.completed", "response": {"id": "r", "status": "completed", "output": [item]}}


def messages_events(words):
    yield {"type": "message_start", "message": {"id": "m", "content": [], "usage": {"input_tokens": 9}}}
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    for word in words:
        yield {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": word}}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 500}}
    yield {"type": "message_stop"}


def serve(words, pause, ports):
    def chunk(text):
        return b"%x\r\n%s\r\n" % (len(text), text.encode())

    def chunks(events):
        named = ((f"event: {e['type']}\n" if "type" in e else "", json.dumps(e)) for e in events)
        return [chunk(f"{name}data: {data}\n\n") for name, data in named]

    streams = {
        "completions": [*chunks(chat_events(words)), chunk("data: [DONE]\n\n"), chunk("")],
        "responses": [*chunks(responses_events(words)), chunk("")],
        "messages": [*chunks(messages_events(words)), chunk("")],
    }

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response_only(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            stream = streams[self.path.rpartition("/")[2]]
            for piece in stream if pause else [b"".join(stream)]:
                time.sleep(pause)
                self.wfile.write(piece)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.handle_error = lambda *_: None  # Clients may hang up once they have the last event.
    ports.put(server.server_port)
    server.serve_forever()


def contenders(url):
    """For each API and client: how to open a stream, the same from async code, and an item's text."""
    settings, asked = {"base_url": f"{url}/v1", "api_key": "key"}, [Message("user", "Count.")]
    sync, aio = openai.OpenAI(**settings), openai.AsyncOpenAI(**settings)
    claude, aclaude = (
        kind(base_url=url, api_key="key") for kind in (anthropic.Anthropic, anthropic.AsyncAnthropic)
    )

    def ours(model):
        async def opened():
            return model.astream(asked)

        return lambda: model.stream(asked), opened, lambda item: item.text if isinstance(item, Delta) else ""

    def theirs(api, aapi, text, **request):
        request |= {"model": "m", "stream": True}
        return lambda: api.create(**request), lambda: aapi.create(**request), text

    yield (
        "Chat Completions",
        ours(OpenAIModel("m", **settings)),
        theirs(
            sync.chat.completions,
            aio.chat.completions,
            lambda chunk: (chunk.choices and chunk.choices[0].delta.content) or "",
            messages=ASKED,
        ),
    )
    yield (
        "Responses",
        ours(OpenAIResponsesModel("m", **settings)),
        theirs(
            sync.responses,
            aio.responses,
            lambda event: event.delta if event.type == "response.output_text.delta" else "",
            input=ASKED,
        ),
    )
    yield (
        "Messages",
        ours(AnthropicModel("m", **settings)),
        theirs(
            claude.messages,
            aclaude.messages,
            lambda event: event.delta.text if event.type == "content_block_delta" else "",
            messages=ASKED,
            max_tokens=500,
        ),
    )


def milliseconds(contender, runner, expected):
    """Time one reply, through the event loop if there is one."""
    stream, astream, text = contender

    async def read():
        return [text(item) async for item in await astream()]

    start = time.process_time()
    pieces = runner.run(read()) if runner else [text(item) for item in stream()]
    spent = time.process_time() - start
    assert "".join(pieces) == expected
    return spent * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--pause", type=float, default=0.001, help="seconds between paced tokens")
    options = parser.parse_args()
    words = [f" w{number}" for number in range(options.tokens)]
    print(f"openai {openai.__version__}, anthropic {anthropic.__version__}, {options.tokens} tokens\n")
    print("| Tokens come | API | Code | agentkit, ms | Official, ms | Ratio |\n" + "| --- " * 6 + "|")
    for pace, pause in [("in a burst", 0), ("paced", options.pause)]:
        ports = multiprocessing.Queue()
        server = multiprocessing.Process(target=serve, args=(words, pause, ports), daemon=True)
        server.start()
        with asyncio.Runner() as runner:
            for api, *pair in contenders(f"http://127.0.0.1:{ports.get()}"):
                for code, loop in [("sync", None), ("async", runner)]:
                    rounds = [
                        [milliseconds(each, loop, "".join(words)) for each in pair]
                        for _ in range(options.rounds + 1)
                    ]
                    ours, theirs = map(
                        statistics.median, zip(*rounds[1:], strict=True)
                    )  # The first warms up.
                    print(f"| {pace} | {api} | {code} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} |")
        server.kill()


if __name__ == "__main__":
    main()
