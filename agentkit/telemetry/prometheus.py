"""The meters as Prometheus metrics. They are read when scraped, so requests pay nothing more."""

from collections.abc import Iterator
from contextlib import suppress

from prometheus_client import REGISTRY, CollectorRegistry, Metric
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from agentkit.runtime import meters

# From a cached retrieval to a slow model. Each is among the meters' own bounds, so counts are exact.
BUCKETS = [n / 10**power for power in range(5, -1, -1) for n in (1, 2.5, 5)] + [10.0, 25.0, 60.0, 120.0]
_EDGES = {str(bucket): meters.BOUNDS.index(bucket) for bucket in BUCKETS}

_COUNTERS = {
    "run": ("agentkit_runs", "Finished runs.", ["stop_reason"]),
    "tier": ("agentkit_retrievals", "Finished retrievals.", ["tier"]),
    "cache": ("agentkit_cache_lookups", "Hits and misses of each cache.", ["cache", "result"]),
    "tokens": (
        "agentkit_tokens",
        "Tokens of model requests. Cached ones are part of the input.",
        ["model", "kind"],
    ),
    "refusal": ("agentkit_refusals", "Requests refused under load.", ["priority"]),
    "breaker": (
        "agentkit_breaker_changes",
        "Times that a circuit breaker entered a state.",
        ["name", "state"],
    ),
}


class _Meters(Collector):
    def collect(self) -> Iterator[Metric]:
        stages = HistogramMetricFamily(
            "agentkit_stage_seconds", "Time of a stage in one request.", labels=["stage"]
        )
        for name, (places, total) in meters.histograms().items():
            within = [(le, sum(n for at, n in places.items() if at <= edge)) for le, edge in _EDGES.items()]
            stages.add_metric([name], [*within, ("+Inf", sum(places.values()))], total)
        yield stages
        counts = meters.counts()
        for metric, (name, meaning, labels) in _COUNTERS.items():
            family = CounterMetricFamily(name, meaning, labels=labels)
            for key, amount in counts.items():
                if key[0] == metric:
                    family.add_metric(list(map(str, key[1:])), amount)
            yield family


_METERS = _Meters()


def register(registry: CollectorRegistry | None) -> None:
    """Add the meters, once however often this is called."""
    registry = registry or REGISTRY
    with suppress(KeyError):
        registry.unregister(_METERS)
    registry.register(_METERS)
