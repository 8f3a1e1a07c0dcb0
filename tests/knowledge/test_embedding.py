import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from agentkit import AgentKitError, Document, KnowledgeBase
from agentkit.knowledge.search.encoder import DEFAULT, embed, onnx_encoder

REFUNDS = Document("refunds", "Refunds take five working days.")
MONEY = "When will I get my money back?"  # Shares no word with it.


class Wrapped:
    """The real encoder under another name, cut to some dimensions, and watched."""

    def __init__(self, dimensions=384):
        self.name, self.dimensions, self.seen, self.hook = (
            f"first-{dimensions}",
            dimensions,
            [],
            lambda texts: None,
        )

    def encode(self, texts):
        self.seen += texts
        self.hook(texts)
        return onnx_encoder(DEFAULT).encode(texts)[:, : self.dimensions]


def test_a_vector_does_not_depend_on_its_batch():
    encoder, texts = onnx_encoder(DEFAULT), [f"text {'word ' * n}" for n in range(40)]
    assert np.array_equal(embed(encoder, texts)[3], embed(encoder, texts[3:4])[0])


def test_only_new_text_is_embedded_when_a_file_is_added_again(tmp_path):
    encoder, file = Wrapped(), tmp_path / "facts.tsv"
    with KnowledgeBase(encoder=encoder) as kb:
        file.write_text("Ada\tknows\tBao\n")
        kb.add(file)
        encoder.seen.clear()
        kb.add(file)
        file.write_text("Ada\tknows\tBao\nAda\tknows\tCleo\n")
        kb.add(file)
    assert encoder.seen == ["Cleo"]


def test_another_encoder_is_refused_by_name(tmp_path):
    with KnowledgeBase(tmp_path, encoder=Wrapped(128)) as kb:
        kb.add([REFUNDS])
    for encoder in (Wrapped(256), DEFAULT, ...):
        with pytest.raises(AgentKitError, match="first-128"):
            KnowledgeBase(tmp_path, encoder=encoder)


def test_the_same_model_from_a_folder_is_accepted(tmp_path):
    (tmp_path / "model/onnx").mkdir(parents=True)
    for file in ("onnx/model_quantized.onnx", "tokenizer.json"):
        shutil.copy(hf_hub_download(DEFAULT, file), tmp_path / "model" / file)
    with KnowledgeBase(tmp_path / "kb") as kb:
        kb.add([REFUNDS])
    with KnowledgeBase(tmp_path / "kb", encoder=str(tmp_path / "model")) as kb:
        assert kb.retrieve(MONEY).passages[0].document == "refunds"


def test_reindex_swaps_the_encoder_while_queries_go_on(tmp_path):
    new, started, resume = Wrapped(128), threading.Event(), threading.Event()
    new.hook = lambda texts: (started.set(), resume.wait(30))
    with KnowledgeBase(tmp_path) as kb, ThreadPoolExecutor() as threads:
        kb.add([REFUNDS])
        swapping = threads.submit(kb.reindex, new)
        assert started.wait(30)
        assert kb.retrieve(MONEY).passages[0].document == "refunds"
        assert MONEY not in new.seen
        resume.set()
        swapping.result()
        assert kb.retrieve(MONEY).passages[0].document == "refunds"
        assert MONEY in new.seen


def test_what_was_added_with_embedding_off_is_embedded_by_the_next_write(tmp_path):
    with KnowledgeBase(tmp_path, encoder=None) as kb:
        kb.add([REFUNDS])
    with KnowledgeBase(tmp_path) as kb:
        assert kb.retrieve(MONEY).tier == "subgraph"  # It stays off unless an encoder is named.
    with KnowledgeBase(tmp_path, encoder=DEFAULT) as kb:
        kb.add([("a", "b", "c")])
        assert kb.retrieve(MONEY).passages[0].document == "refunds"


def test_a_failing_encoder_fails_a_write_and_only_degrades_a_read():
    encoder = Wrapped()
    with KnowledgeBase(encoder=encoder) as kb:
        kb.add([REFUNDS])
        encoder.hook = lambda texts: 1 / 0
        with pytest.raises(AgentKitError, match="first-384 failed"):
            kb.add([("a", "b", "c")])
        evidence = kb.retrieve("refunds")
        assert (kb.facts(), evidence.tier, len(evidence.passages)) == ([], "subgraph", 1)


def test_a_hung_encoder_cannot_hold_a_retrieval_past_its_deadline(answers):
    encoder, release = Wrapped(), threading.Event()
    with KnowledgeBase(encoder=encoder) as kb:
        kb.add([("Heat", "directed_by", "Michael Mann"), REFUNDS])
        encoder.hook = lambda texts: release.wait(60)
        evidence = kb.retrieve("Who directed Heat?", deadline=0.5)
        assert (evidence.tier, evidence.answers[0].text) == ("subgraph", "Michael Mann")
        release.set()
        assert kb.retrieve("Who directed Heat?", deadline=30).tier == "full"


def test_offline_the_error_says_how_to_give_a_folder(tmp_path):
    script = "import agentkit; agentkit.KnowledgeBase().add([('a', 'b', 'c')])"
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert "give encoder= a folder that holds onnx/model_quantized.onnx" in done.stderr
