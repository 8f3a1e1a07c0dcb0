"""Language models behind one small protocol."""

from typing import TYPE_CHECKING

from agentkit.runtime.lazy import lazy_exports

if TYPE_CHECKING:
    from agentkit.models.fallback import FallbackModel as FallbackModel
    from agentkit.models.hosted import AnthropicModel as AnthropicModel
    from agentkit.models.hosted import OpenAIModel as OpenAIModel
    from agentkit.models.hosted import OpenAIResponsesModel as OpenAIResponsesModel
    from agentkit.models.local import LocalModel as LocalModel
    from agentkit.models.protocol import Delta as Delta
    from agentkit.models.protocol import Message as Message
    from agentkit.models.protocol import Model as Model
    from agentkit.models.protocol import Reply as Reply
    from agentkit.models.protocol import ToolCall as ToolCall
    from agentkit.models.protocol import ToolSpec as ToolSpec
    from agentkit.models.protocol import Usage as Usage

_HOMES = {
    "LocalModel": "local",
    "FallbackModel": "fallback",
    **dict.fromkeys(["AnthropicModel", "OpenAIModel", "OpenAIResponsesModel"], "hosted"),
    **dict.fromkeys(["Delta", "Message", "Model", "Reply", "ToolCall", "ToolSpec", "Usage"], "protocol"),
}
__all__ = list(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
