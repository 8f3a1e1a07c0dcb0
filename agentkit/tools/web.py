"""A tool that reads pages from the hosts that its user lists, and from no others."""

import asyncio
import functools
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import httpx2

from agentkit.errors import InputError
from agentkit.runtime.guards import Breaker, is_outage
from agentkit.runtime.work import POOL
from agentkit.tools.function import OutageError, Tool, ToolError

_REDIRECTS = 5  # What RFC 2068 advised, and more than honest sites use.
_BREAKERS = 1024  # Hosts whose failures are remembered, since a wildcard allows any number.
_ENTRY = re.compile(
    r"(?:(https?)://)?(\*\.)?([^\s/@?#*:\[\]]+|\[[0-9a-f:]+\])(?::(\d{1,5}))?/?", re.IGNORECASE
)
_TEXT = re.compile(r"text/|application/([\w.-]+\+)?(json|xml|yaml|x-ndjson|javascript)\b|$")
_META = re.compile(rb"<meta[^<>]{0,200}charset=[\"']?([\w-]+)", re.IGNORECASE)
_PORTS = {"http": 80, "https": 443}


class _Host(NamedTuple):
    scheme: str | None
    name: bytes
    subdomains: bool
    port: int | None
    headers: Mapping[str, str]

    def allows(self, url: httpx2.URL) -> bool:
        name, usual = url.raw_host.lower(), _PORTS[url.scheme]
        return (
            (name.endswith(b"." + self.name) if self.subdomains else name == self.name)
            and (usual if url.port is None else url.port) == (self.port or usual)
            and self.scheme in (None, url.scheme)
        )


def http_tool(
    hosts: Iterable[str] | Mapping[str, Mapping[str, str]],
    *,
    name: str = "read_url",
    timeout: float = 20.0,
    max_bytes: int = 2_000_000,
) -> Tool[..., Any]:
    """Make a tool that gets a URL and gives its text. Every redirect must stay on `hosts` too.

    Args:
        hosts: Such as "example.com", "*.example.com" or "http://localhost:8000". In a dictionary, each has
            the headers that are sent to it alone, and over HTTPS only unless it is listed with "http://".
        timeout: Seconds for the whole call.
        max_bytes: The most of a body that is read, after any decompression.
    """
    if not isinstance(hosts, Iterable):
        raise InputError('hosts must be a list, such as ["example.com"].')
    listed = (
        hosts
        if isinstance(hosts, Mapping)
        else {h: {} for h in ([hosts] if isinstance(hosts, str) else hosts)}
    )
    if not (allowed := [_host(entry, headers) for entry, headers in listed.items()]):
        raise InputError('List the hosts that the tool may reach, such as ["example.com"].')
    if not isinstance(max_bytes, int) or max_bytes < 1:
        raise InputError(f"max_bytes must be a whole number, 1 or more, not {max_bytes!r:.60}.")
    names = ", ".join(listed)

    breaker_of = functools.lru_cache(_BREAKERS)(lambda scheme, host: Breaker())

    async def read_url(url: str) -> str:
        try:
            place = httpx2.URL(url.strip())
            return await guarded(place, breaker_of(place.scheme, place.netloc))
        except (httpx2.InvalidURL, UnicodeError):
            raise InputError(f"{url!r:.80} is not a URL.") from None

    async def guarded(url: httpx2.URL, breaker: Breaker) -> str:
        if refusal := breaker.refusal():
            raise ToolError(f"The server was not asked: {refusal}")
        try:
            text = await read(url)
        except OutageError as error:
            breaker.failed(name, error.cause)
            raise
        except ToolError:  # A 404 shows that the server is up.
            breaker.succeeded(name)
            raise
        breaker.succeeded(name)
        return text

    async def read(url: httpx2.URL) -> str:
        try:
            async with asyncio.timeout(timeout), httpx2.AsyncClient(verify=_tls(), timeout=None) as client:
                response, body = await _get(client, url, allowed, names, max_bytes)
        except TimeoutError:
            raise OutageError(f"The server did not finish within {timeout:g} seconds.", "a timeout") from None
        except httpx2.HTTPError as error:  # Its message may quote a header.
            raise OutageError(f"The request failed: {type(error).__name__}.", type(error).__name__) from None
        text = await asyncio.wrap_future(POOL.submit(lambda: _text(response, body[:max_bytes])))
        if not response.is_success:
            said = f"The server answered {(status := response.status_code)}. {text[:500]}".rstrip()
            raise OutageError(said, f"status {status}") if is_outage(status) else ToolError(said)
        return f"(only the first {max_bytes:,} bytes were read)\n{text}" if len(body) > max_bytes else text

    description = f"Read a web page or a JSON API by its full URL. It reaches only: {names}."
    return Tool(read_url, name, description=description, safe=True)


async def _get(
    client: httpx2.AsyncClient, url: httpx2.URL, allowed: list[_Host], names: str, most: int
) -> tuple[httpx2.Response, bytes]:
    for hop in range(_REDIRECTS + 1):
        # The URL that is checked is the very object that is sent, so no two parsers can differ on it.
        hosts = [host for host in allowed if url.scheme in _PORTS and not url.userinfo and host.allows(url)]
        if not hosts:
            cause = f"It redirects to {url.scheme}://{url.netloc.decode():.100}, which" if hop else "That URL"
            raise InputError(f"{cause} is not allowed. Give a full http(s) URL, with no login, on: {names}.")
        headers = {k: v for h in hosts if url.scheme == (h.scheme or "https") for k, v in h.headers.items()}
        async with client.stream("GET", url, headers=headers) as response:
            if response.next_request is not None:
                url = response.next_request.url
                continue
            if not _TEXT.match(kind := _kind(response)):
                raise ToolError(f"The server answered {response.status_code} with {kind:.60}, not text.")
            body = bytearray()
            async for piece in response.aiter_bytes():
                body += piece
                if len(body) > most:
                    break
            return response, bytes(body)
    raise ToolError(f"It redirects more than {_REDIRECTS} times.")


def _host(entry: object, headers: Mapping[str, str]) -> _Host:
    try:
        if isinstance(entry, str) and isinstance(headers, Mapping) and (found := _ENTRY.fullmatch(entry)):
            scheme, star, name, port = found.groups()
            raw = httpx2.URL(f"http://{name}").raw_host.lower()
            return _Host(scheme and scheme.lower(), raw, bool(star), port and int(port), dict(headers))  # type: ignore[arg-type]
    except httpx2.InvalidURL:
        pass
    raise InputError(  # The entry is not quoted, since a URL may hold a key.
        'Each of hosts must be like "example.com", "*.example.com" or "http://localhost:8000", with no '
        "path. In a dictionary, its value is its headers."
    )


def _kind(response: httpx2.Response) -> str:
    return str(response.headers.get("content-type", "")).partition(";")[0].strip().lower()


def _text(response: httpx2.Response, body: bytes) -> str:
    from agentkit.knowledge.formats import markup
    from agentkit.knowledge.formats.input import Input

    is_html, meta = "html" in _kind(response), _META.search(body[:2048])
    encoding = response.charset_encoding or (meta[1].decode() if is_html and meta else "utf-8-sig")
    try:
        text = body.decode(encoding, "replace")
    except LookupError:
        text = body.decode(errors="replace")
    return "\n\n".join(filter(None, markup.extract(text, Input("The page")))) if is_html else text


_tls = functools.cache(httpx2.create_ssl_context)  # Reading the certificates costs more than a request.
