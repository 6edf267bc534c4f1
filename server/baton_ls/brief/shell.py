"""From the text of a shell command to its simple commands. The facts and the approvals both read it."""

import functools
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

# On broken syntax the grammar takes time and memory by the square of the length. A longer command counts as
# dynamic, and is parsed only if it is this short without the text of its here-documents.
MAX_CHARACTERS = 8000
_HEREDOC = re.compile(r"<<-? ?(['\"]?)(\w{1,40})\1[^\n]{0,1000}\n")
_JOINERS = {"&&", "||", "|", "|&", ";", "&"}
_SIMPLE = {"command", "declaration_command", "unset_command", "test_command", "variable_assignment"}
_REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
# Syntax that does nothing but what it spells. Everything else makes a script dynamic.
_PLAIN = _REDIRECTS | {
    *("program", "list", "pipeline", "subshell", "redirected_statement", "negated_command", "comment"),
    *("command", "command_name", "variable_assignment", "variable_name", "file_descriptor"),
    *("word", "number", "string", "string_content", "raw_string", "concatenation"),
    *("heredoc_start", "heredoc_body", "heredoc_content", "heredoc_end"),
}
# The grammar and bash split words differently at these, so they are never taken at face value.
_MISREAD = re.compile(r"\\(?<=[^ \t]\\)\n|\n\\|\\[ \t]|[\x00-\x08\x0b-\x1f]")
_CONTINUATION = re.compile(rb"^(?:[ \t]*\\\r?\n)+")
_MENDS = 3  # times that a command is parsed again, with a semicolon at each line end that was missed
_SPECIAL = re.compile(r"[~*?\[{\\]")


@dataclass(frozen=True, slots=True)
class Redirect:
    operator: str  # >, >>, <, >&, &> and so on, without the descriptor
    target: str

    @property
    def writes(self) -> bool:
        copies = self.operator == ">&" and (self.target.isdigit() or self.target == "-")
        return ">" in self.operator and not copies and self.target not in ("", "/dev/null")


@dataclass(slots=True)
class Command:
    words: list[str] = field(default_factory=list)  # unquoted; expansions stay as they were typed
    assignments: list[str] = field(default_factory=list)  # NAME=value before the program
    redirects: list[Redirect] = field(default_factory=list)
    heredocs: list[str] = field(default_factory=list)  # here-strings too
    joiner: str = ""  # what stands before it: &&, ||, |, |&, ; or &; empty at the start of a line
    globs: bool = False  # an unquoted *, ?, [, { or leading ~, which the shell may turn into other words


@dataclass(frozen=True, slots=True)
class Script:
    commands: list[Command]  # in order; those in substitutions, loops and functions too
    # What runs may differ from `commands`: an expansion, a substitution, control flow or a syntax error.
    dynamic: bool


@functools.lru_cache(maxsize=256)  # agents run the same few commands over and over
def parse_shell(text: str) -> Script:
    """Returns the commands of a script. The result is shared, so copy what you change."""
    if len(text) <= MAX_CHARACTERS:
        return _parse(text)
    outline, bodies = _without_heredocs(text)
    commands = _parse(outline).commands if len(outline) <= MAX_CHARACTERS else []
    for command in commands:
        command.heredocs = [bodies.get(each, each) for each in command.heredocs]
    return Script(commands, dynamic=True)


def _without_heredocs(text: str) -> tuple[str, dict[str, str]]:
    """Replaces each here-document by a short line. Returns the command, and the texts by that line."""
    pieces, bodies, at = [], dict[str, str](), 0
    while opening := _HEREDOC.search(text, at):
        closing = re.compile(rf"^\t*{opening[2]}$", re.MULTILINE).search(text, opening.end())
        if not closing or len(bodies) > MAX_CHARACTERS:
            break
        line = f"heredoc-{len(bodies)}\n"
        bodies[line] = text[opening.end() : closing.start()]
        pieces += [text[at : opening.end()], line]
        at = closing.start()
    return "".join([*pieces, text[at:]]), bodies


