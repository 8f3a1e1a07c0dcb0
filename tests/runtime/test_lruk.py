import copy
import random

import cachetools
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit import AgentKitError
from agentkit.runtime import LRUKCache


class Slow:
    """The same policy, by looking at every entry."""

    def __init__(self, maxsize, k):
        self.maxsize, self.k, self.share, self.now = maxsize, k, 0.25, 0
        self.sizes, self.uses, self.window, self.history, self.evicted = {}, {}, [], {}, [0, 0]

    def capacity(self):
        return len(self.sizes) * self.maxsize / sum(self.sizes.values()) if self.sizes else float("inf")

    def use(self, key):
        self.now += 1
        self.uses[key] = [*self.uses[key], self.now][-self.k :]
        self.window.sort(key=lambda each: self.uses[each][-1])

    def put(self, key, size):
        past, young, place = self.history.pop(key, ([], 0, 0)) if key not in self.sizes else ([], 0, 0)
        if past and self.evicted[young] - place < 0.03 * self.capacity():
            step = min(0.03, 8 / self.capacity())
            self.share = min(0.95, max(0.02, self.share + (step if young else -step)))
        while sum((self.sizes | {key: size}).values()) > self.maxsize:
            self.evict()
        if key not in self.sizes:
            self.uses[key] = past
            self.window.append(key)
        self.sizes[key] = size
        self.use(key)
        self.narrow(max(1, self.share * self.capacity()))

    def narrow(self, most):
        while len(self.window) > most:
            del self.window[0]

    def evict(self):
        newest = list(self.window)
        self.narrow(max(0, self.share * self.capacity() - 1))
        others = [key for key in self.sizes if key not in self.window] or self.window[:1]
        key = min(others, key=lambda each: (len(self.uses[each]), self.uses[each][0]))
        young = key in newest
        self.evicted[young] += 1
        self.history[key] = self.uses[key], young, self.evicted[young]
        self.history = dict(list(self.history.items())[-4 * len(self.sizes) :])
        self.drop(key)
        return key

    def drop(self, key):
        self.sizes.pop(key, None)
        self.window = [each for each in self.window if each != key]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.integers(4, 40), st.integers(1, 4), st.sampled_from([1, 4]), st.integers())
def test_it_holds_what_a_slow_reference_holds(maxsize, k, largest, seed):
    cache = LRUKCache(maxsize, k, getsizeof=int if largest > 1 else None)
    slow, rng = Slow(maxsize, k), random.Random(seed)
    for _ in range(400):
        key, action = int(rng.expovariate(1 / maxsize)), rng.random()
        if action < 0.04:
            cache.pop(key, None)
            slow.drop(key)
        elif action < 0.06 and cache:
            assert cache.popitem()[0] == slow.evict()
        elif action < 0.9 and key in cache:
            assert cache[key] == slow.sizes[key]
            slow.use(key)
        else:
            cache[key] = size = rng.randint(1, largest)
            slow.put(key, size)
        assert set(cache) == set(slow.sizes)
        assert cache.currsize == sum(slow.sizes.values()) <= maxsize


def visit(cache, keys):
    """Gives the number of hits."""
    return sum(cache.get(key) is not None or cache.__setitem__(key, 1) is not None for key in keys)


def test_a_scan_does_not_flush_what_is_used_often():
    cache = LRUKCache(100)
    visit(cache, [*range(70)] * 3)
    visit(cache, range(1000, 9000))
    assert all(key in cache for key in range(70))


def test_a_new_favourite_replaces_an_old_one():
    cache = LRUKCache(100)
    visit(cache, [*range(100)] * 10)
    visit(cache, [*range(200, 290)] * 4)
    assert visit(cache, range(200, 290)) == 90


def test_it_works_as_a_cachetools_cache():
    cache, calls = LRUKCache(2), []
    square = cachetools.cached(cache)(lambda n: calls.append(n) or n * n)
    assert isinstance(cache, cachetools.Cache)
    assert [square(3), square(3), calls] == [9, 9, [3]]
    assert [cache.setdefault("a", 1), cache.setdefault("a", 2), cache.get("b", 3)] == [1, 1, 3]
    twin = copy.copy(cache)
    assert cache.pop("a") == 1
    assert cache.popitem() == ((3,), 9)
    with pytest.raises(KeyError):
        cache.popitem()
    assert dict(twin) == {(3,): 9, "a": 1}
    twin.clear()
    assert (len(twin), twin.currsize) == (0, 0)


def test_keys_need_no_order():
    cache = LRUKCache(5)
    visit(cache, random.Random(0).choices([-1, -2, "a", None, (1,), 2.5, object(), frozenset()], k=2000))
    assert len(cache) == 5


def test_a_value_that_is_too_large_evicts_nothing():
    cache = LRUKCache(10, getsizeof=len)
    cache["a"] = "12345"
    with pytest.raises(ValueError, match="too large"):
        cache["b"] = "x" * 11
    assert dict(cache) == {"a": "12345"}


def test_its_records_stay_bounded():
    cache = LRUKCache(50)
    visit(cache, range(5000))
    for key in range(5000, 10_000):
        cache[key] = 1
        cache.pop(key - 30, None)
    assert all(len(part) <= 200 for part in vars(cache).values() if isinstance(part, dict | list))


@pytest.mark.parametrize("arguments", [(-1,), ("9",), (float("nan"),), (9, 0), (9, 1.5)])
def test_bad_settings_are_refused(arguments):
    with pytest.raises(AgentKitError, match="must be"):
        LRUKCache(*arguments)
