"""Every error that agentkit raises on purpose.

AgentKitError
├── InputError          a file, question, argument or setting that cannot be used
├── StoreError          a knowledge base that cannot be opened, read or written
├── ModelError          a language model or encoder that failed
│   └── ContextError    a request that is longer than the model's window
├── MissingExtraError   an optional dependency that is not installed
├── OverloadError       a request of low priority that there is no room for
└── DeadlineError       time ran out; retrievals and runs catch it and return what they hold
"""


class AgentKitError(Exception):
    """The root of every error that agentkit raises on purpose."""


class InputError(AgentKitError, ValueError):
    """A file, question, argument or setting cannot be used."""


class StoreError(AgentKitError):
    """A knowledge base cannot be opened, read or written."""


class ModelError(AgentKitError):
    """A language model or an encoder failed."""


class ContextError(ModelError):
    """A request is longer than the model's window. `window` is that length in tokens, if it is known."""

    def __init__(self, message: str, window: int | None = None) -> None:
        super().__init__(message)
        self.window = window


class MissingExtraError(AgentKitError, ImportError):
    """An optional dependency is not installed."""

    def __init__(self, purpose: str, extra: str) -> None:
        super().__init__(
            f"{purpose} needs the '{extra}' extra. In a clone of agentkit, run: pip install \".[{extra}]\""
        )


class OverloadError(AgentKitError):
    """There is no room for a request of low priority."""


class DeadlineError(AgentKitError):
    """Time ran out."""
