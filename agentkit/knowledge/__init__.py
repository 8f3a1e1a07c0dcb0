"""Knowledge: storing it, indexing it and retrieving evidence from it."""

from typing import TYPE_CHECKING

from agentkit.runtime.lazy import lazy_exports

if TYPE_CHECKING:
    from agentkit.knowledge.base import KnowledgeBase as KnowledgeBase
    from agentkit.knowledge.search.encoder import Encoder as Encoder
    from agentkit.knowledge.search.encoder import OnnxEncoder as OnnxEncoder
    from agentkit.knowledge.search.encoders import FunctionEncoder as FunctionEncoder
    from agentkit.knowledge.search.encoders import OpenAIEncoder as OpenAIEncoder
    from agentkit.knowledge.search.encoders import SentenceEncoder as SentenceEncoder
    from agentkit.knowledge.search.vectors import VectorIndex as VectorIndex

_HOMES = {
    "Encoder": "search.encoder",
    "FunctionEncoder": "search.encoders",
    "KnowledgeBase": "base",
    "OnnxEncoder": "search.encoder",
    "OpenAIEncoder": "search.encoders",
    "SentenceEncoder": "search.encoders",
    "VectorIndex": "search.vectors",
}
__all__ = list(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
