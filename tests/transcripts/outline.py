"""A short form of a transcript to compare with."""

from baton_ls.session.actions import action_of
from baton_ls.session.entries import AssistantMessage, ToolCall, entry_text


def outline(entries):
    return [_line(entry) for entry in entries]


def actions_of(transcript):
    replies = (entry for entry in transcript.records if isinstance(entry, AssistantMessage))
    return [action_of(call) for reply in replies for call in reply.calls]


def _line(entry):
    match entry.type:
        case "assistant":
            parts = [f"{part.name}()" if isinstance(part, ToolCall) else part.text for part in entry.parts]
            return f"assistant: {' | '.join(parts) or entry.error or entry.stop}"
        case "result":
            return f"{_words(entry.outcome, entry.exit_code, entry.job and f'#{entry.job}')}: {entry.text}"
        case "note":
            return f"{_words('note' if entry.kind == 'context' else entry.kind, entry.label)}: {entry.text}"
        case "job_ended":
            return f"ended: {_words(f'#{entry.job}', entry.outcome, entry.exit_code)}"
        case "skill":
            return f"skill: {_words(entry.name, entry.path)}"
        case "moved":
            return f"moved: {_words(entry.folder, entry.branch)}"
    return f"{entry.type}: {entry.text if entry.type == 'user' else entry_text(entry)}"


def _words(*values):
    return " ".join(str(value) for value in values if value not in (None, ""))
