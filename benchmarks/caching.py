"""An encoder that keeps its vectors in a file, so that fitting and scoring embed each text once."""

import sqlite3
from pathlib import Path

import numpy as np

from agentkit.knowledge.search.encoder import embed


class Cached:
    """Gives the vectors of `inner`, as a passage or as a query."""

    def __init__(self, inner, folder):
        self.inner, self.name = inner, inner.name
        Path(folder).mkdir(parents=True, exist_ok=True)
        file = Path(folder, self.name.replace("/", "--") + ".sqlite")
        self._store = sqlite3.connect(file, timeout=600, isolation_level=None, check_same_thread=False)
        self._store.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"
            "CREATE TABLE IF NOT EXISTS vectors (text TEXT PRIMARY KEY, vector BLOB)"
        )

    def __getattr__(self, name):
        if name not in ("window", "count_tokens"):
            raise AttributeError(name)
        return getattr(self.inner, name)

    def encode_query(self, texts):
        return self.encode(texts, query=True)

    def encode(self, texts, query=False):
        keys = ["?" * query + " ".join(text.split()) for text in texts]
        found = {
            key: row[0]
            for key in keys
            for row in self._store.execute("SELECT vector FROM vectors WHERE text = ?", (key,))
        }
        if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in found}:
            fresh = dict(zip(new, map(bytes, embed(self.inner, list(new.values()), query)), strict=True))
            self._store.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", fresh.items())
            found |= fresh
        return np.array([np.frombuffer(found[key], np.float32) for key in keys])
