"""What a tool is, and what it has to work with."""

import asyncio
import functools
from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from baton_ls.agent.approvals import Approvals, Need, ReadAccess, RunCommand, WriteAccess
from baton_ls.agent.output import Output
from baton_ls.agent.runner import Turn
from baton_ls.agent.textfiles import TextFiles
from baton_ls.session.entries import ToolCall, ToolResult


@dataclass(slots=True, kw_only=True)
class Invocation:
    """One call being run, with all that its tool may use."""

    turn: Turn
    files: TextFiles
    approvals: Approvals
    call: ToolCall
    reply_id: int  # of the reply that made the call
    output: Output  # becomes the result's text
    result: ToolResult  # the tool fills in what it knows, such as the exit code
    started: bool = False

    async def start(self, need: Need | None = None) -> None:
        """A tool calls this before it acts or tells the model anything."""
        if need:
            await self.approvals.require(self.call, need)
        if isinstance(need, WriteAccess | RunCommand):
            await self.turn.before_change(need.diff if isinstance(need, WriteAccess) else None)
        self.started = True
        self.turn.listener.running(self.call)

    async def start_reading(self, name: str) -> Path:
        path = await self.files.locate(name)
        await self.start(ReadAccess(path, name))
        return path

    async def say(self, text: str) -> None:
        await asyncio.to_thread(self.output.write, text)


class Arguments(BaseModel):
    # An argument that is silently ignored, such as a folder to run in, would change what the call means.
    model_config = ConfigDict(extra="forbid", defer_build=True, coerce_numbers_to_str=True)


class Tool(Arguments):
    only_reads: ClassVar[bool] = False  # so it may run beside its neighbours

    @abstractmethod
    async def run(self, use: Invocation) -> None:
        """Writes its result to `use`. Raises `BatonError` with what to tell the model."""

    @classmethod
    @functools.cache
    def parameters(cls) -> dict[str, Any]:
        schema = cls.model_json_schema()
        return _plain(schema, schema.get("$defs", {}))


def _plain(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Returns the schema with only the keywords that every provider accepts, and references written out."""
    schema = definitions.get(schema.get("$ref", "").rpartition("/")[2], schema)
    plain = {key: schema[key] for key in ("type", "enum", "required") if key in schema}
    if "items" in schema:
        plain["items"] = _plain(schema["items"], definitions)
    if "properties" in schema:
        plain["properties"] = {name: _plain(each, definitions) for name, each in schema["properties"].items()}
    return plain
