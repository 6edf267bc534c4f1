"""Earlier work as MCP tools, so that another agent can pull it in by itself. Nothing is changed."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from baton_ls import __version__
from baton_ls.agent.ports import Answer, NoEditor, Question
from baton_ls.brief.masking import safe_text
from baton_ls.errors import BatonError
from baton_ls.host.events import Event, Report
from baton_ls.host.host import Host, LiveSession
from baton_ls.mcp.tools import Tools
from baton_ls.templates import render_prompt


def serve(workspace: Path) -> None:
    """On standard input and output, until the client leaves."""
    asyncio.run(_serve(Host(workspace, _Unattended())))


async def _serve(host: Host) -> None:
    server, tools = MCPServer("baton", version=__version__, log_level="WARNING"), Tools(host)
    for tool in (tools.list_sessions, tools.handoff, tools.recall, tools.check):
        server.add_tool(
            _masked(tool),
            description=render_prompt(f"mcp-{tool.__name__.replace('_', '-')}"),
            annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False),
            structured_output=False,
        )
    try:
        await server.run_stdio_async()
    finally:
        await host.aclose()


def _masked(tool: Callable[..., Awaitable[str]]) -> Callable[..., Awaitable[str]]:
    @functools.wraps(tool)
    async def call(**arguments: object) -> str:
        try:
            return safe_text(await tool(**arguments))
        except BatonError as error:
            raise ToolError(safe_text(str(error))) from None

    return call


class _Unattended:
    """No turn runs here, so there is nothing to show and no one to ask."""

    editor = NoEditor()

    def emit(self, live: LiveSession, event: Event) -> None:
        pass

    async def ask(self, live: LiveSession, question: Question) -> Answer:
        raise BatonError("No one can approve that over MCP")

    @contextmanager
    def progress(self, title: str, cancel: Callable[[], object]) -> Iterator[Report]:
        yield lambda *_: None
