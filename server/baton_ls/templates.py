"""Prompts: one Markdown template each, which a file of the same name in BATON_HOME/prompts replaces."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING

from baton_ls.errors import BatonError
from baton_ls.home import home

if TYPE_CHECKING:
    import jinja2

# The second place serves checkouts without symlinks.
_SHIPPED = [Path(__file__).parent / "prompts", Path(__file__).parents[2] / "prompts"]


def render_prompt(name: str, /, **values: object) -> str:
    import jinja2  # slow to import, and a run with no model never needs it

    try:
        return _environment(home() / "prompts").get_template(f"{name}.md").render(values).strip()
    except (jinja2.TemplateError, UnicodeDecodeError) as error:
        raise BatonError(f"Cannot use the prompt {name}.md in {home() / 'prompts'}: {error}") from error


@functools.cache
def _environment(overrides: Path) -> "jinja2.Environment":
    import jinja2

    return jinja2.Environment(
        loader=jinja2.FileSystemLoader([overrides, *_SHIPPED], encoding="utf-8-sig"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def read_prompt(name: str) -> str:
    """Returns a prompt as it is written, for a caller that cannot wait for Jinja to load."""
    paths = (folder / f"{name}.md" for folder in [home() / "prompts", *_SHIPPED])
    return next(filter(Path.is_file, paths)).read_text(encoding="utf-8-sig", errors="replace").strip()
