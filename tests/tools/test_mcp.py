import asyncio
import gc
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from agentkit import Agent
from agentkit.errors import InputError
from agentkit.runtime import RateLimit
from agentkit.testing import ScriptedModel, ToolCall
from agentkit.tools import MCPTools, ToolError, tool
from agentkit.tools.function import NAME

COMMAND = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]
KEY = {"X-Key": "right"}


@contextmanager
def http_server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = subprocess.Popen([*COMMAND, str(listener.fileno())], pass_fds=[listener.fileno()])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    try:
        yield url
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def url():
    with http_server() as address:
        yield address


@pytest.fixture(scope="module", params=["stdio", "http"])
def server(request, url):
    with MCPTools(COMMAND) if request.param == "stdio" else MCPTools(url, headers=KEY) as tools:
        yield tools


def named(tools):
    return {each.spec.name: each for each in tools}


def call(tools, name, **arguments):
    return asyncio.run(named(tools)[name].bind(arguments)())


def seen(result):
    return [step.result.text for step in result.steps if step.kind == "tool"]


def soon(condition):
    end = time.monotonic() + 10
    while not (met := condition()) and time.monotonic() < end:
        time.sleep(0.02)
    return met


def test_every_page_is_listed_under_names_that_providers_accept(server):
    tools = named(server)
    assert len(tools) == 13 and all(map(NAME.fullmatch, tools)) and "broken" not in tools
    assert (tools["add"].spec.description, tools["add"].spec.parameters["required"]) == (
        "Add two numbers.",
        ["a", "b"],
    )
    odd = {name: call(server, name) for name in tools if name.startswith(("files", "a_", "x"))}
    assert sorted(odd.values()) == ["a.b", "files.read", "files/read", "files_read", "x" * 100]
    assert (odd["files_read"], odd["a_b"]) == ("files_read", "a.b")


def test_text_and_structured_content_are_each_given_once(server):
    assert call(server, "add", a=1, b=2) == 3
    assert [call(server, "echo", text=text) for text in ("\t", "007", "1")] == ["\t", "007", "1"]
    assert len(call(server, "echo", text="a" * 2**20)) == 2**20
    assert isinstance(call(server, "state")["pid"], int)
    assert call(server, "chart") == 'Sales rose.\n(image content, not shown)\n{"sales": [1, 2]}'


def test_sync_and_async_agents_see_results_and_errors(server):
    calls = [
        ("add", {"a": 1, "b": 2}),
        ("add", {"a": 1}),
        ("fail", {"how": "tool"}),
        ("fail", {"how": "protocol"}),
    ]
    agent = Agent(ScriptedModel([*(ToolCall(*each) for each in calls), "Done."]), tools=[server])
    for result in (agent.run("Go."), asyncio.run(agent.arun("Go."))):
        for text, part in zip(
            seen(result), ["3", "'b' is a required", "Out of stock", "Not today"], strict=True
        ):
            assert part in text


def test_many_threads_share_one_connection(server):
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(lambda n: call(server, "add", a=n, b=n), range(24))) == list(range(0, 48, 2))


def test_a_call_that_hangs_is_cancelled_on_the_server_too(server):
    model = ScriptedModel([ToolCall("wait", {"seconds": 60}), "It is slow."])
    result = Agent(model, tools=[tool(named(server)["wait"], timeout=0.5)]).run("Go.", deadline=30)
    assert result.answer == "It is slow." and "Error" in seen(result)[0]
    assert soon(lambda: call(server, "state")["events"] == ["cancelled"])


def test_hints_are_believed_only_on_request(url):
    def flags(**options):
        with MCPTools(url, headers=KEY, only=["add", "echo"], prefix="shop_", **options) as tools:
            return {name: (each.safe, each.approval) for name, each in named(tools).items()}

    assert flags(approval=True) == {"shop_add": (False, True), "shop_echo": (False, True)}
    assert flags(approval=True, trust_hints=True) == {"shop_add": (True, False), "shop_echo": (False, True)}
    assert flags(approval=["add"], trust_hints=True) == {
        "shop_add": (True, True),
        "shop_echo": (False, False),
    }
    with pytest.raises(InputError, match="no tool 'ecco'"):
        flags(approval=["ecco"])


