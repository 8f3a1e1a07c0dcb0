import tempfile
import time
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentkit import KnowledgeBase

CUSTOMERS = "id,name,city\n1,Ada,Lyon\n2,Bob,Oslo\n3,Cy,Lima\n"
ORDERS = "id,customer_id,quantity\n101,1,2\n102,2,3\n103,1,1\n"
LINKED = {"order 101": "Ada", "order 102": "Bob", "order 103": "Ada"}
TYPED = {"order 101": 1, "order 102": 2, "order 103": 1}


@pytest.fixture
def shop(kb, save):
    kb.add(save("customers.csv", CUSTOMERS))
    return kb.add(save("orders.csv", ORDERS))


def test_keys_become_links_and_counts_do_not(kb, shop, column, answers):
    assert column("customer_id") == LINKED
    assert column("quantity") == {"order 101": 2, "order 102": 3, "order 103": 1}
    assert "orders.csv: customer_id links to customer by id (customers.csv)." in shop.notes
    assert answers(kb, "What is the city of the customer of order 102?") == ["Oslo"]


def test_links_follow_their_target(kb, shop, save, column, tmp_path):
    kb.add(save("customers.csv", "id,name\n1,Dee\n"))
    assert column("customer_id") == {"order 101": "Dee", "order 102": 2, "order 103": "Dee"}
    kb.remove(source="customers.csv")
    assert column("customer_id") == TYPED
    assert len(kb.entities()) == 3
    kb.add(save("customers.csv", CUSTOMERS))
    assert column("customer_id") == LINKED
    assert kb.add(tmp_path / "orders.csv").unchanged == ["orders.csv"]


def test_a_target_that_left_the_folder_is_unlinked(kb, save, column, tmp_path):
    save("orders.csv", ORDERS)
    customers = save("customers.csv", CUSTOMERS)
    kb.add(tmp_path)
    customers.unlink()
    assert kb.add(tmp_path).notes == ["orders.csv: customer_id is no longer linked."]
    assert column("customer_id") == TYPED


def test_links_lapse_with_either_table(kb, save, column, monkeypatch):
    kb.add(save("orders.csv", ORDERS), expires=2000)
    kb.add(save("customers.csv", CUSTOMERS), expires=1000)
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 1500)
    assert column("customer_id") == TYPED
    monkeypatch.setattr(time, "time", lambda: now + 2500)
    assert kb.facts() == []


def test_a_request_limited_to_the_referring_table_sees_only_the_key(kb, save, answers):
    orders = save("orders.csv", "id,customer_code\n101,C-7\n102,C-8\n")
    kb.add(orders)
    alone = repr((kb.facts(), kb.entities(), kb.schema()))
    kb.add(save("customers.csv", "id,code,name,city\n55,C-7,Ada,Lyon\n56,C-8,Bob,Oslo\n"))
    assert answers(kb, "Who is the customer of order 101?") == ["Ada"]
    scope = {"sources": ["orders.csv"]}
    facts = sorted(kb.facts(**scope), key=lambda fact: fact.subject)
    assert repr((facts, kb.entities(**scope), kb.schema(**scope))) == alone
    assert answers(kb, "Which order has C-7?", **scope) == ["order 101"]
    evidence = kb.retrieve("Who is the customer of order 101?", **scope)
    assert [answer.text for answer in evidence.answers] == ["C-7"]
    assert not any(hidden in evidence.render() + repr(evidence.facts) for hidden in ("Ada", "Lyon", "55"))


def test_a_table_links_to_itself_only_by_a_role(kb, save, column):
    kb.add(save("staff.csv", "id,name,manager_id,department_id,reports\n1,Ada,,2,1\n2,Bob,1,1,2\n"))
    assert column("manager_id") == {"Bob": "Ada"}
    assert (column("department_id"), column("reports")) == ({"Ada": 2, "Bob": 1}, {"Ada": 1, "Bob": 2})


@pytest.mark.parametrize(
    ("name", "links"),
    [
        *(
            (name, True)
            for name in ["customer", "CustomerID", "customerid", "billing_customer_id", "cust_no"]
        ),
        *((name, False) for name in ["customers", "number_of_customers", "visits_per_customer", "shop_id"]),
    ],
)
def test_small_integers_link_only_under_a_telling_name(kb, save, name, links):
    kb.add(save("customers.csv", CUSTOMERS))
    kb.add(save("days.csv", f"name,{name}\nMonday,1\nTuesday,2\n"))
    assert [fact.object for fact in kb.facts() if fact.subject == "Monday"] == ["Ada" if links else 1]


