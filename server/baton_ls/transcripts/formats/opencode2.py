"""opencode 2: one typed record per message, with a reply's calls and their results inside it."""

from collections.abc import Iterator

from baton_ls.session.entries import Text, Thinking
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.formats import opencode
from baton_ls.transcripts.source import Record
from baton_ls.transcripts.values import blocks, string, text_of, tool_call

_BOOKKEEPING = ("agent-switched", "model-switched", "system")


def claims(record: Record) -> bool:
    listed = record.get("messages")
    return (
        opencode.claims(record)
        and isinstance(listed, list)
        and any("type" in each for each in listed[:5] if isinstance(each, dict))
    )


def read(records: Iterator[Record], build: Builder) -> None:
    build.header.agent = "opencode"
    build.each(build.newest_run(filter(claims, records)), lambda session: _session(session, build))


def _session(session: Record, build: Builder) -> None:
    info = session["info"]
    opencode.describe(info, build)
    build.each(opencode.standing(session["messages"], info, build), lambda message: _message(message, build))


def _message(message: Record, build: Builder) -> None:
    build.at(message.get("time", {}).get("created"))
    error = text_of((message.get("error") or {}).get("message"))
    match kind := message["type"]:
        case "user":
            build.user(string(message["text"]))
        case "synthetic" | "skill":
            if name := string(message.get("name")) if kind == "skill" else "":
                build.skill(name)
            build.note(string(message["text"]))
        case "location-switched":
            build.located(string((message.get("location") or {}).get("directory")))
        case "assistant":
            reply = build.reply([], message.get("model", {}).get("id"))
            build.each(blocks(message["content"]), lambda block: _block(block, build))
            if error:
                build.failure(error, of=reply)
        case "shell":
            output = string((message.get("output") or {}).get("output"))
            build.command(string(message["command"]), output, message.get("exit"))
        case "compaction":
            if message.get("status", "completed") == "completed":
                build.compaction(string(message["summary"]))
        case "idle":
            if message["outcome"] == "interrupted":
                build.interrupt()
            elif error:
                build.failure(error)
        case _ if kind not in _BOOKKEEPING:
            build.unknown(kind)


def _block(block: Record, build: Builder) -> None:
    match kind := block["type"]:
        case "text" | "reasoning":
            build.reply([(Text if kind == "text" else Thinking)(string(block["text"]))], extend=True)
        case "tool":
            state = block["state"]
            call = tool_call(block["id"], block["name"], state.get("input"))
            text = text_of((state.get("error") or {}).get("message")) or text_of(state.get("content"))
            opencode.add_call(call, state, text, build)
        case _:
            build.unknown(kind)
