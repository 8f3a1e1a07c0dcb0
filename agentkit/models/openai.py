"""OpenAI, or any server that speaks its Chat Completions API."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

import httpx2

from agentkit.errors import InputError, ModelError
from agentkit.models import chat_completions
from agentkit.models.protocol import Message, Reply, ToolSpec
from agentkit.runtime.deadline import Deadline

_OPENAI_URL = "https://api.openai.com/v1"
_CONNECT_SECONDS, _READ_SECONDS = 5.0, 600.0  # As in OpenAI's own client.
_ERROR_LENGTH = 600  # Enough for any API's message, and not for a proxy's whole web page.
_ADVICE = {
    3: "Redirects are not followed, as they could take the key elsewhere: give the final base URL.",
    401: "Check the key (OPENAI_API_KEY).",
    404: "Check the model's name, and the base URL, which usually ends in /v1.",
    429: "Wait, or check the account's limits.",
}


class OpenAIModel:
    """A model behind a Chat Completions endpoint.

    Args:
        name: The model's name on the server.
        base_url: By default `OPENAI_BASE_URL`, or else OpenAI's.
        api_key: By default `OPENAI_API_KEY`, which is never sent to a `base_url` given here.
        options: Further fields for each request, such as `temperature`.
    """

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        if base_url is None:
            base_url = os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL
            api_key = api_key or os.environ.get("OPENAI_API_KEY")
        self._key = (api_key or "").strip()
        if base_url == _OPENAI_URL and not self._key:
            raise InputError(
                f"{name} needs a key: set OPENAI_API_KEY, or OPENAI_BASE_URL for another server."
            )
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError("The API key holds a line break or a character outside ASCII. Copy it again.")
        self.name = name
        self._options = dict(options or {})
        self._url = _endpoint(base_url)
        self._place = str(self._url.copy_with(userinfo=b"", query=None))  # Either could hold a secret.
        headers = {"Content-Type": "application/json"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        self._client = httpx2.Client(headers=headers, follow_redirects=False)

    def complete(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec] = (), *, deadline: float | None = None
    ) -> Reply:
        """Give the next turn. Raises DeadlineError after `deadline` seconds."""
        request = chat_completions.write_request(self.name, messages, tools) | self._options
        try:
            return chat_completions.read_reply(self._post(request, Deadline(deadline)))
        except ModelError as error:
            # Servers quote the key that they refuse. Hide it first, so that no cut leaves half of it.
            problem = str(error).replace(self._key, "[key]") if self._key else str(error)
        raise ModelError(f"{self.name} at {self._place} {problem[:_ERROR_LENGTH]}")

    def close(self) -> None:
        """Close the pooled connections."""
        self._client.close()

    def _post(self, request: dict[str, Any], deadline: Deadline) -> str:
        deadline.check()
        left = deadline.left
        timeout = httpx2.Timeout(min(left, _READ_SECONDS), connect=min(left, _CONNECT_SECONDS))
        received = bytearray()
        try:
            with self._client.stream(
                "POST", self._url, content=json.dumps(request), timeout=timeout
            ) as reply:
                for chunk in reply.iter_bytes():
                    deadline.check()  # The timeout is for each read, so a trickle would never meet it.
                    received += chunk
        except httpx2.HTTPError as error:
            deadline.check()
            raise ModelError(f"did not answer: {error!r}. Check that the server is running there.") from None
        body, status = received.decode(errors="replace"), reply.status_code
        if not reply.is_success:
            advice = _ADVICE.get(status) or _ADVICE.get(status // 100, "")
            said = chat_completions.read_error(body).rstrip(".")
            raise ModelError(f"answered {status}: {said}. {advice}".rstrip())
        return body

    def __repr__(self) -> str:
        return f"OpenAIModel({self.name!r}, at {self._place})"


def _endpoint(base_url: str) -> httpx2.URL:
    try:
        url = httpx2.URL(base_url)
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError("The base URL (OPENAI_BASE_URL) must look like http://localhost:8080/v1.")
    return url.copy_with(path=f"{url.path.rstrip('/')}/{chat_completions.PATH}")
