"""Any sequence of writes, reopens and compactions, beside a plain set."""

import shutil
import tempfile

from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from agentkit import Document, Entity, KnowledgeBase

NAMES = ["Ada", "Bao", "Cleo", "Dov", "Edda"]
SOURCES = ["s1", "s2", "s3"]
RELATIONS = ["knows", "mentors"]
triples = st.tuples(st.sampled_from(NAMES), st.sampled_from(RELATIONS), st.sampled_from(NAMES))
sources = st.sampled_from(SOURCES)


class Store(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.mkdtemp()
        self.disk, self.other = (KnowledgeBase(self.folder, encoder=None) for _ in range(2))
        self.memory = KnowledgeBase(encoder=None)
        self.stated, self.documents, self.fillers = set(), {}, 0

    def both(self, action):
        action(self.disk)
        action(self.memory)

    @rule(facts=st.lists(triples, max_size=4), source=sources, bulk=st.sampled_from([0, 0, 70, 300]))
    def add(self, facts, source, bulk):
        facts = facts + [(f"n{self.fillers + n}", "near", "Hub") for n in range(bulk)]
        self.fillers += bulk
        self.both(lambda kb: kb.add(facts, source=source))
        self.stated |= {(fact, source) for fact in facts}

    @rule(name=st.sampled_from("xy"), word=st.sampled_from(["red", "green"]), source=sources)
    def add_document(self, name, word, source):
        self.both(lambda kb: kb.add([Document(name, f"A {word} memo.")], source=source))
        self.documents[name, source] = f"A {word} memo."

    @rule(fact=triples, source=st.none() | sources)
    def remove_fact(self, fact, source):
        self.both(lambda kb: kb.remove(source, facts=[fact]))
        self.stated = {
            (own, label) for own, label in self.stated if own != fact or source not in (None, label)
        }

    @rule(source=sources)
    def remove_source(self, source):
        self.both(lambda kb: kb.remove(source))
        self.stated = {(fact, label) for fact, label in self.stated if label != source}
        self.documents = {key: text for key, text in self.documents.items() if key[1] != source}

    @rule()
    def compact(self):
        self.both(KnowledgeBase.compact)

    @rule()
    def reopen_and_swap_writers(self):
        self.disk.close()
        self.disk, self.other = self.other, KnowledgeBase(self.folder, encoder=None)

    @invariant()
    def every_copy_agrees(self):
        for kb in (self.disk, self.other, self.memory):
            assert {(fact[:3], source) for fact in kb.facts() for source in fact.sources} == self.stated
            assert sum(kb.schema().relations.values()) == len({fact for fact, _ in self.stated})
            assert {
                (p.document, p.source): p.text for p in kb.retrieve("memo", k=9).passages
            } == self.documents
            expected = {fact[2] for fact, _ in self.stated if fact[:2] == ("Ada", "knows")}
            evidence = kb.retrieve("Who does Ada know?")
            assert set(map(str, evidence.answers)) == expected or not (expected or evidence.confident)

    def teardown(self):
        for kb in (self.disk, self.other, self.memory):
            kb.close()
        shutil.rmtree(self.folder)


TestStore = Store.TestCase
TestStore.settings = settings(max_examples=25, stateful_step_count=20)

entities = st.sampled_from(NAMES) | st.builds(
    Entity,
    st.sampled_from(NAMES),
    st.sampled_from([None, 1, 2]),
    st.sampled_from([(), "spy"]),
    st.sampled_from([(), "Zed"]),
)
items = st.tuples(entities, st.sampled_from(RELATIONS), entities) | st.builds(
    Document, st.sampled_from("xy"), st.lists(st.sampled_from([*NAMES, "memo"]), min_size=1).map(" ".join)
)


@given(st.lists(st.tuples(sources, st.lists(items, max_size=5)), max_size=6), st.sets(sources))
def test_a_request_limited_to_sources_sees_what_they_alone_would_give(batches, scope):
    with KnowledgeBase(encoder=None) as whole, KnowledgeBase(encoder=None) as alone:
        for source, batch in batches:
            for kb in (whole, alone) if source in scope else (whole,):
                kb.add(batch, source=source)
        assert set(map(repr, whole.facts(scope))) == set(map(repr, alone.facts()))
        assert whole.schema(scope) == alone.schema()
        for question in ["Who does Ada know?", "Who mentors Zed?", "memo about Bao"]:
            limited, expected = whole.retrieve(question, k=20, sources=scope), alone.retrieve(question, k=20)
            assert set(map(repr, limited.facts)) <= set(map(repr, alone.facts()))
            assert bool(limited.facts) == bool(expected.facts)
            assert sorted(limited.passages) == sorted(expected.passages)
            summaries = (
                whole.retrieve(question, deadline=0, sources=scope),
                alone.retrieve(question, deadline=0),
            )
            assert len({frozenset(evidence.summary.splitlines()) for evidence in summaries}) == 1
