"""One version of an open handoff document, and the answers about it. Everything here blocks."""

from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from baton_ls.brief.lint import findings
from baton_ls.brief.lint.document import Document, Finding, Fix, Range
from baton_ls.brief.lint.files import WorkspaceFiles
from baton_ls.brief.lint.recognise import is_handoff
from baton_ls.brief.masking import mask
from baton_ls.brief.parse import Heading, ParsedItem
from baton_ls.errors import BatonError
from baton_ls.host.documents.saved import items_of, source_places, workspace_of
from baton_ls.host.documents.sources import Source, sources_of
from baton_ls.lsp.language.buffer import Positions
from baton_ls.lsp.protocol import CONTINUE_ELSEWHERE
from baton_ls.text import code_block, one_line
from baton_ls.thread.records import is_discarded, record_at

MAX_DIAGNOSTICS = 200
_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


def read_handoff(
    server: LanguageServer, uri: str, version: int | None, text: str, earlier: "Analysis | None"
) -> "Analysis | None":
    name = str(_path(uri) or "")
    return Analysis(server, uri, version, text, earlier) if is_handoff(name, text) else None


class Analysis:
    def __init__(
        self, server: LanguageServer, uri: str, version: int | None, text: str, earlier: "Analysis | None"
    ) -> None:
        self._uri, self._version, self._client = uri, version, server.client_capabilities
        self._has_terminal = bool(getattr(server, "options", {}).get("terminal"))
        self._positions = Positions(text, server.workspace.position_codec)
        self._record = record_at(text, _path(uri))
        folders = [folder.uri for folder in server.workspace.folders.values()]
        current = _path(next(iter(folders), server.workspace.root_uri or ""))
        files = WorkspaceFiles.of(workspace_of(self._record, _path(uri), current))
        listed = earlier._files if earlier else None
        self._files: WorkspaceFiles | None = (
            listed if listed and files and listed.root == files.root else files
        )
        try:
            self._document: Document = Document(text, earlier._document if earlier else None)
            found = findings(self._document, self._files)
        except BatonError as error:
            self._document = Document("")
            found = [Finding(self._document.lines(0), "error", "too-long", str(error))]
        self._findings = sorted(found, key=lambda each: each.severity != "error")[:MAX_DIAGNOSTICS]
        self.diagnostics = [
            types.Diagnostic(
                self._range(each.range), each.message, _SEVERITIES[each.severity], each.code, source="baton"
            )
            for each in self._findings
        ]

    def code_actions(self, params: types.CodeActionParams) -> list[types.CodeAction]:
        """Returns the fixes for every line in the range, so that the cursor need not sit on the word."""
        if params.context.only and not {"", types.CodeActionKind.QuickFix} & set(params.context.only):
            return []
        actions = {
            fix: types.CodeAction(
                fix.title, types.CodeActionKind.QuickFix, [diagnostic], edit=self._edit(fix)
            )
            for finding, diagnostic in zip(self._findings, self.diagnostics, strict=True)
            if finding.range.start.line <= params.range.end.line
            and params.range.start.line <= finding.range.end.line
            for fix in finding.fixes
        }
        return list(actions.values())

    def code_lenses(self, _: types.CodeLensParams) -> list[types.CodeLens]:
        if is_discarded(self._document.text, _path(self._uri)):
            return []
        record = record_at(self._document.text, _path(self._uri))  # a draft may have been settled since
        commands = (
            {"baton.accept": "Accept", "baton.discard": "Discard"}
            if record and record.is_draft
            else {"baton.continue": "Continue in a new session"}
        )
        if self._has_terminal and "baton.continue" in commands:
            commands[CONTINUE_ELSEWHERE] = "Continue in another agent"
        top = self._range(self._document.lines(0))
        return [
            types.CodeLens(top, types.Command(title, command, arguments=[{"uri": self._uri}]))
            for command, title in commands.items()
        ]

    def links(self, _: types.DocumentLinkParams) -> list[types.DocumentLink]:
        links = []
        for mention, where in self._document.mentions:
            if self._files and (path := self._files.find(mention.path, mention.folder)):
                place = f"#L{mention.line}" if mention.line else ""
                place += f",{mention.column}" if mention.column else ""
                links.append(types.DocumentLink(self._range(where), path.as_uri() + place))
        return links

    def hover(self, params: types.HoverParams) -> types.Hover | None:
        item = self._document.item_at(params.position.line)
        if not item or not (sources := self._sources(item)):
            return None
        client = self._client.text_document
        if client and client.hover and types.MarkupKind.Markdown in (client.hover.content_format or ()):
            kind, parts = (
                types.MarkupKind.Markdown,
                [f"**{s.label}**\n{code_block(s.excerpt, 'text')}" for s in sources],
            )
        else:
            kind, parts = types.MarkupKind.PlainText, [f"{s.label}\n{s.excerpt}" for s in sources]
        where = self._range(self._document.lines(item.line, item.end_line))
        return types.Hover(types.MarkupContent(kind, "\n\n".join(parts)), where)

    def definition(self, params: types.DefinitionParams) -> list[types.Location] | None:
        """Leads from a path to its file, and from the rest of an item to its source messages."""
        cursor = params.position.line, self._positions.column(params.position)
        for mention, where in self._document.mentions:
            path = (
                self._files.find(mention.path, mention.folder)
                if self._files and where.start <= cursor <= where.end
                else None
            )
            if path and path.is_file():
                return [_location(path, max(mention.line - 1, 0), max(mention.column - 1, 0))]
        item = self._document.item_at(params.position.line)
        if not item or not self._record or not (sources := self._sources(item)):
            return None
        return [_location(path, line) for path, line in source_places(self._record, sources)]

    def outline(self, _: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
        document = self._document
        top: list[types.DocumentSymbol] = []
        trail = [(0, top)]  # the headings that enclose this point: each one's level and children
        parts: list[Heading | ParsedItem] = [*document.headings, *document.items]
        for part in sorted(parts, key=lambda each: each.line):
            if isinstance(part, ParsedItem):
                trail[-1][1].append(
                    self._symbol(part.text, types.SymbolKind.String, part.line, part.end_line)
                )
                continue
            trail = [each for each in trail if each[0] < part.level]
            symbol = self._symbol(part.title, types.SymbolKind.Namespace, part.line, document.end_of(part))
            trail[-1][1].append(symbol)
            children: list[types.DocumentSymbol] = []
            symbol.children = children
            trail.append((part.level, children))
        return top

    def _symbol(self, text: str, kind: types.SymbolKind, line: int, end: int) -> types.DocumentSymbol:
        name = (
            one_line(mask(text).replace("**", ""), 80) or "…"
        )  # VS Code drops the outline over an empty name
        lines = self._document.lines
        return types.DocumentSymbol(name, kind, self._range(lines(line, end)), self._range(lines(line)))

    def _sources(self, item: ParsedItem) -> tuple[Source, ...]:
        shown = (each.text for each in self._document.items)
        return sources_of(item.text, items_of(self._record), shown) if self._record else ()

    def _edit(self, fix: Fix) -> types.WorkspaceEdit:
        edits = [types.TextEdit(self._range(edit.range), edit.text) for edit in fix.edits]
        client = self._client.workspace
        if not (client and client.workspace_edit and client.workspace_edit.document_changes):
            return types.WorkspaceEdit(changes={self._uri: edits})
        versioned = types.OptionalVersionedTextDocumentIdentifier(self._uri, self._version)
        return types.WorkspaceEdit(document_changes=[types.TextDocumentEdit(versioned, edits)])

    def _range(self, where: Range) -> types.Range:
        return types.Range(self._positions.to_client(*where.start), self._positions.to_client(*where.end))


def _path(uri: str) -> Path | None:
    path = to_fs_path(uri)
    return Path(path) if path else None


def _location(path: Path, line: int, column: int = 0) -> types.Location:
    start = types.Position(line, column)
    return types.Location(path.as_uri(), types.Range(start, start))
