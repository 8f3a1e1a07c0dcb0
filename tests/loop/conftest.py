import asyncio
import threading

import pytest

from agentkit import Agent


@pytest.fixture(params=["sync", "async"])
def run(request):
    """Both drivers must behave alike."""
    if request.param == "sync":
        return Agent.run
    return lambda agent, *args, **kwargs: asyncio.run(agent.arun(*args, **kwargs))


@pytest.fixture
def hang():
    """Blocks until the test is over."""
    over = threading.Event()
    yield lambda *args, **kwargs: over.wait()
    over.set()


@pytest.fixture
def seen():
    """Give what each call of a run returned."""
    return lambda result: [step.result and step.result.text for step in result.steps if step.kind == "tool"]
