import json
import shutil
import socket
import subprocess
import time

import httpx2
import pytest
from prometheus_client import CollectorRegistry, start_http_server

from agentkit import Agent, AgentKitError, telemetry
from agentkit.models.protocol import Reply, Usage
from agentkit.runtime import meters
from agentkit.testing import ScriptedModel

ODD = 'a "name"\\\nwith 名字'


@pytest.fixture
def registry():
    telemetry.reset()
    telemetry.export_metrics(registry := CollectorRegistry(auto_describe=True))
    return registry


def test_buckets_are_exact_and_include_their_bound(registry):
    for seconds in (0.001, 0.00100001, 0.0025, 500):
        meters.record({"run": seconds})
    within = [
        registry.get_sample_value("agentkit_stage_seconds_bucket", {"stage": "run", "le": bound})
        for bound in ("0.0005", "0.001", "0.0025", "120.0", "+Inf")
    ]
    assert within == [0, 1, 3, 3, 4]
    assert registry.get_sample_value("agentkit_stage_seconds_sum", {"stage": "run"}) == pytest.approx(
        500.0045
    )


def test_exporting_twice_is_harmless(registry):
    telemetry.export_metrics(registry)
    meters.count("tier", "full")
    assert [sample.value for family in registry.collect() for sample in family.samples] == [1]


def test_a_run_and_its_retrieval_are_each_counted_once(films, registry):
    result = Agent(knowledge=films).run("Who directed Heat?")
    stages, counts = telemetry.stages(), telemetry.counts()
    assert [stages[name].count for name in ("run", "run/retrieve", "retrieve")] == [1, 1, 1]
    assert stages["run"].mean == result.timings["run"]
    assert counts["run", "answered"] == counts["tier", "full"] == 1


def test_a_run_that_raises_is_counted_but_not_timed(registry):
    with pytest.raises(AgentKitError):
        Agent(planner="react").run("Hello")
    assert (telemetry.counts(), telemetry.stages()) == ({("run", "error"): 1}, {})


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("prometheus"), reason="prometheus is not installed.")
def test_a_real_prometheus_scrapes_them(films, registry, tmp_path):
    for _ in range(5):
        films.retrieve("Who directed Heat?")
    Agent(ScriptedModel([Reply("Hi", usage=Usage(12, 3))])).run("Hello")
    meters.count("refusal", "low")
    meters.count("breaker", ODD, "open")
    exporter, _ = start_http_server(0, "127.0.0.1", registry)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    job = {"job_name": "agent", "static_configs": [{"targets": [f"127.0.0.1:{exporter.server_port}"]}]}
    settings = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(settings))
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]

    def query(expression):
        try:
            reply = httpx2.get(
                f"http://{address}/api/v1/query", params={"query": expression}, trust_env=False
            )
        except httpx2.ConnectError:
            return []
        return reply.json()["data"]["result"] if reply.is_success else []

    def value(expression):
        [series] = query(expression)
        return float(series["value"][1])

    with subprocess.Popen(["prometheus", *options], cwd=tmp_path) as server:
        try:
            end = time.monotonic() + 60
            while not query("up == 1") and time.monotonic() < end:
                time.sleep(0.2)
            assert value('agentkit_retrievals_total{tier="full"}') == 5
            assert value('agentkit_stage_seconds_count{stage="retrieve"}') == 5
            assert 0 < value('histogram_quantile(0.95, agentkit_stage_seconds_bucket{stage="retrieve"})') < 30
            assert value('agentkit_cache_lookups_total{cache="retrievals",result="hit"}') == 4
            assert value('agentkit_runs_total{stop_reason="answered"}') == 1
            assert value('agentkit_refusals_total{priority="low"}') == 1
            assert query("agentkit_breaker_changes_total")[0]["metric"]["name"] == ODD
            assert value('agentkit_tokens_total{kind="input"}') == 12
        finally:
            server.kill()
            exporter.shutdown()
            exporter.server_close()
