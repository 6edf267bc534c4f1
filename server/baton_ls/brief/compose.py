"""From the facts and what a model wrote to one document within a budget."""

from collections.abc import Iterable
from dataclasses import dataclass

from baton_ls.brief.facts import Facts
from baton_ls.brief.masking import mask
from baton_ls.brief.model import Brief, Item, Section
from baton_ls.brief.render import render
from baton_ls.brief.repo import RepoState
from baton_ls.session.entries import Layout, Pin
from baton_ls.text import one_line
from baton_ls.tokens import count_tokens


@dataclass(frozen=True, slots=True)
class Composition:
    items: list[Item]
    text: str
    brief: Brief
    over_budget: bool
    short_summary: str


def compose(
    facts: Facts,
    brief: Brief,
    *,
    layout: Layout,
    budget: int,
    repo: RepoState | None = None,
    focus: str = "",
    pins: Iterable[Pin] = (),
) -> Composition:
    def fact(name: str, section: Section, text: str, source: int) -> Item:
        return Item(id=f"{name}{source}", section=section, text=mask(text), author="fact", sources=(source,))

    asked = [(source, one_line(mask(text), 400)) for source, text in facts.requests.items()]
    items = [fact("u", "goal", f"“{text}”", source) for source, text in asked[:1]]
    items += [fact("p", "constraints", pin.text, pin.id) for pin in pins]
    items += [fact("n", "next", f"Continue with: “{text}”", source) for source, text in asked[-1:]]
    items += brief.items
    items += [fact("f", "done", f"Changed `{path}`", source) for path, source in facts.files.items()]
    text = render(items, layout)
    return Composition(items, text, brief, count_tokens(text) > budget, asked[-1][1] if asked else "")