def test_a_server_that_dies_fails_its_call_and_is_started_again(monkeypatch):
    monkeypatch.setenv("SECRET", "ours")
    with MCPTools(COMMAND, env={"GIVEN": "yes"}) as tools:
        first = call(tools, "state")
        with pytest.raises(ToolError, match="may have run"):
            call(tools, "die")
        second = call(tools, "state")
    assert (first["given"], first["secret"]) == ("yes", None)
    assert first["pid"] != second["pid"] and not psutil.pid_exists(second["pid"])
    with pytest.raises(ToolError, match="closed"):
        call(tools, "state")


def test_an_http_server_that_dies_gives_errors_with_no_key_in_them():
    with http_server() as url, MCPTools(f"{url}?key=secret", headers=KEY) as tools:
        for name in ("die", "state"):
            with pytest.raises(ToolError) as failure:
                call(tools, name)
            assert "secret" not in f"{failure.value} {tools}"


def test_closing_fails_a_call_in_progress_and_does_not_cancel_its_caller(url):
    async def main():
        async with MCPTools(url, headers=KEY) as tools:
            waiting = asyncio.create_task(named(tools)["wait"](seconds=60))
            await named(tools)["add"](a=1, b=1)
        with pytest.raises(ToolError, match="closed"):
            await waiting

    asyncio.run(main())


def test_a_server_that_cannot_be_used_says_why(url):
    for tools, problem in [
        (MCPTools([Path(__file__).with_name("missing")]), "No such file"),
        (MCPTools([sys.executable, "-c", "pass"]), "closed"),
        (MCPTools([sys.executable, "-c", "import sys; sys.stdin.read()"], timeout=0.2), "within 0.2 seconds"),
        (MCPTools(f"{url}?key=secret"), "401"),
    ]:
        with pytest.raises(ToolError, match=problem) as failure:
            list(tools)
        assert "secret" not in str(failure.value)
    for wrong in ("python server.py", [], None):
        with pytest.raises(InputError, match="a command as a list"):
            MCPTools(wrong)


@pytest.mark.slow
def test_a_list_that_does_not_end_is_refused():
    with pytest.raises(ToolError, match="does not end"):
        list(MCPTools(COMMAND, env={"ENDLESS": "1"}))


def test_tools_that_are_dropped_end_their_server():
    pid = call(MCPTools(COMMAND), "state")["pid"]
    assert soon(lambda: gc.collect() >= 0 and not psutil.pid_exists(pid))


PROGRAM = """
import sys
from agentkit import Agent
from agentkit.testing import ScriptedModel, ToolCall
from agentkit.tools import MCPTools
model = ScriptedModel([ToolCall("state"), ToolCall("freeze"), "Never."])
result = Agent(model, tools=[MCPTools(sys.argv[1:], only=["state", "freeze"])]).run("Go.", deadline=2)
print(result.stop_reason, result.steps[1].result.text.split(",")[0].split(":")[1])
"""


def test_a_program_with_a_frozen_server_ends_cleanly_and_leaves_no_process():
    ended = subprocess.run(
        [sys.executable, "-c", PROGRAM, *COMMAND], capture_output=True, text=True, timeout=40
    )
    reason, pid = ended.stdout.split()
    assert (ended.returncode, ended.stderr, reason) == (0, "", "deadline")
    assert not psutil.pid_exists(int(pid))


def test_a_server_that_is_gone_opens_the_breaker_and_a_tools_own_errors_do_not():
    def ask(name, **arguments):
        return seen(Agent(ScriptedModel([ToolCall(name, arguments), "Done."]), tools=tools).run("Go."))[0]

    with http_server() as address:
        tools = MCPTools(address, headers=KEY, rate_limit=(limit := RateLimit(100)))
        assert {each.rate_limit for each in tools} == {limit}
        assert not any("breaker" in ask("fail", how=how) for how in ["tool", "protocol"] * 3)
    assert ["breaker is open" in ask("echo", text="a") for _ in range(6)] == [False] * 5 + [True]
    tools.close()
