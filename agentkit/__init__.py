"""Agents that answer from your own knowledge, on time and with evidence."""

from typing import TYPE_CHECKING

from agentkit.runtime.lazy import lazy_exports

if TYPE_CHECKING:
    from agentkit.agent import Agent as Agent
    from agentkit.agent import Delta as Delta
    from agentkit.agent import Result as Result
    from agentkit.agent import Step as Step
    from agentkit.conversation import Conversation as Conversation
    from agentkit.errors import AgentKitError as AgentKitError
    from agentkit.knowledge.base import KnowledgeBase as KnowledgeBase
    from agentkit.knowledge.evidence import Evidence as Evidence
    from agentkit.knowledge.query import Query as Query
    from agentkit.knowledge.records import Answer as Answer
    from agentkit.knowledge.records import Document as Document
    from agentkit.knowledge.records import Entity as Entity
    from agentkit.knowledge.records import Fact as Fact
    from agentkit.knowledge.records import Literal as Literal
    from agentkit.knowledge.records import Passage as Passage
    from agentkit.knowledge.records import Relation as Relation
    from agentkit.models.budget import Budget as Budget
    from agentkit.models.budget import Price as Price
    from agentkit.models.text_model import TextCalls as TextCalls
    from agentkit.paused import Paused as Paused
    from agentkit.tools import RunContext as RunContext
    from agentkit.tools import tool as tool

_HOMES = {
    "Agent": "agent",
    "AgentKitError": "errors",
    "Answer": "knowledge.records",
    "Budget": "models.budget",
    "Conversation": "conversation",
    "Delta": "agent",
    "Document": "knowledge.records",
    "Entity": "knowledge.records",
    "Evidence": "knowledge.evidence",
    "Fact": "knowledge.records",
    "KnowledgeBase": "knowledge.base",
    "Literal": "knowledge.records",
    "Passage": "knowledge.records",
    "Paused": "paused",
    "Price": "models.budget",
    "Query": "knowledge.query",
    "Relation": "knowledge.records",
    "Result": "agent",
    "RunContext": "tools",
    "Step": "agent",
    "TextCalls": "models.text_model",
    "tool": "tools",
}
__all__ = list(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
