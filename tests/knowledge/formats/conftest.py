import pytest


@pytest.fixture
def save(tmp_path):
    """Write a file and give its path."""

    def write(name, text, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.fixture
def column(kb):
    """Give the objects of one relation, by the name of their subject."""
    return lambda relation, **scope: {str(s): o for s, r, o, *_ in kb.facts(**scope) if r == relation}
