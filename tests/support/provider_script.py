"""What a test tells the scripted provider to do, and what it can ask afterwards."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass
class Reply:
    text: str = ""
    calls: Sequence[tuple[str, dict | str]] = ()  # arguments given as a string are sent as they are
    thinking: str = ""
    stop: str = ""  # "length", "refusal" or a server's own word; otherwise it follows from the calls
    usage: bool = True
    delay: float = 0.0  # seconds before the first byte
    chunks: int = 3  # pieces that each text arrives in
    pause: float = 0.0  # seconds between pieces
    hold: threading.Event | None = None  # after its first piece, the stream waits for this
    cost: float = 0.0  # reported beside the usage, as OpenRouter does
    explanation: str = ""  # of a refusal, on Anthropic's API


@dataclass
class Fault:
    """An HTTP error, or with `status=200` an error event inside the stream.

    Baton retries 429, 5xx and broken streams, so give `times` to make such a fault outlast the retries.
    """

    status: int = 500
    message: str = ""
    code: str = ""  # such as "insufficient_quota"
    after: Reply | None = None  # with status 200: most of this reply comes first
    cut: Reply | None = None  # most of this reply, and then the connection drops
    empty: bool = False  # a 200 with no body
    body: bytes | None = None  # exactly these bytes, with `status`
    headers: dict[str, str] = field(default_factory=lambda: {"retry-after-ms": "1"})
    times: int = 1
    delay: float = 0.0


@dataclass
class Received:
    api: str  # one of the three APIs, or "remote"
    path: str
    headers: dict[str, str]  # names in lower case
    raw: bytes
    body: dict
    start: float
    end: float | None = None
    system: str = ""
    tools: list[str] = field(default_factory=list)  # their names
    messages: list[tuple[str, str]] = field(default_factory=list)  # role (user, assistant, tool) and text
    images: int = 0
    max_output: int = 0
    tool_choice: str = "auto"
    compacting: bool = False  # asks for the provider's own compaction
    tokens: int = 0
    cached: int = 0  # tokens at the start that an earlier request had too
    refusal: str = ""  # why it was rejected as invalid
    closed: bool = False  # the client hung up before the reply had ended

    @property
    def text(self):
        return "\n\n".join([self.system, *(text for _, text in self.messages)])

    @property
    def last(self):
        return self.messages[-1][1] if self.messages else ""


class RefusalError(Exception):
    def __init__(self, message, code="", status=400):
        self.fault = Fault(status=status, message=message, code=code, headers={})
