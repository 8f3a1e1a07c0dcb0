"""The sentences that bear on a question, within a budget and with no model."""

from agentkit.knowledge.excerpts.basket import GAP
from agentkit.knowledge.excerpts.choosing import choose, excerpt
from agentkit.knowledge.excerpts.folding import fold
from agentkit.knowledge.excerpts.splitting import CODE, Section, asking, sentences

__all__ = ["CODE", "GAP", "Section", "asking", "choose", "excerpt", "fold", "sentences"]
