"""What a view of large knowledge needs before its first question, and takes too long to do within one."""

from agentkit.knowledge.reading.scene import Scene
from agentkit.knowledge.retrieval.passages import corpus_of

_RELATIONS, _PASSAGES = 32, 5000  # Up to these, preparing takes a few milliseconds, and is done on the way.


def is_ready(scene: Scene) -> bool:
    """Say whether a question can begin without waiting."""
    if not scene.prepared:
        base = scene.segments[0]
        indexes = (own.index for own in (base.name_vectors, base.passage_vectors))
        scene.prepared = (
            len(scene.graph.counts) <= _RELATIONS
            and len(base.words.terms) <= _PASSAGES
            and all(index.is_loaded for index in indexes)
        )
    return scene.prepared


def prepare(scene: Scene) -> None:
    """Profile the graph, find the visible passages and load the vector indexes."""
    _ = scene.lexicon, corpus_of(scene)
    for segment in scene.segments:
        segment.name_vectors.index.load()
        segment.passage_vectors.index.load()
    scene.prepared = True