def test_states_are_not_countries_even_when_all_of_them_could_be(kb, save, column):
    kb.add(save("countries.csv", "code,name\nCA,Canada\nGA,Gabon\nPA,Panama\nUS,United States\n"))
    kb.add(save("towns.csv", "name,state,country\nNapa,CA,US\nMacon,GA,US\nErie,PA,US\n"))
    assert column("state") == {"Napa": "CA", "Macon": "GA", "Erie": "PA"}
    assert set(column("country").values()) == {"United States"}


def test_distinctive_codes_link_under_any_name(kb, save, column):
    kb.add(save("parts.csv", "sku,name\nP-100,Bolt\nP-200,Nut\n"))
    kb.add(save("faults.csv", "name,cause,ticket\nLeak,P-100,P-100\nRattle,P-200,T-900\n"))
    assert column("cause") == {"Leak": "Bolt", "Rattle": "Nut"}
    assert column("ticket") == {"Leak": "P-100", "Rattle": "T-900"}


def test_links_can_be_asked_for_and_refused(kb, save, column):
    table = {"links": {"quantity": "customers.id", "customer_id": None}}
    assert "not linked yet" in kb.add(save("orders.csv", ORDERS), table=table).notes[-1]
    kb.add(save("customers.csv", CUSTOMERS))
    assert column("customer_id") == TYPED
    assert column("quantity") == {"order 101": "Bob", "order 102": "Cy", "order 103": "Ada"}


def test_two_equally_good_targets_are_reported(kb, shop, save, column):
    report = kb.add(save("customers_copy.csv", CUSTOMERS))
    assert "fits customers.csv and customers_copy.csv alike" in report.notes[-1]
    assert column("customer_id") == TYPED


def test_frames_link(kb, column):
    kb.add(pd.DataFrame({"id": [101, 102], "customer_id": [1, None]}), source="orders")
    kb.add(pd.DataFrame({"id": [1], "name": ["Ada"]}), source="customers")
    assert column("customer_id") == {"order 101": "Ada"}


def test_one_tenant_never_falls_back_on_anothers_table(kb, save, column):
    for tenant, customers in (("a", CUSTOMERS), ("b", "id,name\n1,Xi\n2,Yu\n")):
        kb.add(save(f"{tenant}/orders.csv", ORDERS), source=f"{tenant} orders")
        kb.add(save(f"{tenant}/customers.csv", customers), source=f"{tenant} customers")
    assert column("customer_id", sources=["a orders", "a customers", "b customers"]) == LINKED
    assert set(column("customer_id", sources=["b orders", "b customers"]).values()) == {"Xi", "Yu"}
    kb.remove(source="a customers")
    assert column("customer_id", sources=["a orders", "b customers"]) == TYPED


FILES = {
    "a/customers.csv": "id,name,country\n1,Ada,FR\n2,Bob,NO\n",
    "a/orders.csv": ORDERS,
    "a/profiles.csv": "customer_id,name,parent_id\n1,Gold,\n2,Tin,1\n",
    "b/customers.csv": "id,name\n1,Xi\n",
    "b/orders.csv": "id,customer_id\n7,1\n8,1\n",
    "countries.csv": "code,name\nFR,France\nNO,Norway\n",
    "a/nodes.csv": "~id,~label,name\n1,town,Ely\n2,town,Rye\n",
    "a/edges.csv": "~from,~to,~label\n1,2,road\n",
    "b/nodes.csv": "~id,~label,name\n1,star,Vega\n2,star,Deneb\n",
    "b/edges.csv": "~from,~to,~label\n2,1,near\n",
}


@given(st.lists(st.sampled_from(sorted(FILES)), min_size=4, max_size=12))
def test_only_which_files_are_there_matters(steps):
    def view(kb):
        # An end that has no node shows an id, whose prefix goes to the first file that asks for it.
        ends = ((fact.sources, str(fact.subject), fact.relation, str(fact.object)) for fact in kb.facts())
        return sorted((sources, s.split(":")[-1], r, o.split(":")[-1]) for sources, s, r, o in ends)

    with (
        tempfile.TemporaryDirectory() as folder,
        KnowledgeBase(encoder=None) as kb,
        KnowledgeBase(encoder=None) as fresh,
    ):
        present = set()
        for name in steps:
            path = Path(folder, name)
            path.parent.mkdir(exist_ok=True)
            path.write_text(FILES[name])
            kb.remove(source=name) if name in present else kb.add(path, name)
            present ^= {name}
        for name in sorted(present):
            fresh.add(Path(folder, name), name)
        assert view(kb) == view(fresh)
