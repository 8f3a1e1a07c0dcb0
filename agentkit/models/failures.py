"""What a server's failure means: its message, whether the request was too long, and when to try again."""

import json
import random
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz

from agentkit.errors import ContextError, ModelError

_FIRST_WAIT, _LONGEST_WAIT, _JITTER = 0.5, 8.0, 0.25  # As in OpenAI's and Anthropic's own clients.
_ADVICE = {
    3: "Redirects are not followed, as they could take the key elsewhere: give the final base URL.",
    401: "Check the key.",
    404: "Check the model's name and the base URL.",
    429: "Wait, or check the account's limits.",
}
# No status or code is common to the servers, so an overflow is known by their wording.
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|(prompt|input) is too long|maximum (context|model) length"
    r"|exceed.{0,30}(context (size|window|length|limit)|max_num_tokens|max_seq_len|number of tokens allowed)"
    r"|context (size|window|length).{0,20}exceeded",
    re.IGNORECASE,
)
_WINDOW = re.compile(
    r'(?:"n_ctx": ?|(?:context|model) (?:length|size) (?:is (?:only )?|of |\()|\d (?:tokens )?> '
    r"|(?:tokens allowed|max_num_tokens|max_seq_len) \()(\d{3,9})"
)


def failure(what: str, sent: bytes | bytearray, status: int = 200) -> ModelError:
    """Make the error for a body that reports one. `what` says how it came, as in "answered 400"."""
    body = sent.decode(errors="replace")
    said = f"{what}: {_message(body).rstrip('.')}."
    if status != 429 and _OVERFLOW.search(body):
        window = _WINDOW.search(body)
        return ContextError(said, int(window[1]) if window else None)
    return ModelError(f"{said} {_ADVICE.get(status) or _ADVICE.get(status // 100, '')}".rstrip())


def is_passing(status: int, headers: Mapping[str, str]) -> bool:
    """Say whether the same request may succeed later."""
    told = headers.get("x-should-retry")
    return told == "true" if told in ("true", "false") else status in (408, 409, 429) or status >= 500


def wait_before_retry(failures: int, headers: Mapping[str, str]) -> float:
    """Give the seconds that the server asks for, or else a wait that doubles with each failure."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d+(\.\d*)?", asked := headers.get(name, "")):
            return float(asked) * unit
    if (date := parsedate_tz(headers.get("retry-after", ""))) and date[0] <= 9999:
        return max(0.0, mktime_tz(date) - time.time())
    return min(_FIRST_WAIT * 2.0 ** (failures - 1), _LONGEST_WAIT) * (1 - _JITTER * random.random())


def _message(body: str) -> str:
    try:
        data = json.loads(body)
    except (ValueError, RecursionError):
        data = None
    match data:
        case (
            {"error": {"message": str(text)} | str(text)}
            | [{"error": {"message": str(text)}}, *_]
            | {"response": {"error": {"message": str(text)}}}
            | {"message": str(text)}
        ):
            return text
    return " ".join(body.split()) or "an empty body"
