"""One system's side of `versus.py`, in a process of its own: contenders.py SYSTEM PHASE FOLDER DATA COUNT.

Both systems get the same encoder. LightRAG is handed each question's entity as its keyword, which it
would otherwise ask a language model for, and a tokenizer that only splits on spaces, which costs nothing.
"""

import asyncio
import json
import logging
import os
import sys
from functools import partial
from pathlib import Path
from time import perf_counter

import metaqa
import psutil

from agentkit.knowledge.search.encoder import DEFAULT, embed, onnx_encoder

ENCODER = onnx_encoder(DEFAULT)


class Agentkit:
    settings = ("default",)

    def __init__(self):
        import faiss  # noqa: F401 (imports are not timed, on either side)

        from agentkit import KnowledgeBase

        self.make = partial(KnowledgeBase, cache=0)

    def open(self, folder):
        self.kb = self.make(folder)

    def add(self, triples):
        self.kb.add(triples)

    def ask(self, question, setting):
        return self.kb.retrieve(question["question"]).render(max_tokens=1000)

    def close(self):
        self.kb.close()


class LightRag:
    settings = ("default", "top_k=5")

    def __init__(self):
        import lightrag
        import lightrag.utils

        logging.disable(logging.ERROR)
        self.library, self.run = lightrag, asyncio.new_event_loop().run_until_complete

    def open(self, folder):
        class Words:
            encode, decode = staticmethod(str.split), staticmethod(" ".join)

        async def encode(texts, **_):
            return embed(ENCODER, texts)

        async def no_model(*_, **__):
            raise AssertionError("No language model takes part in this benchmark.")

        self.rag = self.library.LightRAG(
            working_dir=str(folder),
            llm_model_func=no_model,
            embedding_func=self.library.utils.EmbeddingFunc(embedding_dim=384, func=encode),
            embedding_batch_num=512,
            tokenizer=self.library.utils.Tokenizer("words", Words()),
        )
        self.run(self.rag.initialize_storages())

    def add(self, triples):
        names = dict.fromkeys(name for triple in triples for name in triple[::2])
        entities = [{"entity_name": name, "entity_type": "entity", "description": name} for name in names]
        relationships = [
            {"src_id": s, "tgt_id": o, "keywords": r, "description": f"{s} {r} {o}"} for s, r, o in triples
        ]
        # It refuses a whole batch for a name that it normalises to nothing, or for a self-loop.
        clean = self.library.lightrag.normalize_entity_name
        graph = {
            "entities": [entity for entity in entities if clean(entity["entity_name"])],
            "relationships": [
                r for r in relationships if len({clean(r["src_id"]), clean(r["tgt_id"]), ""}) == 3
            ],
        }
        self.run(self.rag.ainsert_custom_kg(graph))

    def ask(self, question, setting):
        options = {"top_k": 5, "mode": "local"} if setting == "top_k=5" else {}
        wanted = self.library.QueryParam(
            ll_keywords=[question["topic"]], only_need_context=True, enable_rerank=False, **options
        )
        return self.run(self.rag.aquery(question["question"], wanted))

    def close(self):
        self.run(self.rag.finalize_storages())


def timed(function, *arguments):
    start = perf_counter()
    result = function(*arguments)
    return perf_counter() - start, result


def load(system, folder, data, _):
    triples, encode, spent = metaqa.triples(data), ENCODER.encode, []

    def counted(texts):
        seconds, vectors = timed(encode, texts)
        spent.append(seconds)
        return vectors

    ENCODER.encode = counted
    seconds = timed(system.open, folder)[0] + timed(system.add, triples)[0] + timed(system.close)[0]
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    return {"load_s": seconds - sum(spent), "embedding_s": sum(spent), "disk_mb": size / 1e6}


def serve(system, folder, data, count):
    asked = [question for hops in (1, 2, 3) for question in metaqa.questions(data, hops, "test", count)]
    first = metaqa.questions(data, 1, "dev", 1)[0]
    results = {"reopen_s": timed(system.open, folder)[0] + timed(system.ask, first, "default")[0]}
    for setting in system.settings:
        runs = [timed(system.ask, question, setting) for question in asked]
        results[setting] = [
            (seconds, len(text), all(answer in text for answer in question["answers"]))
            for question, (seconds, text) in zip(asked, runs, strict=True)
        ]
    del runs
    results["memory_mb"] = psutil.Process().memory_info().rss / 1e6
    results["add_s"] = []
    for film in ["Quillon Harbour", "The Ninth Lantern", "Marrow Creek", "Ostrava Nights", "A Salted Sky"]:
        seconds = timed(system.add, [(film, "directed_by", "Michael Mann")])[0]
        more, text = timed(system.ask, {"question": f"Who directed {film}?", "topic": film}, "default")
        assert f"{film} directed_by" in text
        results["add_s"].append(seconds + more)
    system.close()
    return results


if __name__ == "__main__":
    name, phase, folder, data, count = sys.argv[1:]
    ENCODER.encode(["Loading the encoder is not timed, on either side."])
    system = {"agentkit": Agentkit, "lightrag": LightRag}[name]()
    print(
        json.dumps({"load": load, "serve": serve}[phase](system, Path(folder), Path(data), int(count))),
        flush=True,
    )
    os._exit(0)  # LightRAG leaves tasks behind that complain at a normal exit.
