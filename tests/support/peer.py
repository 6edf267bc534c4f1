"""Drives a real oh-my-pi over its RPC mode.

oh-my-pi contacts outside services by default, so it starts only in a network namespace that has nothing
but loopback. Its provider has to be in there too: run the whole scenario through `run_isolated`.
"""

import json
import os
import queue
import re
import socket
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tests.support.needs import ROOT, TOOLS, missing, program

MODULES = TOOLS / "omp" / "node_modules"
BUN = MODULES / ".bin" / "bun"
CLI = MODULES / "@oh-my-pi" / "pi-coding-agent" / "dist" / "cli.js"
_INSIDE = "PEER_ISOLATED"


def is_isolated():
    return _INSIDE in os.environ and [name for _, name in socket.if_nameindex()] == ["lo"]


def run_isolated(*arguments, **options):
    """Run Python with these arguments in a fresh namespace. Options go to `subprocess.run`."""
    if not CLI.exists():
        missing(f"oh-my-pi ({MODULES.parent})")
    unshare = [program("unshare"), "--net", *(["--map-root-user"] if os.geteuid() else [])]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        missing("the right to make a network namespace")
    bring_up = ["sh", "-c", '"$0" link set lo up && exec "$@"', program("ip")]
    command = [*unshare, *bring_up, sys.executable, *arguments]
    return subprocess.run(command, cwd=ROOT, env={**os.environ, _INSIDE: "1"}, **options)


@dataclass(frozen=True)
class Usage:
    wall_seconds: float
    cpu_seconds: float
    peak_mib: float


def usage_of(pid, started):
    """Since `started`, a monotonic time. CPU time includes the children that the process has waited for."""
    process = Path("/proc", str(pid))
    ticks = (process / "stat").read_text().rpartition(")")[2].split()[11:15]
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    return Usage(
        wall_seconds=time.monotonic() - started,
        cpu_seconds=sum(int(each) for each in ticks) / os.sysconf("SC_CLK_TCK"),
        peak_mib=int(status["VmHWM"].split()[0]) / 1024,
    )


class Peer:
    """One oh-my-pi process. Its home is `folder`, and `url` serves OpenAI's Chat Completions."""

    def __init__(
        self, folder, url, *, session=None, workspace=None, key="none", window=200_000, compaction=None
    ):
        if not is_isolated():
            raise RuntimeError("oh-my-pi may only start under run_isolated")
        environment = _configure(folder, url, key, window, compaction or {})
        resume = ["--resume", str(session)] if session else []
        self.events = []
        self._incoming = queue.Queue()
        self._sent = 0
        self._errors = folder / "stderr.log"
        self._started = time.monotonic()
        with self._errors.open("w") as errors:
            self.process = subprocess.Popen(
                [BUN, CLI, "--mode", "rpc", "--no-title", "--model", "scripted/scripted", *resume],
                cwd=workspace or folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        threading.Thread(target=self._listen, daemon=True).start()
        try:
            self.expect(type="ready")
            self.state = self.request("get_state")["data"]
        except BaseException:
            self.close()
            raise
        self.usage_when_ready = self.usage()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def turn(self, prompt):
        self.send("prompt", message=prompt)
        self.expect(type="agent_end")

    def command(self, text):
        """A slash command such as `/compact soft`. Returns what it printed."""
        self.send("prompt", message=text)
        return self.expect(type="command_output")["text"]

    def request(self, kind, **fields):
        return self.expect(type="response", id=self.send(kind, **fields))

    def send(self, kind, **fields):
        self._sent += 1
        message = {"type": kind, "id": f"r{self._sent}", **fields}
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()
        return message["id"]

    def expect(self, timeout=180, **fields):
        """The next event that has these fields."""
        while event := self._incoming.get(timeout=timeout):
            self.events.append(event)
            if fields.items() <= event.items():
                return event
        raise RuntimeError(f"oh-my-pi ended: {self._errors.read_text()[-1000:]}")

    def usage(self):
        return usage_of(self.process.pid, self._started)

    def close(self):
        try:
            self.process.stdin.close()
            self.process.wait(timeout=15)
        except (OSError, subprocess.TimeoutExpired):
            self.process.kill()
            self.process.wait()

    def _listen(self):
        with self.process.stdout as lines:
            for line in lines:
                if line.startswith(b"{"):
                    self._incoming.put(json.loads(line))
        self._incoming.put(None)


def _configure(folder, url, key, window, compaction):
    model = {
        "id": "scripted",
        "contextWindow": window,
        "maxTokens": min(window // 2, 32_000),
        "input": ["text"],
    }
    provider = {"api": "openai-completions", "baseUrl": url, "apiKey": key, "models": [model]}
    settings = {
        "compaction": {"enabled": False, "methodOrder": ["soft"]} | compaction,
        "disabledProviders": _built_in_providers(),
        "startup": {"checkUpdate": False, "setupWizard": False},
        "marketplace": {"autoUpdate": "off"},
        "dev": {"autoqa": False},
    }
    agent = folder / ".omp" / "agent"
    agent.mkdir(parents=True, exist_ok=True)
    (agent / "config.yml").write_text(json.dumps(settings))
    (agent / "models.yml").write_text(json.dumps({"providers": {"scripted": provider}}))
    quiet = {"DO_NOT_TRACK": "1", "AWS_EC2_METADATA_DISABLED": "true"}
    return {"HOME": str(folder), "TMPDIR": str(folder), "PATH": "/usr/bin:/bin", **quiet}


@cache
def _built_in_providers():
    """Left on, each would look for its models at start-up."""
    catalog = MODULES / "@oh-my-pi" / "pi-catalog" / "src"
    descriptors = catalog / "provider-models" / "descriptors.ts"
    module = f"require({json.dumps(str(descriptors))})"
    script = f"for (const each of {module}.PROVIDER_DESCRIPTORS) console.log(each.providerId)"
    listed = subprocess.run(
        [BUN, "-e", script], env={"DO_NOT_TRACK": "1"}, capture_output=True, text=True, check=True
    )
    names = [*listed.stdout.split(), *json.loads((catalog / "models.json").read_bytes())]
    names += re.findall(r'\bid: "([^"]+)"', descriptors.read_text())
    return sorted({*names, "ollama", "llama.cpp", "lm-studio"})
