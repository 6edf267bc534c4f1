"""What a tool is, and what it has to work with."""

import asyncio
import functools
import os
from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from baton_ls.agent.approvals import Approvals, Need
from baton_ls.agent.output import Output
from baton_ls.agent.ports import Editor, Listener
from baton_ls.agent.visible import visible
from baton_ls.errors import BatonError
from baton_ls.session.entries import ToolCall
from baton_ls.session.stored import Session
from baton_ls.settings import Settings


@dataclass(frozen=True, slots=True)
class Bench:
    """What all the calls of a turn share."""

    session: Session
    workspace: Path  # as the editor spells it
    root: Path  # its real path
    settings: Settings
    editor: Editor
    approvals: Approvals


@dataclass(slots=True)
class Job:
    """One call being run."""

    bench: Bench
    call: ToolCall
    output: Output
    listener: Listener
    started: bool = False
    exit_code: int | None = None

    async def start(self, need: Need | None = None) -> None:
        """A tool calls this before it acts or tells the model anything."""
        if need is not None:
            await self.bench.approvals.require(self.call, need)
        self.started = True
        self.listener.running(self.call)

    async def locate(self, path: str) -> Path:
        """Where a path really leads, through `..`, `~` and symlinks."""
        if visible(path) != path or "\n" in path:
            raise BatonError(f"A path cannot hold hidden characters: {path!a}")
        return await asyncio.to_thread(_real, self.bench.root, path)

    async def say(self, text: str) -> None:
        await asyncio.to_thread(self.output.write, text)


def _real(root: Path, path: str) -> Path:
    # Path.resolve and Path.expanduser raise on a symlink loop and on a name such as "~draft".
    real = Path(os.path.realpath(root / os.path.expanduser(path)))  # noqa: PTH111
    # At a loop, realpath leaves the rest of the path unresolved, so it could hide a link that leads out.
    if any(part.is_symlink() for part in (real, *real.parents)):
        raise BatonError(f"{path} runs through a loop of symlinks")
    return real


class Arguments(BaseModel):
    # An argument that is silently ignored, such as a folder to run in, would change what the call means.
    model_config = ConfigDict(extra="forbid", defer_build=True, coerce_numbers_to_str=True)


class Tool(Arguments):
    only_reads: ClassVar[bool] = False  # so it may run beside its neighbours

    @abstractmethod
    async def run(self, job: Job) -> None:
        """Writes its result to the job. Raises `BatonError` with what to tell the model."""

    @classmethod
    @functools.cache
    def parameters(cls) -> dict[str, Any]:
        schema = cls.model_json_schema()
        return _plain(schema, schema.get("$defs", {}))


def _plain(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Only the keywords that every provider accepts, with references written out."""
    schema = definitions.get(schema.get("$ref", "").rpartition("/")[2], schema)
    plain = {key: schema[key] for key in ("type", "enum", "required") if key in schema}
    if "items" in schema:
        plain["items"] = _plain(schema["items"], definitions)
    if "properties" in schema:
        plain["properties"] = {name: _plain(each, definitions) for name, each in schema["properties"].items()}
    return plain
