"""Codex loads only the plugins and hooks that its config.toml lists, so it is asked to list Baton's.

Codex makes every edit itself, through the app server that its own interfaces use. That keeps comments.
"""

import json
import subprocess
import threading
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from baton_ls import __version__
from baton_ls.errors import BatonError
from baton_ls.plugins.packages import Package, hook_line
from baton_ls.programs import find_program

_PLUGIN = "baton@baton"
_SECONDS = 60


def settings_path(package: Package) -> Path:
    return package.home / "config.toml"


def is_listed(package: Package) -> bool:
    """Whether the settings name any part of the plugin."""
    return any(_entries(package))


def is_registered(package: Package) -> bool:
    """Whether they name all of it, and the copy that Codex runs is the current one."""
    copy = package.home / "plugins/cache/baton/baton" / __version__ / "hooks/hooks.json"
    return all(_entries(package)) and copy.is_file() and copy.read_bytes() == _hooks(package)


def register(package: Package) -> None:
    with _app_server(package) as ask:
        ask("marketplace/add", source=str(package.place))
        listing = package.place / ".agents/plugins/marketplace.json"
        ask("plugin/install", marketplacePath=str(listing), pluginName="baton")
        (found,) = ask("hooks/list", cwds=[str(package.place)])["data"]
        # The user asked for this one hook, and Codex skips a hook until it is trusted.
        ours = (_PLUGIN, hook_line("codex"))
        hooks = [each for each in found["hooks"] if (each.get("pluginId"), each.get("command")) == ours]
        if not hooks:
            raise BatonError("Codex did not load the hook: update it, and see that its settings allow hooks")
        key = f"hooks.state.{json.dumps(hooks[0]['key'])}.trusted_hash"
        ask("config/value/write", keyPath=key, value=hooks[0]["currentHash"], mergeStrategy="upsert")


def unregister(package: Package) -> None:
    marketplace, plugin, hooks = _entries(package)
    with _app_server(package) as ask:
        for hook in hooks:
            key = f"hooks.state.{json.dumps(hook)}"
            ask("config/value/write", keyPath=key, value=None, mergeStrategy="replace")
        if plugin:
            ask("plugin/uninstall", pluginId=_PLUGIN)
        if marketplace:
            ask("marketplace/remove", marketplaceName="baton")


def program() -> str:
    if found := find_program("codex"):
        return found
    raise BatonError("`codex` is not on PATH, and Baton needs it to change Codex's settings")


def _hooks(package: Package) -> bytes:
    return package.files[package.place / "plugin/hooks/hooks.json"].encode()


def _entries(package: Package) -> tuple[bool, bool, list[str]]:
    """Whether the marketplace and the plugin are listed, and the keys of the plugin's hooks."""
    path = settings_path(package)
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig") if path.exists() else "")
        hooks = [key for key in settings.get("hooks", {}).get("state", {}) if key.startswith(f"{_PLUGIN}:")]
        return "baton" in settings.get("marketplaces", {}), _PLUGIN in settings.get("plugins", {}), hooks
    except (OSError, ValueError, AttributeError, TypeError) as error:
        raise BatonError(f"{path} cannot be read, so it was left alone: {error}") from error


@contextmanager
def _app_server(package: Package) -> Iterator[Callable[..., Any]]:
    def ask(method: str, **params: object) -> Any:
        assert server.stdin and server.stdout
        with suppress(BrokenPipeError):
            server.stdin.write(
                json.dumps({"id": method, "method": method, "params": params}).encode() + b"\n"
            )
        for reply in (json.loads(line) for line in server.stdout if line.startswith(b"{")):
            if reply.get("id") == method and "error" in reply:
                raise BatonError(f"Codex refused {method}: {reply['error'].get('message')}")
            if reply.get("id") == method:
                return reply["result"]
        raise BatonError(f"Codex did not answer {method}: see that `codex` starts, and is up to date")

    pipe, command = subprocess.PIPE, [program(), "app-server"]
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
