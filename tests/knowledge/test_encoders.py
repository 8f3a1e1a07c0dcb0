import json
import shutil
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from agentkit import AgentKitError, Document, KnowledgeBase
from agentkit.knowledge import FunctionEncoder, OnnxEncoder, OpenAIEncoder, SentenceEncoder
from agentkit.knowledge.search import encoder as module
from agentkit.knowledge.search.encoder import DEFAULT, embed, onnx_encoder
from agentkit.knowledge.store.database import FILE, get_meta, set_meta

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
E5 = "intfloat/e5-small-v2"
DOCUMENTS = [
    Document("parking", "Cars go underground."),
    Document("refunds", "Refunds take five working days."),
]
MONEY = "When will I get my money back?"  # Shares no word with them.
TEXTS = [f"text {'word ' * (n * 7 % 40)}" for n in range(40)]

real = onnx_encoder(DEFAULT)


def first(kb, question=MONEY):
    evidence = kb.retrieve(question)
    assert evidence.tier == "full"
    return evidence.passages[0].document


def stamp(folder, new=None):
    with closing(sqlite3.connect(folder / FILE)) as connection, connection:
        return set_meta(connection, "encoder", new) if new else get_meta(connection, "encoder")


@pytest.fixture(autouse=True)
def no_real_account(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)


