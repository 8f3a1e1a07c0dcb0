"""What every layer shares at run time: deadlines, caches, limits, timers and worker threads."""

from typing import TYPE_CHECKING

from agentkit.runtime.lazy import lazy_exports

if TYPE_CHECKING:
    from agentkit.runtime.guards import Breaker as Breaker
    from agentkit.runtime.guards import RateLimit as RateLimit
    from agentkit.runtime.lruk import LRUKCache as LRUKCache

_HOMES = {"Breaker": "guards", "LRUKCache": "lruk", "RateLimit": "guards"}
__all__ = list(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
