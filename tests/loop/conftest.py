import pytest


@pytest.fixture
def seen():
    """Give what each call of a run returned."""
    return lambda result: [step.result and step.result.text for step in result.steps if step.kind == "tool"]
