"""Files in and out. A reader gives triples, entities and documents, and knows nothing of the store."""

from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path

from agentkit.knowledge.formats.input import Input, suffix

Reader = Callable[[Input], Iterable[object]]

# By suffix, the module whose `read` takes the file. It is imported when it is first needed.
_READERS = {
    **dict.fromkeys((".docx", ".htm", ".html", ".markdown", ".md", ".pdf", ".rst"), "documents"),
    **dict.fromkeys((".jsonld", ".nt", ".ttl"), "rdf"),
    ".graphml": "graphml",
    **dict.fromkeys((".csv", ".psv", ".tsv", ".txt", ".xlsm", ".xlsx"), "tables.reading"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson", ".parquet"), "tables.reading"),
}
# The same for graphs made in Python, by the package and name of their class.
_GRAPHS = {("networkx", "Graph"): "networkx_graph", ("dgl", "DGLGraph"): "dgl_graph"}


def reader_for(path: Path) -> Reader | None:
    """Give the reader for a file, or None if its kind is not known."""
    module = _READERS.get(suffix(path))
    return import_module(f"{__name__}.{module}").read if module else None


def suffixes() -> str:
    """List the kinds of file that can be read."""
    return ", ".join(sorted(_READERS))


def read_object(data: object, given: Input) -> Iterable[object]:
    """Give the items of something made in Python."""
    for kind in type(data).__mro__:
        if module := _GRAPHS.get((kind.__module__.partition(".")[0], kind.__name__)):
            items: Iterable[object] = import_module(f"{__name__}.{module}").read(data, given)
            return items
    if not isinstance(data, Iterable) or isinstance(data, bytes | dict):
        raise given.error(
            f"expected a path or a list of triples, entities and documents, not {type(data).__name__}."
        )
    return data
