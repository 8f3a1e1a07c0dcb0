"""Threads, processes, crashes, full disks and damaged files."""

import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentkit import KnowledgeBase

WRITER = """
import sys
from agentkit import AgentKitError, KnowledgeBase
folder, label, count, limit = sys.argv[1:]
if int(limit):
    import resource, signal
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(limit), int(limit)))
with KnowledgeBase(folder, encoder=None) as kb:
    for n in range(int(count)):
        try:
            kb.add([(f"{label}-{n}", "has", f"item {i}") for i in range(150)], source=f"{label}-{n}")
        except AgentKitError as error:
            assert len(kb.facts()) == 150 * n
            sys.exit(str(error))
        print(f"{label}-{n}", flush=True)
"""


def writer(folder, label, count, limit=0):
    command = [sys.executable, "-c", WRITER, folder, label, str(count), str(limit)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def batches(folder):
    with KnowledgeBase(folder, encoder=None) as kb:
        sizes = Counter(fact.subject for fact in kb.facts())
    assert set(sizes.values()) <= {150}, "A batch is only partly there."
    return set(sizes)


def test_a_killed_writer_loses_nothing_that_it_acknowledged(tmp_path):
    delays, acknowledged = random.Random(0), set()
    for label in "abcdef":
        with writer(tmp_path, label, 10_000) as process:
            acknowledged.add(process.stdout.readline().strip())
            time.sleep(delays.uniform(0, 0.08))
            process.kill()
            acknowledged.update(process.stdout.read().split())
        assert acknowledged <= batches(tmp_path)


@pytest.mark.skipif(os.name != "posix", reason="Needs a limit on file size.")
def test_a_full_disk_fails_clearly_and_loses_nothing(tmp_path):
    output, errors = writer(tmp_path, "a", 10_000, limit=400_000).communicate()
    assert "could not be written" in errors
    assert set(output.split()) == batches(tmp_path) != set()


def test_two_writers_and_a_reader_share_a_folder(tmp_path, answers):
    writers = [writer(tmp_path, label, 25) for label in "ab"]  # Both create it.
    with KnowledgeBase(tmp_path, encoder=None) as kb:
        while any(process.poll() is None for process in writers):
            assert sum(kb.schema().relations.values()) % 150 == 0
            time.sleep(0.02)
        assert [process.communicate()[1] for process in writers] == ["", ""]
        assert len(kb.facts()) == 50 * 150
    assert len(batches(tmp_path)) == 50


@pytest.mark.parametrize("on_disk", [True, False])
def test_readers_neither_wait_for_a_write_nor_see_half_of_it(tmp_path, on_disk, answers):
    halfway, resume = threading.Event(), threading.Event()

    def slowly():
        yield from (("Ada", "knows", f"n{n}") for n in range(50_001))
        halfway.set()
        assert resume.wait(30)

    with KnowledgeBase(tmp_path if on_disk else None, encoder=None) as kb, ThreadPoolExecutor() as threads:
        kb.add([("Ada", "knows", "Bao")])
        adding = threads.submit(kb.add, slowly())
        assert halfway.wait(30)
        assert answers(kb, "Who does Ada know?") == ["Bao"]
        resume.set()
        adding.result()
        assert kb.schema().relations == {"knows": 50_002}


def test_many_threads_read_while_a_source_is_replaced(tmp_path, answers):
    with KnowledgeBase(tmp_path / "kb", encoder=None) as kb, ThreadPoolExecutor() as threads:

        def replace(n):
            (tmp_path / "f.tsv").write_text("".join(f"Ada\tknows\tv{n} {i}\n" for i in range(40)))
            kb.add(tmp_path / "f.tsv")

        replace(0)
        writing = threads.submit(lambda: [replace(n) for n in range(1, 30)])

        def read(_):
            seen = set()
            while not writing.done() or not seen:
                found = answers(kb, "Who does Ada know?")
                seen.add((len(found), len({name.split()[0] for name in found})))
            return seen

        assert set().union(*threads.map(read, range(3))) == {(40, 1)}
        writing.result()


def test_small_writes_are_compacted_by_a_worker(tmp_path):
    with KnowledgeBase(tmp_path, encoder=None) as kb:
        kb.add([(f"n{n}", "is", "old") for n in range(3000)])
        (first,) = (tmp_path / "snapshots").iterdir()
        for batch in range(8):
            kb.add([(f"m{batch} {n}", "is", "new") for n in range(100)])
            kb.remove(facts=[(f"n{batch}", "is", "old")])
    (second,) = (tmp_path / "snapshots").iterdir()
    assert second != first
    with KnowledgeBase(tmp_path, encoder=None) as kb:
        assert Counter(fact.object for fact in kb.facts()) == {"old": 2992, "new": 800}


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.unlink(),
        lambda file: file.write_bytes(file.read_bytes()[:50]),
        lambda file: file.write_bytes(file.read_bytes()[:-400] + bytes(400)),
    ],
)
def test_a_damaged_snapshot_is_rebuilt_from_the_store(tmp_path, damage, answers):
    with KnowledgeBase(tmp_path, encoder=None) as kb:
        kb.add([(f"Part {n}", "made_by", f"Maker {n}") for n in range(300)])
        kb.remove(facts=[("Part 1", "made_by", "Maker 1")])
    (file,) = tmp_path.glob("snapshots/*/adjacency.targets.npy")
    damage(file)
    with KnowledgeBase(tmp_path, encoder=None) as kb:
        assert len(kb.facts()) == 299
        assert answers(kb, "Who made Part 99?") == ["Maker 99"]
    assert not file.parent.exists()


def test_closing_and_reopening_in_a_tight_loop(tmp_path):
    for n in range(30):
        with KnowledgeBase(tmp_path, encoder=None) as kb:
            assert len(kb.facts()) == n
            kb.add([("a", "counted", n)])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Needs fork.")
def test_a_forked_worker_reads_and_writes(tmp_path):
    script = """
import os, sys
from agentkit import KnowledgeBase
kb = KnowledgeBase(sys.argv[1])
kb.add([(f"Maker {n}", "made", f"Part {n}") for n in range(2100)])
assert kb.retrieve("What has Makr 7 made?", deadline=30).tier == "full"
if not os.fork():
    kb.add([("Ada", "made", "Engine")])
    os._exit(kb.retrieve("What has Makr 8 made?", deadline=30).tier != "full")
assert os.wait()[1] == 0
print(kb.retrieve("Who made Engine?").answers[0])
"""
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path], capture_output=True, text=True, timeout=120
    )
    assert done.stdout == "Ada\n", done.stderr
