"""What the process has been doing: timers and counters, Prometheus metrics and OpenTelemetry spans."""

from typing import TYPE_CHECKING

from agentkit.errors import MissingExtraError
from agentkit.runtime import tracing
from agentkit.runtime.meters import Stage, Stages, counts, reset, stages

if TYPE_CHECKING:
    from opentelemetry.trace import TracerProvider
    from prometheus_client import CollectorRegistry

__all__ = ["Stage", "Stages", "counts", "export_metrics", "reset", "stages", "start_tracing", "stop_tracing"]


def export_metrics(registry: "CollectorRegistry | None" = None) -> None:
    """Add the timers and counters to a Prometheus registry, by default the global one."""
    try:
        from agentkit.telemetry.prometheus import register
    except ModuleNotFoundError as error:
        raise MissingExtraError("Exporting metrics", "telemetry") from error
    register(registry)


def start_tracing(provider: "TracerProvider | None" = None, *, content: bool = False) -> None:
    """Make spans for runs, model requests, tool calls and retrievals.

    Args:
        provider: Samples the spans and sends them on. By default the global one.
        content: Whether spans also hold questions, messages, arguments, results and the text of errors.
    """
    try:
        from agentkit.telemetry.spans import Spans
    except ModuleNotFoundError as error:
        raise MissingExtraError("Tracing", "telemetry") from error
    tracing.tracer = Spans(provider, content)


def stop_tracing() -> None:
    """Make no more spans."""
    tracing.tracer = None
