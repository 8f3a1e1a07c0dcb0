import asyncio
import threading

import pytest
from hypothesis import settings

from agentkit import Agent, KnowledgeBase

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

FILMS = [
    ("Heat", "directed_by", "Michael Mann"),
    ("Heat", "starring", "Al Pacino"),
    ("Heat", "starring", "Robert De Niro"),
    ("Heat", "release_year", 1995),
    ("Thief", "directed_by", "Michael Mann"),
    ("Thief", "starring", "James Caan"),
    ("Thief", "release_year", 1981),
    ("Collateral", "directed_by", "Michael Mann"),
    ("Collateral", "starring", "Tom Cruise"),
    ("The Godfather", "directed_by", "Francis Ford Coppola"),
    ("The Godfather", "starring", "Al Pacino"),
    ("The Godfather", "starring", "James Caan"),
    ("The Godfather", "release_year", 1972),
    ("Michael Mann", "born_in", "Chicago"),
    ("Francis Ford Coppola", "born_in", "Detroit"),
]


@pytest.fixture
def kb():
    """An empty knowledge base with embedding off."""
    with KnowledgeBase(encoder=None) as knowledge:
        yield knowledge


@pytest.fixture
def films():
    """A few films, with the real encoder."""
    with KnowledgeBase() as knowledge:
        knowledge.add(FILMS, source="catalogue")
        yield knowledge


@pytest.fixture
def answers():
    """Give the sorted answers to a question."""
    return lambda knowledge, question, **options: sorted(
        map(str, knowledge.retrieve(question, **options).answers)
    )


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
