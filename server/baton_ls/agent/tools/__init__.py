"""The agent's tools. Each is the type of its arguments, with a `run`, and a description in prompts/."""

from pydantic import ValidationError

from baton_ls.agent.tools.base import Tool
from baton_ls.agent.tools.bash import Bash
from baton_ls.agent.tools.edit import EditFile, WriteFile
from baton_ls.agent.tools.read import Read
from baton_ls.agent.tools.search import Find, Grep
from baton_ls.agent.tools.state import Diagnostics, Recall, Todo
from baton_ls.errors import BatonError
from baton_ls.providers.base import ToolSpec
from baton_ls.session.entries import ToolCall
from baton_ls.templates import render_prompt
from baton_ls.text import one_line

TOOLS: dict[str, type[Tool]] = {
    tool.__name__.lower().removesuffix("file"): tool
    for tool in (Read, EditFile, WriteFile, Bash, Grep, Find, Diagnostics, Todo, Recall)
}


def tool_specs() -> list[ToolSpec]:
    """Returns the tools as a model is told of them. It blocks, to read their descriptions."""
    return [ToolSpec(name, render_prompt(f"tool-{name}"), tool.parameters()) for name, tool in TOOLS.items()]


def parse_call(call: ToolCall) -> Tool:
    """Raises `BatonError` with what the model needs in order to put the call right."""
    if not (tool := TOOLS.get(call.name)):
        raise BatonError(f"There is no tool {one_line(call.name, 60)!r}. The tools are {', '.join(TOOLS)}.")
    usage = ", ".join(
        name + ("" if field.is_required() else "?") for name, field in tool.model_fields.items()
    )
    remedy = f"Call it again as {call.name}({usage})."
    if call.malformed is not None:
        raise BatonError(f"The arguments are not a JSON object: {one_line(call.malformed, 200)}\n{remedy}")
    # Models often send null for an argument that they mean to leave out.
    given = {name: value for name, value in call.arguments.items() if value is not None}
    try:
        return tool.model_validate(given)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
        raise BatonError(f"Invalid arguments. {'; '.join(problems)}. {remedy}") from None
