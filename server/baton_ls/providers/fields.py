"""Reading JSON from a server that may send any shape."""

import json
from typing import Any


class Fields:
    """A JSON object. A field that is missing, null or of the wrong type reads as empty."""

    __slots__ = ("raw",)

    def __init__(self, value: object) -> None:
        self.raw: dict[str, Any] = value if isinstance(value, dict) else {}

    @classmethod
    def parse(cls, text: str | bytes) -> "Fields | None":
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            return None
        # Gemini wraps an error in a list.
        return cls(value[0] if isinstance(value, list) and value else value)

    def __bool__(self) -> bool:
        return bool(self.raw)

    def __getitem__(self, name: str) -> "Fields":
        return Fields(self.raw.get(name))

    def text(self, name: str) -> str:
        value = self.raw.get(name)
        return value if isinstance(value, str) else ""

    def count(self, name: str) -> int:
        return int(self.amount(name) or 0)

    def amount(self, name: str) -> float | None:
        value = self.raw.get(name)
        return float(value) if isinstance(value, int | float) and 0 <= value < 2**31 else None

    def each(self, name: str) -> list["Fields"]:
        value = self.raw.get(name)
        return [Fields(item) for item in value] if isinstance(value, list) else []

    def only(self, *names: str) -> dict[str, Any]:
        return {name: self.raw[name] for name in names if self.raw.get(name)}
