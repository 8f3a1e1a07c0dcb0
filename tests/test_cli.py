import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

AGENTKIT = Path(sys.executable).with_name("agentkit")


@pytest.fixture
def run(tmp_path):
    (tmp_path / "films.tsv").write_text(
        "Heat\tdirected_by\tMichael Mann\nAmélie\tdirected_by\tJeunet\n", "utf-8"
    )

    def command(*arguments, typed=None, **environment):
        options = {
            "cwd": tmp_path,
            "input": typed,
            "env": os.environ | environment,
            "capture_output": True,
            "encoding": "utf-8",
        }
        return subprocess.run([AGENTKIT, *arguments], **options)

    return command


def test_add_ask_inspect_and_remove(run):
    assert "Stored 2 facts" in run("add", "kb", "films.tsv").stdout
    asked = run("ask", "kb", "Who directed Heat?", "--timings").stdout
    assert asked.startswith("Michael Mann\n")
    assert "[1] Heat directed_by: Michael Mann" in asked
    assert "follow" in asked
    result = json.loads(run("ask", "kb", "Who directed Heat?", "--json").stdout)
    assert (result["answer"], result["stop_reason"], result["evidence"]["tier"]) == (
        "Michael Mann",
        "answered",
        "full",
    )
    assert json.loads(run("inspect", "kb", "--json").stdout)["sources"] == {"films.tsv": 2}
    assert "Am\\xe9lie\tdirected_by\tJeunet\tfilms.tsv" in run("facts", "kb", PYTHONIOENCODING="ascii").stdout
    assert "Removed 2" in run("remove", "kb", "films.tsv").stdout
    assert json.loads(run("facts", "kb", "--json").stdout) == []
    assert json.loads(run("ask", "kb", "Who directed Heat?", "--json").stdout)["stop_reason"] == "unknown"


def test_mistakes_get_one_line_and_make_nothing(run, tmp_path):
    run("add", "kb", "films.tsv", "--no-embed")
    (tmp_path / "bad.tsv").write_text("a\tknows\tb\nc\tknows\td\ne\tknows\tf\tg\th\n")
    for arguments, cause in [
        (("ask", "typo", "Who?"), "no knowledge base at"),
        (("add", "new", "missing.tsv"), "no file or folder"),
        (("add", "kb", "bad.tsv"), "bad.tsv, line 3"),
        (("ask", "kb", " "), "question is empty"),
        (("ask", "kb", "Who?", "--model", "gpt"), "openai:NAME"),
        (("remove", "kb", "nothing"), "has no source"),
    ]:
        done = run(*arguments)
        assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done.stderr
        assert cause in done.stderr
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["kb"]
    assert len(run("facts", "kb").stdout.splitlines()) == 2


@pytest.mark.skipif(os.name != "posix", reason="Needs a pseudo-terminal.")
def test_a_long_load_shows_progress_on_a_terminal_only(run, tmp_path):
    import pty

    (tmp_path / "parts.tsv").write_text("".join(f"Part number {n}\tmade_by\tAcme\n" for n in range(5000)))
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [AGENTKIT, "add", "a", "parts.tsv"], cwd=tmp_path, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # How Linux reports that the other end has closed.
            while chunk := os.read(screen, 65536):
                shown += chunk
    os.close(screen)
    assert b"Embedding" in shown
    assert run("add", "b", "parts.tsv").stderr == ""


def test_teach_and_eval(run, tmp_path):
    run("add", "kb", "films.tsv", "--no-embed")
    for name, film, answer in (("lessons", "Heat", "Michael Mann"), ("checks", "Amélie", "Jeunet")):
        (tmp_path / name).write_text(json.dumps({"question": f"Whose baby is {film}?", "answers": [answer]}))
    assert json.loads(run("eval", "kb", "checks", "--json").stdout)["coverage"] == 0
    assert run("teach", "kb", "lessons").stdout == "Learned from 1 of 1 lessons.\n"
    assert "accuracy 100.0%, coverage 100.0%" in run("eval", "kb", "checks").stdout


def test_chat_follows_the_subject_across_turns_and_processes(run, tmp_path):
    (tmp_path / "more.tsv").write_text("Michael Mann\tborn_in\tChicago\nHeat\trelease_year\t1995\n")
    run("add", "kb", "films.tsv", "more.tsv")
    first = run("chat", "kb", "--history", "talk.json", typed="Who directed Heat?\n\nWhen was it released?\n")
    assert first.stdout.splitlines() == ["Michael Mann", "1995"]
    second = run("chat", "kb", "--history", "talk.json", "--json", typed="Who directed it?\n")
    assert json.loads(second.stdout)["answer"] == "Michael Mann"
    assert "no conversation" in run("chat", "kb", "--history", "films.tsv", typed="").stderr