def _parse(text: str, mends: int = _MENDS) -> Script:
    source = text.encode("utf-8", "replace")
    root = Parser(_bash()).parse(source).root_node
    missed: set[int] = set()
    commands: list[Command] = []
    dynamic, joiner = root.has_error or bool(_MISREAD.search(text)), ""
    owners: dict[int, Command] = {}  # by the node's id: the command that its redirects belong to
    may_expand = "$" in text or "`" in text
    stack = [(child, root) for child in reversed(root.children)]  # && chains nest deeper than Python recurses
    while stack:
        node, parent = stack.pop()
        kind = node.type
        if not node.is_named:
            joiner = kind if kind in _JOINERS else joiner
            continue
        dynamic = dynamic or kind not in _PLAIN or (may_expand and _expands(node))
        if b"\n" in source and (kind in _SIMPLE or kind == "file_redirect"):
            missed.update(_missed_line_ends(node, source))
        if kind in _SIMPLE and parent.type not in _SIMPLE:
            commands.append(_simple(node, joiner))
            owners[node.id], joiner = commands[-1], ""
        elif kind in _REDIRECTS:
            # The grammar hangs the redirect of `a && b > f` on the whole list; bash gives it to b.
            owner = owners.get(parent.id) or owners.get(_last_command(parent))
            if not owner:
                commands.append(owner := Command())
            owners[node.id] = owners[parent.id] = owner
            _redirect(node, owner)
        if kind != "word":
            stack += [(child, node) for child in reversed(node.children)]
    if missed and mends:
        pieces = (source[start:end] for start, end in itertools.pairwise([0, *sorted(missed), len(source)]))
        return _parse(b";".join(pieces).decode(), mends - 1)
    return Script(commands, dynamic or bool(missed))


def _missed_line_ends(node: Node, source: bytes) -> Iterator[int]:
    """Yields where the grammar ran on into the next line, as it does after a pipeline of three programs."""
    for word, following in itertools.pairwise(each for each in node.children if each.type != "comment"):
        if b"\n" in _CONTINUATION.sub(b"", source[word.end_byte : following.start_byte + 1]):
            yield word.end_byte


def _last_command(statement: Node) -> int:
    node = statement.child_by_field_name("body")
    while node and node.type not in _SIMPLE:
        inner = [child for child in node.named_children if child.type not in {*_REDIRECTS, "comment"}]
        node = inner[-1] if inner else None
    return node.id if node else 0


def _expands(node: Node) -> bool:
    """Returns whether the shell expands the node. The grammar misses some cases, as in here-documents."""
    if node.type == "heredoc_body" and node.parent:
        start = next((_text(child) for child in node.parent.children if child.type == "heredoc_start"), "")
        if re.search(r"['\"\\]", start):
            return False
    elif node.type not in ("word", "string_content"):
        return False
    return bool(re.search(r"`|\$[\w({\[]", re.sub(r"\\.", "", _text(node))))


def _simple(node: Node, joiner: str) -> Command:
    command = Command(joiner=joiner)
    for child in [node] if node.type == "variable_assignment" else node.children:
        if child.type == "variable_assignment" and not command.words:
            command.assignments.append(_word(child, command))
        elif child.type not in _REDIRECTS:
            command.words.append(_word(child, command))
    return command


def _redirect(node: Node, command: Command) -> None:
    if node.type == "heredoc_redirect":
        command.heredocs += [_text(child) for child in node.children if child.type == "heredoc_body"]
        command.words += [_word(child, command) for child in node.children_by_field_name("argument")]
        return
    words = [_word(child, command) for child in node.named_children if child.type != "file_descriptor"]
    if node.type == "herestring_redirect":
        command.heredocs += words
        return
    operator = next((child.type for child in node.children if not child.is_named), ">")
    command.redirects.append(Redirect(operator, words[0] if words else ""))
    command.words += words[1:]  # `echo > f a` passes a to echo


def _word(node: Node, command: Command) -> str:
    text = _text(node)
    match node.type:
        case "raw_string":
            return text[1:-1]
        case "string" if "\\" not in text:
            return text[1:-1]
        case "string":
            return re.sub(r'\\([$`"\\])|\\\n', lambda escape: escape[1] or "", text[1:-1])
        case "command_name" | "concatenation" | "variable_assignment":
            return "".join(_word(child, command) for child in node.children)
        case "word" if _SPECIAL.search(text):
            command.globs = command.globs or bool(re.search(r"^~|[*?\[{]", re.sub(r"\\.", "_", text)))
            return re.sub(r"\\(.)", r"\1", text)
        case _:
            return text


def _text(node: Node) -> str:
    return (node.text or b"").decode("utf-8", "replace")


@functools.cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())
