"""Secrets that are known by the file that they were read from, whatever they are called and look like.

Only the log is consulted, since another agent's log must not make Baton open a file.
"""

import fnmatch
import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath, PureWindowsPath

from baton_ls.brief.masking import Masker, find_secrets
from baton_ls.brief.masking.names import is_about_secret
from baton_ls.brief.masking.values import Look, look_of
from baton_ls.brief.shell import Command, parse_shell
from baton_ls.session.actions import action_of
from baton_ls.session.entries import AssistantMessage, Entry, ToolCall, ToolResult, UserMessage
from baton_ls.text import strip_escapes
from baton_ls.tokens import count_tokens


def any_of(globs: str) -> re.Pattern[str]:
    # Some file systems ignore case.
    return re.compile("|".join(map(fnmatch.translate, globs.split())), re.IGNORECASE)


_SECRET_FILES = any_of(
    ".env .env[._~-]* *.env .envrc .flaskenv env.local .dev.vars .netrc _netrc .npmrc .pypirc .pgpass .my.cnf"
    " .pg_service.conf .htpasswd .s3cfg .boto .dockercfg id_rsa* id_dsa* id_ecdsa* id_ed25519* *.pem *.key"
    " *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx *.ovpn *.tfvars *.tfvars.json *.tfstate *.tfstate.backup"
    " kubeconfig *.kubeconfig key.properties keystore.properties local.settings.json wp-config.php"
    " cookies.txt .*_history"
)
_SECRET_FOLDERS = any_of(".ssh .gnupg .aws .azure .kube .secrets")
_PUBLIC = any_of("*.pub *[._-]example *[._-]sample *[._-]template *.dist *.defaults example.env sample.env")
# `token.json` holds a token, while `token.py` is code about one. So only these kinds of file are judged by
# the words in their name, and by their text.
_DATA = re.compile(r"|\.(?:jsonc?|ya?ml|toml|ini|cfg|conf|config|properties|xml|txt|csv|asc)", re.IGNORECASE)
_NAMES_A_SECRET = re.compile(
    r"(?:secrets?|credentials?|(?<![a-z])(?:token|creds)|passwords?|vault.?pass|(?:api|access|private).?keys?)$"
    r"|^(?:client_secret|secrets\.|service.?account)",
    re.IGNORECASE,
)
JUDGED = 8192  # characters at a file's start; settings are short, and a search may look at thousands of files

# A program that prints files. The first operand of one that matches is its pattern.
_MATCHING = re.compile(r"\b(?:[ef]?grep|rg|sed|awk|jq|yq|Select-String)\b")
_READS = re.compile(
    rf"{_MATCHING.pattern}|\b(?:cat|head|tail|less|more|bat|nl|tac|cut|sort|strings|base64|diff|show|type|Get-Content)\b"
)
# Kubernetes keeps such files for a cluster, and prints each as the indented lines under `data`.
_CLUSTER_SECRET = re.compile(r'kind"?: "?Secret\b')
_SECRET_DATA = re.compile(r'^( {0,12})"?data"?:(?: \{)?\r?\n((?:\1 .*\n?)+)', re.MULTILINE)
_FILE_NAME = re.compile(r"(?<![\w~-])[\w~-]*+[./][\w./\\*~-]++")
_WINDOWS_SLASH = re.compile(r"(?<=[\w.:~])\\(?=[\w.])")
_NAME_ALONE = re.compile(r"[A-Z]+(?:_[A-Z0-9]+)*=?")  # agents often print only the names
_MATCH_LINE = re.compile(r"^(?=[^\s:]*\.)([^\s:]{1,300}+):(.*)", re.MULTILINE)
_LINE = re.compile(
    r"(?:\s*\d+[\t→|:])?[\s+>#-]*(?:export )?"
    r"""(?P<lead>["']?(?P<name>[A-Za-z_][\w.-]{0,60})["']?\s*(?:=|:(?!//))\s*["']?(?=[^=]))?"""
    r"""(?P<value>.{0,2000})"""
)
_LONG_LINE = 20  # characters; a shorter one, such as a section's heading, also stands in other texts
_PIECE = re.compile(r"""[^\s"'`,;:=(){}<>]{6,}""")


def is_secret_file(path: PurePath) -> bool | None:
    """Judges by the path alone. None means a file of data or settings, for which `has_key` decides."""
    if _PUBLIC.match(path.name):
        return False
    if is_secret_anywhere(path):
        return True
    if not _DATA.fullmatch(path.suffix):
        return False
    return bool(_NAMES_A_SECRET.search(path.stem)) or path.parent.name.lower() == "secrets" or None


def is_secret_anywhere(path: PurePath) -> bool:
    """Returns whether only files or folders of secrets have this name, unlike a word such as `token`."""
    return bool(_SECRET_FILES.match(path.name)) or any(map(_SECRET_FOLDERS.match, path.parts))


def has_key(text: str) -> bool:
    """Returns whether the text holds a key. A chosen password does not count: most are for development."""
    found = (text[start:end] for start, end in find_secrets(text[:JUDGED]))
    return any("PRIVATE KEY" in secret or look_of(secret) is Look.RANDOM for secret in found)


