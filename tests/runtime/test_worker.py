import os
import subprocess
import sys
import time

import psutil
import pytest

from agentkit.errors import ModelError
from agentkit.runtime.worker import Worker

JOBS = """
import os, time

def count():
    yield from range(3)
    return "done"

def do(request, check):
    if request == "count":
        return count()
    print("noise on stdout", flush=True)
    while request == "spin":
        check()
        time.sleep(0.005)
    if request == "die":
        os._exit(3)
    return os.getpid() if request == "pid" else 1 / request
"""


@pytest.fixture
def worker(tmp_path, monkeypatch):
    (tmp_path / "jobs.py").write_text(JOBS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    worker = Worker("jobs", "do", ModelError)
    yield worker
    worker.close()


def test_requests_run_in_another_process_and_get_their_own_results(worker):
    futures = [worker.submit(n) for n in [1, 2, 4]]
    assert [future.result(30) for future in futures] == [1, 0.5, 0.25]
    assert worker.submit("pid").result(30) != os.getpid()


def test_a_cancelled_request_frees_the_same_process(worker):
    pid = worker.submit("pid").result(30)
    assert worker.submit("spin").cancel()
    assert worker.submit("pid").result(30) == pid


@pytest.mark.parametrize(("request_", "cause"), [(0, "ZeroDivisionError"), ("die", "status 3")])
def test_a_failure_is_reported_and_the_next_request_works(worker, request_, cause):
    with pytest.raises(ModelError, match=cause):
        worker.submit(request_).result(30)
    assert worker.submit(1).result(30) == 1


@pytest.mark.usefixtures("worker")
def test_a_busy_worker_dies_with_its_parent_and_never_runs_its_script(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os\n"
        "from agentkit.runtime.worker import Worker\n"
        "open('runs', 'a').write('x')\n"
        "worker = Worker('jobs', 'do', Exception)\n"
        "print(worker.submit('pid').result(), flush=True)\n"
        "worker.submit('spin')\n"
        "os._exit(0)\n"
    )
    pid = int(subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, timeout=30))
    give_up = time.monotonic() + 30
    while is_running(pid):
        assert time.monotonic() < give_up
        time.sleep(0.01)
    assert (tmp_path / "runs").read_text() == "x"


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_generator_sends_its_items_before_its_result(worker):
    items = []
    assert worker.submit("count", items.append).result(30) == "done"
    assert items == [0, 1, 2]
