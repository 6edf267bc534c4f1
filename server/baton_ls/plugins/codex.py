"""Codex loads only the plugins and hooks that its config.toml lists, so it is asked to list Baton's.

It is asked through the app server that its own interfaces use, since only Codex can work out a hook's hash.
"""

import json
import shutil
import subprocess
import threading
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from baton_ls import __version__
from baton_ls.errors import BatonError
from baton_ls.home import write_private
from baton_ls.plugins.packages import Package, hook_line
from baton_ls.programs import find_program

_PLUGIN = "baton@baton"
_CACHE = "plugins/cache/baton/baton"
_SECONDS = 60

Table = tuple[str, ...]  # the keys that lead to it


def settings_path(package: Package) -> Path:
    return package.home / "config.toml"


def is_listed(package: Package) -> bool:
    """Returns whether the settings name any part of the plugin."""
    return bool(_own_tables(package))


def is_registered(package: Package) -> bool:
    """Returns whether the settings name all of the plugin, and Codex runs the current copy."""
    copy = package.home / _CACHE / __version__ / "hooks/hooks.json"
    current = package.files[package.place / "plugin/hooks/hooks.json"].encode()
    kinds = {table[0] for table in _own_tables(package)}
    return kinds == {"marketplaces", "plugins", "hooks"} and copy.is_file() and copy.read_bytes() == current


def check_ready(package: Package) -> None:
    """Raises what would stop `register`, before anything is written."""
    _program()
    if not is_listed(package) and "baton" in _settings(package).get("marketplaces", {}):
        raise BatonError(
            f"{settings_path(package)} has another marketplace named baton: remove that one first"
        )


def register(package: Package, *, is_new: bool) -> None:
    """Have Codex list the plugin. If that fails, a new plugin leaves no trace in its folder or settings."""
    had_settings = settings_path(package).exists()
    try:
        _ask_to_list(package)
    except BaseException:
        if is_new:
            if is_listed(package):
                unregister(package)
            if not (had_settings or _settings(package)):
                settings_path(package).unlink(missing_ok=True)
            package.remove()
        raise


def _ask_to_list(package: Package) -> None:
    with _app_server(package) as ask:
        ask("marketplace/add", source=str(package.place))
        listing = package.place / ".agents/plugins/marketplace.json"
        ask("plugin/install", marketplacePath=str(listing), pluginName="baton")
        (found,) = ask("hooks/list", cwds=[str(package.place)])["data"]
        # The user asked for these hooks, and Codex skips a hook until it is trusted.
        ours = (_PLUGIN, hook_line("codex"))
        hooks = [each for each in found["hooks"] if (each.get("pluginId"), each.get("command")) == ours]
        if not hooks:
            raise BatonError("Codex did not load the hook: update it, and see that its settings allow hooks")
        for hook in hooks:
            key = f"hooks.state.{json.dumps(hook['key'])}.trusted_hash"
            ask("config/value/write", keyPath=key, value=hook["currentHash"], mergeStrategy="upsert")


def unregister(package: Package) -> None:
    """Take the plugin out of the settings. Codex may be gone, and would delete the user's comments too."""
    path, tables = settings_path(package).resolve(), _own_tables(package)
    text = _without(path.read_bytes().decode(), tables)
    others = {keys: value for keys, value in _values(_settings(package)) if not _within(keys, tables)}
    try:
        safe = dict(_values(tomllib.loads(text.removeprefix("\ufeff")))) == others
    except tomllib.TOMLDecodeError:
        safe = False
    if not safe:
        raise BatonError(f"Baton's entries in {path} have been rearranged: delete them by hand, and retry")
    mode = path.stat().st_mode
    write_private(path, text)
    path.chmod(mode)
    shutil.rmtree(package.home / _CACHE, ignore_errors=True)


def _without(text: str, tables: list[Table]) -> str:
    """Drops these tables and the blank line above each, but no line that is a comment."""
    kept: list[str] = []
    inside = False
    for line in text.splitlines(keepends=True):
        if header := _header(line):
            inside = _within(header, tables)
            if inside and kept and not kept[-1].strip():
                kept.pop()
        if not inside or line.lstrip()[:1] in ("", "#"):
            kept.append(line)
    return "".join(kept)


def _header(line: str) -> Table:
    """Returns the keys that lead into the table that this line opens, if it opens one."""
    if line.lstrip().startswith("["):
        with suppress(tomllib.TOMLDecodeError):
            return next(_values(tomllib.loads(f"{line}\nkey = 1")))[0]
    return ()


def _within(keys: Table, tables: list[Table]) -> bool:
    return any(keys[: len(table)] == table for table in tables)


def _values(table: dict[str, Any], keys: Table = ()) -> Iterator[tuple[Table, object]]:
    for key, value in table.items():
        yield from _values(value, (*keys, key)) if isinstance(value, dict) else [((*keys, key), value)]


def _own_tables(package: Package) -> list[Table]:
    found: dict[Table, None] = {}
    for keys, value in _values(_settings(package)):
        match keys:
            case ("marketplaces", "baton", "source") if not _is_place(package, str(value)):
                return []  # another program of the same name
            case ("marketplaces", "baton", *_) | ("plugins", "baton@baton", *_):
                found[keys[:2]] = None
            case ("hooks", "state", hook, *_) if hook.startswith(f"{_PLUGIN}:"):
                found[keys[:3]] = None
    return list(found)


def _is_place(package: Package, source: str) -> bool:
    """Returns whether `source` is the plugin's folder.

    Codex stores the real path, with a prefix on Windows.
    """
    return Path(source.removeprefix("\\\\?\\")).resolve() == package.place.resolve()


def _settings(package: Package) -> dict[str, Any]:
    path = settings_path(package)
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig") if path.exists() else "")
    except (OSError, ValueError) as error:
        raise BatonError(f"{path} cannot be read, so it was left alone: {error}") from error


def _program() -> str:
    if found := find_program("codex"):
        return found
    raise BatonError("`codex` is not on PATH, and Baton needs it to list the plugin in Codex's settings")


@contextmanager
def _app_server(package: Package) -> Iterator[Callable[..., Any]]:
    def ask(method: str, **params: object) -> Any:
        assert server.stdin and server.stdout
        with suppress(OSError):
            server.stdin.write(
                json.dumps({"id": method, "method": method, "params": params}).encode() + b"\n"
            )
        for reply in (json.loads(line) for line in server.stdout if line.startswith(b"{")):
            if reply.get("id") == method and "error" in reply:
                raise BatonError(f"Codex refused {method}: {reply['error'].get('message')}")
            if reply.get("id") == method:
                return reply["result"]
        raise BatonError(f"Codex did not answer {method}: see that `codex` starts, and is up to date")

    pipe, command = subprocess.PIPE, [_program(), "app-server"]
    # It starts outside the project, whose settings have no say here.
    with subprocess.Popen(
        command, bufsize=0, cwd=package.home, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
    ) as server:
        timer = threading.Timer(_SECONDS, server.terminate)
        timer.start()
        try:
            ask("initialize", clientInfo={"name": "baton", "version": __version__})
            yield ask
        finally:
            server.communicate()
            timer.cancel()
