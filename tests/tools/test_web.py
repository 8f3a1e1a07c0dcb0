"""Every request here goes to one of two servers on loopback: the listed one, and the other."""

import asyncio
import gzip
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest

from agentkit import Agent
from agentkit.errors import InputError
from agentkit.testing import ScriptedModel, ToolCall
from agentkit.tools import ToolError, http_tool, web

PAGE = (
    '<meta charset="latin-1"><title>Café</title><script>hidden()</script><h1>Hours</h1><p>Open <b>daily</b>.'
)
BODIES = {
    "/page": (200, {"Content-Type": "text/html"}, PAGE.encode("latin-1")),
    "/json": (200, {"Content-Type": "application/json; charset=nonsense"}, b'{"a": "<b>"}'),
    "/image": (200, {"Content-Type": "image/png"}, b"\x89PNG"),
    "/gone": (404, {"Content-Type": "text/plain"}, b"No such film."),
    "/down": (503, {"Content-Type": "text/plain"}, b"Later."),
    "/packed": (200, {"Content-Type": "text/plain", "Content-Encoding": "gzip"}, gzip.compress(b"a" * 10**7)),
    "/circle": (302, {"Location": "/circle"}, b""),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.keys.append(self.headers.get("X-Key"))
        _, redirect, target = self.path.partition("/to?")
        status, headers, body = (
            (302, {"Location": target}, b"") if redirect else BODIES.get(self.path, (200, {}, b""))
        )
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body)
            while self.path in ("/endless", "/drip"):
                self.wfile.write(b"a" * (65536 if self.path == "/endless" else 1))
                time.sleep(0.01)

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.keys, server.host = [], f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.host}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def site():
    with serving() as server:
        yield server


@pytest.fixture
def other():
    with serving() as server:
        yield server


def get(hosts, url, **options):
    return asyncio.run(http_tool(hosts, **options)(url))


def test_a_page_is_read_as_text_and_json_as_it_is(site):
    assert get([site.host], f"{site.url}/to?/page") == "Café\n\n# Hours\n\nOpen daily."
    assert get([site.host], f"{site.url}/json") == '{"a": "<b>"}'


def test_an_agent_reads_a_page(site):
    model = ScriptedModel([ToolCall("read_url", {"url": f"{site.url}/page"}), "Daily."])
    agent = Agent(model, tools=[http_tool([site.host])])
    for result in (agent.run("When?"), asyncio.run(agent.arun("When?"))):
        assert ["Open daily." in step.result.text for step in result.steps if step.kind == "tool"] == [True]


def test_an_unlisted_host_is_never_reached(site, other, tmp_path):
    (file := tmp_path / "notes.txt").write_text("private")
    targets = [
        f"{other.url}/page",
        f"//{other.host}/page",
        f"http://{site.host}@{other.host}/",
        file.as_uri(),
    ]
    for url in [*targets, *(f"{site.url}/to?/to?{target}" for target in targets)]:
        with pytest.raises(InputError, match="not allowed"):
            get([site.host], url)
    with pytest.raises(InputError, match="not allowed"):
        get([f"https://{site.host}"], site.url)
    assert other.keys == []


@pytest.mark.parametrize(
    ("entry", "allowed", "refused"),
    [
        (
            "Shop.test",
            ["https://shop.test:443/", "http://SHOP.test"],
            ["https://shop.test:81", "https://a.shop.test"],
        ),
        ("*.shop.test", ["https://a.b.shop.test"], ["https://myshop.test", "https://a.shop.test.other.test"]),
        ("bücher.test", ["https://xn--bcher-kva.test"], ["https://bucher.test"]),
    ],
)
def test_names_match_whole(entry, allowed, refused):
    host = web._host(entry, {})  # No request is made.
    assert [url for url in allowed + refused if host.allows(httpx2.URL(url))] == allowed


def test_headers_go_only_to_their_host_and_not_in_the_clear_unasked(site, other):
    get({site.url: {"X-Key": "secret"}, other.url: {}}, f"{site.url}/to?{other.url}/page")
    get({site.host: {"X-Key": "secret"}}, f"{site.url}/page")
    assert (site.keys, other.keys) == (["secret", None], [None])
    assert "secret" not in repr(http_tool({site.url: {"X-Key": "secret"}}).spec)


@pytest.mark.parametrize("path", ["/endless", "/packed"])
def test_a_body_is_cut_visibly(site, path):
    assert (
        get([site.host], site.url + path, max_bytes=1000)
        == "(only the first 1,000 bytes were read)\n" + "a" * 1000
    )


@pytest.mark.parametrize(
    ("path", "problem"),
    [
        ("/drip", "within 0.5 s"),
        ("/circle", "more than 5"),
        ("/image", "not text"),
        ("/gone", "404. No such film"),
    ],
)
def test_failures_are_explained(site, path, problem):
    with pytest.raises(ToolError, match=problem):
        get([site.host], site.url + path, timeout=0.5 if path == "/drip" else 20)


@pytest.mark.parametrize(
    "hosts", [[], None, ["*"], ["shop.test/api"], ["ftp://shop.test"], [5], {"shop.test": "key"}]
)
def test_hosts_must_be_listed(hosts):
    with pytest.raises(InputError, match="hosts"):
        http_tool(hosts)


def test_a_host_that_keeps_failing_is_left_alone_and_the_others_are_not(site, other):
    read = http_tool([site.url, other.url])
    for path, said in (
        [("/gone", "404")] * 6 + [("/down", "answered 503")] * 5 + [("/json", "breaker is open")]
    ):
        with pytest.raises(ToolError, match=said):
            asyncio.run(read(site.url + path))
    assert len(site.keys) == 11
    assert asyncio.run(read(f"{other.url}/json")) == '{"a": "<b>"}'