class SecretFiles:
    """Follows a log in order, and teaches a masker what its calls and attachments show of such files."""

    def __init__(self, masker: Masker) -> None:
        self.telling: set[int] = set()  # the entries from which it could learn the same again
        self._masker = masker
        self._calls: dict[str, tuple[int, ToolCall]] = {}

    def following(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        """Passes the entries on, having learned from each."""
        for entry in entries:
            self.add(entry)
            yield entry

    def add(self, entry: Entry) -> None:
        shown: Iterable[tuple[str, bool]] = ()
        asked_in = entry.id
        if isinstance(entry, AssistantMessage):
            self._calls |= {call.id: (entry.id, call) for call in entry.calls}
        elif isinstance(entry, UserMessage):
            files = ((re.sub(r":[\d-]+$", "", each.label), each.text) for each in entry.attachments)
            shown = [each for path, text in files for each in _read([path], text, is_all=True)]
        elif isinstance(entry, ToolResult) and entry.call_id in self._calls:
            asked_in, call = self._calls.pop(entry.call_id)
            shown = _shown_by(call, entry)
        for text, is_all in shown:
            _learn(self._masker, text, is_all)
            self.telling |= {asked_in, entry.id}


def _shown_by(call: ToolCall, result: ToolResult) -> Iterator[tuple[str, bool]]:
    """Yields each text that holds lines of such a file, and whether it holds nothing else."""
    action = action_of(call)
    texts = {name: each for name, each in call.arguments.items() if isinstance(each, str)}
    if action.kind == "read":
        yield from _read(action.paths, result.text, is_all=not result.is_error)
    elif action.kind == "change" and any(map(_judged, action.paths)):
        written = [each for each in texts.values() if each not in action.paths]
        yield "\n".join([*written, result.text, result.diff]), False
    elif action.kind == "search":
        yield from _read(
            [each for name, each in texts.items() if "path" in name and _judged(each)], result.text
        )
    elif action.kind == "shell" and _READS.search(action.text):
        yield from _shown_by_script(action.text, result)
    if action.kind == "shell" and _CLUSTER_SECRET.search(result.text):
        yield from ((data, True) for _, data in _SECRET_DATA.findall(result.text))
    if action.kind == "search" or (action.kind == "shell" and _MATCHING.search(action.text)):
        yield from ((text, True) for path, text in _MATCH_LINE.findall(result.text) if _judged(path))


def _shown_by_script(script: str, result: ToolResult) -> Iterator[tuple[str, bool]]:
    if all(_judged(word) is False for word in _FILE_NAME.findall(script[:2000])):
        return  # most scripts need not be parsed
    paths, is_all = list[str](), not result.is_error
    for command in _commands(_WINDOWS_SLASH.sub("/", script)):
        paths += (printed := _printed(command))
        is_all &= bool(printed) or command.joiner == "|" or command.words[:1] == ["cd"]
        if any(each.writes and _judged(each.target) for each in command.redirects):
            yield "\n".join(command.heredocs), True
    yield from _read(paths, result.text, is_all)


def _read(paths: Iterable[str], text: str, is_all: bool = False) -> Iterator[tuple[str, bool]]:
    verdicts = set(map(_judged, paths))
    if True in verdicts or (None in verdicts and has_key(text)):
        yield text, is_all and verdicts == {True}


@functools.lru_cache(maxsize=4096)
def _judged(path: str) -> bool | None:
    return is_secret_file(
        PureWindowsPath(path.rstrip("*").rpartition(":")[2])
    )  # it takes either kind of slash


def _commands(script: str) -> Iterator[Command]:
    """Yields a script's commands, and those that it hands to `bash -c`, `ssh` and the like."""
    for command in parse_shell(script).commands:
        inner = [word for word in command.words[1:] if " " in word and _READS.match(word.split("&& ")[-1])]
        yield from parse_shell(inner[-1]).commands if inner and len(inner[-1]) < len(script) else [command]


def _printed(command: Command) -> list[str]:
    """Returns the files whose text the command prints, whatever stands before the program, such as sudo."""
    words = [word for word in command.words if not word.startswith("-") and not word.isdigit()]
    for at, word in enumerate(words):
        if _READS.fullmatch(program := word.rpartition("/")[2]):
            given = [each.target for each in command.redirects if each.operator == "<"]
            return [*words[at + 1 + bool(_MATCHING.fullmatch(program)) :], *given]
    return []


def _learn(masker: Masker, text: str, is_all: bool) -> None:
    """Teaches the masker a secret file's values.

    Among other output it takes only what looks like a secret.
    """
    lines = strip_escapes(text).strip().splitlines()
    for line in filter(None, map(_LINE.match, lines)):
        name, lead = line["name"] or "", line["lead"] or ""
        value = line["value"].strip().rstrip(",;").removesuffix('"').removesuffix("'")
        if not (is_all or (name and lead.startswith(f"{name.upper()}=")) or look_of(value) >= Look.MIXED):
            continue
        if name and value:
            masker.hide(value, after=lead)
            if _is_telling(name, value):
                masker.hide(value)
        elif not _NAME_ALONE.fullmatch(value) and (len(lines) == 1 or len(value) >= _LONG_LINE):
            masker.hide(value)
        pieces = (part for piece in _PIECE.findall(value) for part in (piece, *piece.split("/")))
        for piece in pieces:
            if look_of(piece) >= Look.MIXED and not _NAME_ALONE.fullmatch(piece):
                masker.hide(piece)


def _is_telling(name: str, value: str) -> bool:
    """Returns whether the value should be masked elsewhere too. A host or a very common word should not."""
    if (look := look_of(value)) is Look.PLAIN:
        return not is_about_secret(name) and count_tokens(f" {value.lower()}") > 1
    return look >= Look.MIXED
