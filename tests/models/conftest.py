"""Servers for the model adapters: a real llama.cpp, and one that misbehaves on request."""

import asyncio
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import numpy as np
import pytest

from agentkit.models import Message

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HELLO = (Message("user", "Hello"),)


@pytest.fixture(autouse=True)
def no_real_account(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "GEMINI_", "DEEPSEEK_", "OLLAMA_")):
            monkeypatch.delenv(name)


@pytest.fixture
def server():
    """Records `requests` and `connections`, and answers each request with the next of `replies`.

    A reply is (status, body, headers). A body is JSON, or a function that gives the chunks to send, among
    which a number is a pause in seconds and None a dropped connection.
    """

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            http.requests.append((self.path, self.headers, body))
            http.connections.add(self.connection)
            status, reply, headers = http.replies.pop(0)
            self.send_response_only(status)
            for header in {"Transfer-Encoding": "chunked", **headers}.items():
                self.send_header(*header)
            self.end_headers()
            for chunk in reply() if callable(reply) else [json.dumps(reply).encode()]:
                if chunk is None:
                    raise ConnectionAbortedError
                if isinstance(chunk, bytes):
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
                else:
                    over.wait(chunk)
            self.wfile.write(b"0\r\n\r\n")

    over = threading.Event()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        http.socket.listen(128)
        http.requests, http.replies, http.connections = [], [], set()
        http.url = f"http://127.0.0.1:{http.server_port}/v1"
        http.handle_error = lambda *_: None  # Clients hang up on purpose here.
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield http
        over.set()
        http.shutdown()


@pytest.fixture
def dead_url():
    """A base URL whose port is held, so that nothing listens there."""
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unheard.getsockname()[1]}/v1"


@pytest.fixture(params=["sync", "async"])
def stream(request):
    """Gives all that a model streams. It is also left in `seen`, for when the stream fails."""

    def run(model, messages=HELLO, tools=(), **settings):
        async def read():
            async for item in model.astream(messages, tools, **settings):
                run.seen.append(item)

        run.seen = []
        if request.param == "async":
            asyncio.run(read())
        else:
            run.seen.extend(model.stream(messages, tools, **settings))
        return run.seen

    return run


@pytest.fixture(scope="session")
def llama_server(tmp_path_factory):
    """The base URL of llama.cpp serving SmolLM2-135M with the key "sesame"."""
    if not (program := shutil.which("llama-server")):
        pytest.skip("llama-server is not on the PATH")
    folder = tmp_path_factory.mktemp("llama")
    write_gguf(folder / "small.gguf")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --jinja -c 2048 -np 1 -t 1 --temp 0 -n 96 --api-key sesame"
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(
            [program, "-m", folder / "small.gguf", *options.split()], stdout=log, stderr=log
        ) as process,
    ):
        try:
            give_up = time.monotonic() + 60
            while not is_healthy(port):
                assert process.poll() is None and time.monotonic() < give_up, (folder / "log").read_text()
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def is_healthy(port):
    try:
        return httpx2.get(f"http://127.0.0.1:{port}/health").is_success
    except httpx2.TransportError:
        return False


def write_gguf(path):
    import gguf
    from huggingface_hub import hf_hub_download

    config, tokenizer = (
        json.loads(Path(hf_hub_download(SMALL, f"{name}.json")).read_bytes())
        for name in ["config", "tokenizer"]
    )
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    controls = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in controls else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(Path(__file__).with_name("tool_template.jinja").read_text(encoding="utf-8"))

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, weights in read_bfloat16(hf_hub_download(SMALL, "model.safetensors")):
        if count := heads.get(name.split(".")[-2]):  # llama.cpp interleaves the two rotary halves.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        stored = weights.astype(np.float16) if weights.ndim == 2 else weights
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def read_bfloat16(path):
    """Read safetensors with no torch, which must stay out of a process that holds FAISS."""
    import safetensors

    for name, tensor in safetensors.deserialize(Path(path).read_bytes()):
        widened = np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16
        yield name, widened.view(np.float32).reshape(tensor["shape"])
