"""Server-sent events from bytes, however they are cut.

httpx2's reader drops the `error:` lines on which older builds of llama.cpp report failures.
"""

import re

_ONE_EVENT = re.compile(rb"(?:event:.*\n)?data:(.*)\n\n").fullmatch  # As most chunks are.


class Events:
    """Gives the data of each event. Names are left out, as every format repeats them in the data."""

    def __init__(self) -> None:
        self._unended: list[bytes] = []
        self._data: list[bytes] = []
        self._after_return = False

    def feed(self, chunk: bytes) -> list[bytes]:
        """Give the events that these bytes complete."""
        if not (self._unended or self._data or self._after_return) and (one := _ONE_EVENT(chunk)):
            return [one[1]]
        if self._after_return:
            chunk = chunk.removeprefix(b"\n")
        self._after_return = chunk.endswith(b"\r")
        lines = chunk.splitlines()  # Text would also split at U+2028, which JSON may hold.
        unended = lines.pop() if lines and chunk[-1] not in b"\r\n" else None
        if lines and self._unended:
            lines[0] = b"".join([*self._unended, lines[0]])
            self._unended.clear()
        if unended:
            self._unended.append(unended)
        events = []
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:])
            elif line.startswith(b"error:"):
                events.append(b'{"error":%s}' % line[6:])
            elif not line and self._data:
                events.append(b"\n".join(self._data))
                self._data.clear()
        return events
