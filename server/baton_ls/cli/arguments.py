"""The command line's grammar."""

import argparse
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from baton_ls import __version__

Commands = Mapping[str, Callable[[argparse.Namespace], int | None]]  # each returns its exit status

_ANY = "a Baton session's id, or the path of any agent's log"
_OVERVIEW = """\
Carry a coding agent's work past the end of its quota or its context window.

  baton                 show where the work stands, and go on with one key
  baton go AGENT        go on in that agent at once, such as claude or codex
  baton handoff         print a handoff document of the current work
  baton recall WORDS    search this project's sessions, from every agent
  baton sessions        list those sessions
  baton install         put Baton into your agents
  baton doctor          show the settings, and what is wrong

The other commands, each with its own --help:

  Documents             check, continue, accept, discard
  Sessions              run, show, import, export, fork, delete
  Context               compact, compactions, diff, undo, pin, pins, unpin
  Going back            prompts, rewind
  Permissions, plugins  grants, revoke, uninstall
  For other programs    serve, mcp, acp, hook, watch
"""


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="baton",
        usage="baton [COMMAND] [--help] [--version]",
        description=_OVERVIEW,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,
    )
    top.add_argument("-h", "--help", action="help", help=argparse.SUPPRESS)
    top.add_argument("--version", action="version", version=f"baton {__version__}", help=argparse.SUPPRESS)
    commands = top.add_subparsers(prog="baton", metavar="COMMAND", required=True, help=argparse.SUPPRESS)

    def command(name: str, group: str, does: str, *, session: bool = False) -> argparse.ArgumentParser:
        each = commands.add_parser(name, description=does)
        each.set_defaults(command=name, group=group)
        if session:
            each.add_argument("session", metavar="SESSION", help="a Baton session's id")
        return each

    each = command("go", "work", "show where this project's work stands, or go on with it in an agent")
    each.add_argument("agent", metavar="AGENT", nargs="?", default="", help="such as claude or codex")
    each.add_argument("--session", metavar="ID", default="", help="the work of this session")
    command("watch", "work", "print a line of JSON whenever an agent's quota ends or is back")

    each = command("handoff", "documents", "print a handoff document; compact a Baton session with it")
    each.add_argument(
        "session",
        metavar="SESSION",
        nargs="?",
        default="",
        help=f"{_ANY}; by default the latest from this folder, left unchanged. With --to, also a document",
    )
    _drafting(each)
    each.add_argument("--task", metavar="TEXT", default="", help="hand off a side task with this goal")
    each.add_argument("--no-model", action="store_true", help="use the facts alone, even if a model is set")
    each.add_argument(
        "--new-session",
        action="store_true",
        help="go on in a new session: Baton's, or with --to that agent's",
    )
    each.add_argument(
        "--to",
        metavar="AGENT",
        help="print the command that starts this agent on it, in its earlier session if the work returns",
    )
    each.add_argument("--run", action="store_true", dest="launch", help="with --to: start the agent")

    each = command("compact", "drafts", "compact a session in place", session=True)
    _drafting(each)
    each.add_argument("--method", choices=["remote", "snapcompact", "handoff", "shake", "soft", "extract"])

    for name, does in {
        "accept": "commit a draft as you have edited it",
        "discard": "drop a draft",
        "continue": "start a session from a handoff document; prints its id",
    }.items():
        group = "documents" if name == "continue" else "drafts"
        command(name, group, does).add_argument("document", metavar="DOC", type=Path)
    each = command("check", "check", "lint handoff documents; exit 1 on errors")
    each.add_argument("documents", metavar="DOC", type=Path, nargs="+")

    each = command("run", "run", "run one agent turn, or with no prompt chat")
    each.add_argument("prompt", metavar="PROMPT", nargs="*", help="or a /command, or - for standard input")
    which = each.add_mutually_exclusive_group()
    which.add_argument("--session", metavar="ID", help="go on in this session, and not in a new one")
    which.add_argument("--continue", dest="resume", action="store_true", help="go on in the current one")
    each.add_argument("--agent", metavar="NAME", help="change who runs the session's turns, such as claude")
    each.add_argument("--model", metavar="NAME", help="change the session's model")
    each.add_argument(
        "--attach",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="send a file or an image",
    )

    each = command("sessions", "listing", "list this project's sessions, from every agent")
    each.add_argument("--json", action="store_true")
    each = command("import", "sessions", "copy another agent's session in; prints the new id")
    each.add_argument("file", metavar="FILE", type=Path)
    each = command("export", "sessions", "write a whole session as Markdown, or as a pi log")
    each.add_argument(
        "session",
        metavar="SESSION",
        nargs="?",
        default="",
        help=f"{_ANY}; by default the latest from this folder",
    )
    each.add_argument("--format", choices=["markdown", "pi"], default="markdown")
    _saving(each)
    command("fork", "sessions", "copy a session; prints the new id", session=True)
    each = command("delete", "sessions", "delete a session and all that belongs to it")
    each.add_argument("session", metavar="SESSION", help=f"{_ANY}, which loses only Baton's documents of it")

    command("compactions", "inspecting", "list a session's compactions", session=True)
    each = command("diff", "inspecting", "compare two compactions, by default the last two", session=True)
    each.add_argument("entry", metavar="ENTRY", type=entry, nargs="?")
    each.add_argument("against", metavar="OTHER", type=entry, nargs="?")
    each = command("undo", "control", "undo a compaction, by default the newest", session=True)
    each.add_argument("entry", metavar="ENTRY", type=entry, nargs="?")
    each = command("pin", "control", "keep a text in the context word for word", session=True)
    each.add_argument("text", metavar="TEXT")
    command("pins", "inspecting", "list a session's pins", session=True)
    command("unpin", "control", "remove a pin", session=True).add_argument(
        "entry", metavar="ENTRY", type=entry
    )
    each = command("recall", "recall", "search this project's sessions, or the thread of one")
    each.add_argument("words", metavar="[SESSION] WORDS", nargs="*", help="a question in plain words")
    each.add_argument("--file", metavar="PATH", type=Path, help="list the requests that changed this file")
    each.add_argument("--limit", metavar="N", type=int, default=15, help="how many to print; 15 by default")
    each.allow_abbrev = False  # any other option is a word to look for
    each = command("show", "recall", "print one entry in full")
    each.add_argument("session", metavar="SESSION", nargs="?", default="", help="by default the current work")
    each.add_argument("entry", metavar="ENTRY", help="as a search prints it or a document cites it")

    command("prompts", "inspecting", "list the prompts that a session can go back to", session=True)
    each = command("rewind", "control", "put files and conversation back to before a prompt", session=True)
    each.add_argument("entry", metavar="ENTRY", type=entry, nargs="?", help="by default the newest prompt")
    only = each.add_mutually_exclusive_group()
    only.add_argument("--files", action="store_true", help="the files alone")
    only.add_argument("--conversation", action="store_true", help="the conversation alone")
    each.add_argument("--undo", action="store_true", help="take back the newest rewind")
    each.add_argument("--overwrite", action="store_true", help="also put back files that you changed since")
    each.add_argument("--dry-run", action="store_true", help="say what would change, and change nothing")
    each.add_argument("-y", "--yes", action="store_true", help="do not ask first")
    command("grants", "control", 'list the "always" answers in force', session=True)
    each = command("revoke", "control", "end one of them", session=True)
    each.add_argument("entry", metavar="ENTRY", type=entry)

    for name, does in {
        "install": "put Baton into other agents",
        "uninstall": "take Baton out of them",
    }.items():
        each = command(name, "plugins", does)
        agents = "claude, codex, gemini, opencode, pi or omp; by default all that are found"
        each.add_argument("agents", metavar="AGENT", nargs="*", help=agents)
        each.add_argument("--dry-run", action="store_true", help="say what would change, and change nothing")
    command("hook", "plugins", "what those agents call at each prompt, and after they compact").add_argument(
        "agent", metavar="AGENT"
    )

    command("doctor", "services", "show the settings in force, and whether the model answers")
    each = command("serve", "services", "run the language server on standard input and output")
    each.add_argument("--stdio", action="store_true", help=argparse.SUPPRESS)  # some clients always add it
    each = command("mcp", "mcp", "serve this project's sessions to another agent over MCP")
    each.add_argument("--session", metavar="ID", default="", help="the one meant when a call names none")
    each = command("acp", "services", "serve as an agent to an editor that speaks the Agent Client Protocol")
    each.add_argument("--login", action="store_true", help="log in to one of the installed agents instead")
    return top


def _drafting(command: argparse.ArgumentParser) -> None:
    command.add_argument("--focus", metavar="TEXT", default="", help="what the document should dwell on")
    command.add_argument("--budget", metavar="TOKENS", type=int, help="the document's size; 8,000 by default")
    command.add_argument("--draft", action="store_true", help="change nothing until `baton accept`")
    _saving(command)


def _saving(command: argparse.ArgumentParser) -> None:
    command.add_argument("-o", "--output", metavar="FILE", type=output, help="write it to this file")
    command.add_argument("--force", action="store_true", help="replace that file even if it holds your text")


def output(name: str) -> Path | None:
    """Returns the path to write to, or None for -, which by custom is standard output."""
    return None if name == "-" else Path(name)


def entry(text: str) -> int:
    if not re.fullmatch(r"[eE]?[0-9]{1,15}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is no entry id, such as e12")
    return int(text.lstrip("eE"))