@pytest.fixture
def server():
    """An embeddings endpoint over the default encoder. It answers out of order; `spoil` edits its rows."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            http.requests.append((self.headers["Authorization"], body["input"]))
            rows = [{"index": n, "embedding": v} for n, v in enumerate(real.encode(body["input"]).tolist())]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"data": http.spoil(rows[::-1])}).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        http.requests, http.spoil, http.url = [], list, f"http://127.0.0.1:{http.server_port}/v1"
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield http
        http.shutdown()


def test_a_function_is_an_encoder_and_gets_its_prefixes():
    seen = []
    encoder = FunctionEncoder(
        lambda t: seen.extend(t) or real.encode(t), query_prefix="q: ", passage_prefix="p: "
    )
    for choice in (real.encode, encoder):
        with KnowledgeBase(encoder=choice) as kb:
            kb.add(DOCUMENTS)
            assert first(kb) == "refunds"
    assert [text[:3] for text in seen if "Refunds" in text or text.endswith(MONEY)] == ["p: ", "q: "]


def test_prefixes_are_stored_and_others_refused(tmp_path):
    with KnowledgeBase(tmp_path, OnnxEncoder(query_prefix="q: ", passage_prefix="p: ")) as kb:
        kb.add(DOCUMENTS)
    for choice in (..., DEFAULT):
        with KnowledgeBase(tmp_path, choice) as kb:
            assert kb._server._retriever.encoder.prefixes == ("q: ", "p: ")
    with pytest.raises(AgentKitError, match="passage prefix 'p: ', not ''"):
        KnowledgeBase(tmp_path, OnnxEncoder())


def test_the_first_releases_stamp_still_opens(tmp_path):
    with KnowledgeBase(tmp_path) as kb:
        kb.add(DOCUMENTS)
    stamp(tmp_path, {"name": DEFAULT, "onnx": True, "probe": stamp(tmp_path)["probe"]})
    with KnowledgeBase(tmp_path) as kb:
        assert first(kb) == "refunds"


def test_bulk_encoding_uses_every_core(monkeypatch):
    encoder, together = OnnxEncoder(), threading.Barrier(3, timeout=30)
    monkeypatch.setattr(module, "cores", lambda: 3)
    monkeypatch.setattr(encoder, "_vector", lambda text: (together.wait(), [len(text)])[1])
    assert encoder.encode(TEXTS[:39])[:, 0].tolist() == list(map(len, TEXTS[:39]))


def test_a_huge_text_is_counted_whole_and_encoded_by_its_start():
    assert real.count_tokens("word " * 1000) == 1002
    assert np.array_equal(*real.encode(["word " * 2_000_000, "word " * real.window]))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda texts: [[np.nan, 1.0]] * len(texts), "NaN"),
        (lambda texts: [[1e30, 1.0]] * len(texts), "huge"),
        (lambda texts: [[]] * len(texts), "shape"),
        (lambda texts: [[1.0, 2.0]], r"For 2 .* \(1, 2\)"),
        (lambda texts: None, "shape"),
        (lambda texts: [[1.0] * (n + 1) for n in range(len(texts))], "one length"),
        (lambda texts: np.ones((len(texts), 8 * len(texts))), "16 dimensions, and 8 before"),
    ],
)
def test_bad_vectors_fail_the_write(function, message):
    with KnowledgeBase(encoder=function) as kb:
        with pytest.raises(AgentKitError, match=message):
            kb.add([("Ada", "knows", "Bao")])
        assert kb.facts() == []


@pytest.mark.parametrize(
    "choice", ["", "openai:", "openai:small", "http://localhost:1/v1", "x" * 5000, 7, b"x"]
)
def test_a_bad_choice_makes_no_knowledge_base(choice, tmp_path):
    with pytest.raises(AgentKitError, match=r"encoder must|needs a key"):
        KnowledgeBase(tmp_path / "kb", choice)
    assert not (tmp_path / "kb").exists()


@pytest.mark.parametrize("texts", ["one string", [None], [float("nan")]])
def test_an_encoder_takes_only_a_list_of_strings(texts):
    with pytest.raises(AgentKitError, match="list of strings"):
        real.encode(texts)


def test_an_endpoint_keeps_the_order_and_the_environments_key_to_itself(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    assert np.array_equal(OpenAIEncoder("m", base_url=server.url).encode(TEXTS), real.encode(TEXTS))
    assert [key for key, _ in server.requests] == [None, None]


@pytest.mark.parametrize("spoil", [lambda rows: rows[1:], lambda rows: None, lambda rows: [rows[0]] * 2])
def test_a_short_answer_from_an_endpoint_is_an_error(server, spoil):
    server.spoil = spoil
    with pytest.raises(AgentKitError, match="one embedding for each text"):
        OpenAIEncoder("m", base_url=server.url).encode(["a", "b"])


def test_a_stored_endpoint_is_called_only_when_the_user_points_at_it(server, tmp_path, monkeypatch):
    with KnowledgeBase(tmp_path, OpenAIEncoder("m", base_url=server.url, api_key="sesame")) as kb:
        kb.add(DOCUMENTS)
    assert not {"sesame", "127.0.0.1"} & set(json.dumps(stamp(tmp_path)).replace("/", '"').split('"'))
    server.requests.clear()
    for url in ("", server.url + "/other"):
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        with pytest.raises(AgentKitError, match="set OPENAI_BASE_URL"):
            KnowledgeBase(tmp_path)
    assert server.requests == []
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    with KnowledgeBase(tmp_path) as kb:
        assert first(kb) == "refunds"
    server.spoil = lambda rows: [row | {"embedding": row["embedding"][::-1]} for row in rows]
    with pytest.raises(AgentKitError, match="other vectors"):  # The server now has another model.
        KnowledgeBase(tmp_path, "openai:m")


@pytest.mark.slow
def test_a_multilingual_model_works_by_name_with_no_torch_here(tmp_path):
    with KnowledgeBase(tmp_path, MULTILINGUAL) as kb:
        kb.add(DOCUMENTS)
    with KnowledgeBase(tmp_path) as kb:
        assert (first(kb, "退款要多久？"), first(kb, "Wo kann ich parken?")) == (
            "refunds",
            "parking",
        )
    script = (
        f"import agentkit as a, sys; a.KnowledgeBase({str(tmp_path)!r}); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
def test_prefixes_come_from_the_models_card_unless_given():
    named, bare = SentenceEncoder(E5), SentenceEncoder(E5, query_prefix="")
    assert (named.prefixes, bare.prefixes, named.window) == (("query: ", "passage: "), ("", ""), 512)
    assert np.allclose(embed(named, [MONEY], query=True), embed(bare, [f"query: {MONEY}"]), atol=1e-6)
    assert np.allclose(embed(named, TEXTS)[3], embed(bare, [f"passage: {TEXTS[3]}"])[0], atol=1e-6)
    assert named.count_tokens("word " * 1000) == 1004


@pytest.mark.slow
def test_a_models_own_code_is_never_run(tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Module: ...")
    (tmp_path / "modules.json").write_text('[{"idx": 0, "name": "0", "path": "", "type": "own.Module"}]')
    with pytest.raises(AgentKitError, match="could not be loaded"), KnowledgeBase(encoder=tmp_path) as kb:
        kb.add(DOCUMENTS)
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_llama_cpp_serves_as_the_encoder(tmp_path):
    if not (program := shutil.which("llama-server")):
        pytest.skip("llama-server is not on the PATH")
    write_gguf(tmp_path / "e5.gguf")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --embeddings --pooling mean -t 1 --api-key sesame".split()
    command = [program, "-m", tmp_path / "e5.gguf", *options]
    with (tmp_path / "log").open("wb") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            give_up = time.monotonic() + 60
            while not is_healthy(port):
                assert process.poll() is None and time.monotonic() < give_up, (tmp_path / "log").read_text()
                time.sleep(0.1)
            prefixes = {"query_prefix": "query: ", "passage_prefix": "passage: "}
            served = OpenAIEncoder("e5", base_url=f"http://127.0.0.1:{port}/v1", api_key="sesame", **prefixes)
            assert (embed(served, TEXTS) * embed(SentenceEncoder(E5), TEXTS)).sum(axis=1).min() > 0.9999
            with KnowledgeBase(encoder=served) as kb:
                kb.add(DOCUMENTS)
                assert first(kb) == "refunds"
        finally:
            process.kill()


def is_healthy(port):
    try:
        return httpx2.get(f"http://127.0.0.1:{port}/health").is_success
    except httpx2.TransportError:
        return False


def write_gguf(path):
    import gguf
    from safetensors.numpy import load_file

    config = json.loads(Path(hf_hub_download(E5, "config.json")).read_bytes())
    writer = gguf.GGUFWriter(path, "bert")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_tokenizer_model("bert")
    pieces = Path(hf_hub_download(E5, "vocab.txt")).read_text(encoding="utf-8").rstrip("\n").split("\n")
    # llama.cpp marks the start of a word, where WordPiece marks its continuation.
    writer.add_token_list(
        [p if p[0] + p[-1] == "[]" else p[2:] if p[:2] == "##" else f"▁{p}" for p in pieces]
    )
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    for name, weights in load_file(hf_hub_download(E5, "model.safetensors")).items():
        if not name.startswith(("pooler", "embeddings.position_ids")):
            writer.add_tensor(names.get_name(name, try_suffixes=[".weight", ".bias"]), weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def test_the_reader_works_with_an_encoder_that_crowds_its_cosines(answers):
    def crowded(texts):
        return np.pad(embed(real, texts), ((0, 0), (0, 1)), constant_values=2)  # All cosines are above 0.75.

    with KnowledgeBase(encoder=crowded) as kb:
        kb.add([("Heat", "directed_by", "Michael Mann"), ("Heat", "release_year", 1995)])
        assert answers(kb, "Who directed Heat?") == ["Michael Mann"]
        assert answers(kb, "Who directed Casablanca?") == []
