"""The gate: what a model wrote is held against the log and the workspace before it is committed.

It checks names and copied text, which code can be sure of. It never judges what an item means.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from baton_ls.brief.evidence import Evidence, Speaker, plain, source_of
from baton_ls.brief.excerpt import size_of
from baton_ls.brief.facts.diagnostics import diagnostic_lines
from baton_ls.brief.history import History
from baton_ls.brief.likeness import alike
from baton_ls.brief.lint.files import WorkspaceFiles
from baton_ls.brief.lint.self_reference import handoff_as_work, is_about_handoffs
from baton_ls.brief.masking import MASK
from baton_ls.brief.mentions import mentions
from baton_ls.brief.model import Brief, Item, Section
from baton_ls.brief.quoting import blanked, code_spans
from baton_ls.text import one_line

_READ_AS_ORDERS: tuple[Section, ...] = ("goal", "constraints", "in_progress", "pending", "next")
_RECORDS: tuple[Section, ...] = ("done", "blocked", "context", "notes")  # elsewhere a symbol may be planned
_SYMBOL = re.compile(r"[^\W\d]\w*(?:(?:\.|::|#|->)[^\W\d]\w*)*(?:\(.*\))?")
_QUOTED = re.compile(r'"([^"\n]{12,300})"|“([^”\n]{12,300})”')
_ERROR = re.compile(
    r"(?i)(?:error|exception|fatal|panic\w*)(?:\[\w+\]| \w+\d)?: |^(?:cannot|failed|no such) "
)
_PHRASE = 28  # bytes, or about five words
_SHORTEST_PHRASE = 16


@dataclass(frozen=True, slots=True)
class Checked:
    brief: Brief
    notices: list[str]


def check(brief: Brief, earlier: Brief, history: History) -> Checked:
    """Marks or drops the items that are new or changed since `earlier`. It blocks."""
    unchanged = set(earlier.items)
    fresh = [item for item in brief.items if item.author == "model" and item not in unchanged]
    gate, log, covers = _Gate(fresh, brief, history), history.log, history.position(earlier.covers)
    gate.evidence.read(log.entries(after=covers))
    if covers and (doubted := [item for item in fresh if gate.judged(item) is None or gate.doubts(item)]):
        gate.evidence.look_back(log, covers, {phrase for item in doubted for phrase in _phrases(item)})
    judged = {item.id: gate.judged(item) for item in fresh}
    items = [kept for item in brief.items if (kept := judged.get(item.id, item))]

    notices = [
        f"Left out a constraint that came from tool output: {one_line(item.text, 120)}"
        for item in fresh
        if item.section == "constraints" and gate.is_copied(item)
    ]
    if marked := sum(bool(item and item.unverified) for item in judged.values()):
        notices.append(f"Marked as unverified: {marked} of the {len(fresh)} items that the model wrote.")
    return Checked(replace(brief, items=tuple(items)), notices)


class _Gate:
    def __init__(self, items: list[Item], brief: Brief, history: History) -> None:
        self._workspace, self._cited = history.log.header.workspace, history.cited
        with history.facts() as facts:
            passages = (each for turn in facts.conversation.turns for each in turn.passages)
            tickets = {each.entry for each in passages if each.kind == "ticket"}
        self._files = WorkspaceFiles.of(Path(self._workspace)) if self._workspace else None
        self._pins = [pin.text for pin in history.pins]
        self._about_handoffs = any(is_about_handoffs(i.text) for i in brief.items if i.section == "goal")
        self._claims = {item.id: self._claims_of(item) for item in items}
        self.evidence = Evidence(
            wanted={part for claims in self._claims.values() for parts in claims.values() for part in parts},
            phrases={phrase for item in items for phrase in _phrases(item)},
            tickets=tickets,
        )

    def judged(self, item: Item) -> Item | None:
        if handoff_as_work(item.text, about_handoffs=self._about_handoffs and item.section != "goal"):
            return None
        if (item.section == "constraints" and self.is_copied(item)) or self._stands_outside(item):
            return None
        evidence = self.evidence
        asked_in = source_of(item.text, evidence.users_passages)
        said_in = source_of(item.text, evidence.agents_passages)
        named = (evidence.found.get(part, 0) for parts in self._claims[item.id].values() for part in parts)
        # Only later words close a rule, so a rule's source is the user's entry or none.
        is_order = item.section in ("goal", "constraints")
        source = self._cited((asked_in if is_order else said_in or asked_in or max(named, default=0)) or 0)
        return replace(
            item,
            text=self._relative(item.text),
            sources=item.sources or ((source,) if source else ()),
            unverified=one_line("; ".join(self.doubts(item)), 300),
        )

    def doubts(self, item: Item) -> list[str]:
        unseen = [
            one_line(name, 60)
            for name, parts in self._claims[item.id].items()
            if not all(part in self.evidence.found for part in parts) and not self._exists(name)
        ]
        doubts = [f"{', '.join(unseen)} not seen in the session"] if unseen else []
        doubts += (
            f"{each.path} exists"
            for each in mentions(item.text, item.section)
            if each.claim in ("missing", "deleted") and self._files and self._files.exact(each.path)
        )
        return [*doubts, "copied from tool output"] if self.is_copied(item) else doubts

    def is_copied(self, item: Item) -> bool:
        """Returns whether an order's wording came from a tool. A ticket may set a task, but no rule."""
        return self._comes_from("tool", item) or (
            item.section == "constraints" and self._comes_from("ticket", item)
        )

    def _stands_outside(self, item: Item) -> bool:
        """Returns whether the item repeats a pin or a rule file, and so would outlive a change to that."""
        is_pinned = any(alike(_uncited(item.text), pin) for pin in self._pins)
        return is_pinned or (item.section == "constraints" and self._comes_from("rules", item))

    def _comes_from(self, speaker: Speaker, item: Item) -> bool:
        phrases = _phrases(item)
        return sum(self.evidence.origin(phrase) == speaker for phrase in phrases) * 2 >= len(phrases) > 0

    def _relative(self, text: str) -> str:
        """Models copy whole paths from their tools, and those are false in any other clone."""
        root = self._workspace.rstrip("/")
        return re.sub(rf"(?<![\w/.:]){re.escape(root)}/(?=[\w.])", "", text) if root else text

    def _exists(self, name: str) -> bool:
        return bool(self._files and " " not in name and self._files.find(name))

    def _claims_of(self, item: Item) -> dict[str, list[str]]:
        """Maps each path, symbol and error in the item to the strings that must occur in the log."""
        claims: dict[str, list[str]] = {}
        paths = mentions(item.text, item.section)
        for path in (each.path for each in paths if each.claim == "present"):
            relative = path.removeprefix(self._workspace + "/") if self._workspace else path
            relative = relative.removeprefix("./").strip("/")
            # With no workspace to ask, a folder entered in the shell and a name used there will do.
            claims[path] = [relative] if self._files else list(filter(None, relative.rsplit("/", 1)))
        spans = code_spans(item.text)
        quotations = [plain or curly for plain, curly in _QUOTED.findall(blanked(item.text, spans))]
        for code in (item.text[start:end].strip("`~ ") for start, end in spans):
            is_file = any(each.path in code and each.claim != "unstated" for each in paths)
            if _SYMBOL.fullmatch(code) and not is_file and item.section in _RECORDS:
                claims[code] = re.findall(r"\w+", code.partition("(")[0])
            else:
                quotations += diagnostic_lines(code) if "\n" in code else [code]
        for error in filter(_ERROR.search, quotations):
            pieces = re.split(rf"…|\.\.\.|{re.escape(MASK)}|\ufffc+", error)
            claims[error] = [" ".join(piece.split()).rstrip(".") for piece in pieces if piece.strip(". ")]
        return claims


def _phrases(item: Item) -> set[str]:
    """Stretches of an order's text. A step's code is left out, since commands are meant to be copied."""
    if item.section not in _READ_AS_ORDERS:
        return set()
    text = item.text if item.section == "constraints" else blanked(item.text, code_spans(item.text))
    said = plain(_uncited(text)).rstrip(".。")[:400]
    size = size_of(said)
    if size < (_SHORTEST_PHRASE if item.section == "constraints" else _PHRASE):
        return set()
    length = min(_PHRASE * len(said) // size, len(said))
    runs = (said[at : at + length] for at in range(0, len(said) - length + 1, length // 2))
    return {run for run in runs if "\ufffc" not in run}


def _uncited(text: str) -> str:
    return re.sub(r" ?\(e\d+(?:, ?e\d+)*\)", "", text)
