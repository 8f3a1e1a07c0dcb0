import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit.runtime.deadline import Deadline
from agentkit.runtime.ttl import AdaptiveTTL, alike


class Source:
    """One key behind a cache with a `ttl` of 32, on a clock of its own."""

    def __init__(self):
        self.now, self.fetches = 0.0, []
        self.cache = AdaptiveTTL("test", 32, lambda value: value[0], clock=lambda: self.now)

    def read(self, text, takes=0):
        def fetch():
            self.fetches.append(began := self.now)
            self.now += takes
            yield from ()
            return [text, began]

        with pytest.raises(StopIteration) as end:
            next(self.cache.get("key", fetch(), Deadline(), bool))
        return end.value.value


def test_a_stable_entry_earns_the_whole_ttl_and_a_change_takes_it_away():
    source = Source()
    for source.now in range(140):
        source.read("same" if source.now < 100 else "other")
    assert source.fetches == [0, 10, 25, 48, 80, 112, 122, 137]


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.floats(0, 20), st.floats(0, 40), st.sampled_from("aaab")), max_size=60))
def test_nothing_older_than_the_ttl_is_served(reads):
    source = Source()
    for pause, takes, text in reads:
        source.now = asked = source.now + pause
        assert asked - source.read(text, takes)[1] < 32


def test_a_caller_cannot_alter_what_is_kept():
    source = Source()
    source.read("kept").clear()
    source.read("other").clear()
    assert source.read("other") == ["kept", 0]


def test_texts_and_vectors_are_alike_by_their_cosine():
    rng, page = random.Random(0), " ".join(f"the word{n}" for n in range(200))
    vector, other = ([rng.gauss(0, 1) for _ in range(384)] for _ in range(2))
    assert alike(f"{page} at 10", f"{page} at 11")
    assert not alike(page, page.replace("word1", "term1"))
    assert not alike("The price is 10.", "The price is 11.")
    assert alike(json.dumps(vector), json.dumps([x + rng.gauss(0, 0.01) for x in vector]))
    assert not alike(json.dumps(vector), json.dumps(other))
    assert not alike("[100.0, 200.0]", "[110.0, 220.0]")
    assert not alike("[", "")
