"""What an agent's reply says, without its cheers, emoji and emphasis."""

import itertools
import re

from baton_ls.brief.facts.excerpt import blocks, sentences

_DECORATION = re.compile(
    r"(`[^`\n]*`)|(?<![/*])\*\*(?![/*])"
    r"|[\u2600-\u2712\u2715-\u274b\u274d-\u27bf\U0001f300-\U0001faff]\ufe0f? ?"
)
_FILE_LINK = re.compile(r"\[[^\[\]\n]{1,200}\]\(<?(?!\w+:)((?:[^\s()`>]|\([\w-]{1,40}\)){1,300})>?\)")
_CHEER = re.compile(
    r"^(?:perfect|great|certainly|sure|excellent|good(?: point| catch)?|ah|ok|okay|wait|hmm|done"
    r"|I see(?: the (?:issue|problem))?|I apologi[sz]e[^.\n]*|you're (?:absolutely )?right"
    r"|that's (?:a great \w+|strange))(?: now)?(?:[.!,]| -)\s*",
    re.IGNORECASE,
)
_PRAISE = re.compile(r"production[- ]ready|good luck|thank you for|congratulations|^[-*_=━─ ]{3,}$", re.I)
_SHOUT = re.compile(r"[A-Z\W]{12,}!")
_NARRATION = re.compile(
    r"\W*(?:(?:now|so),? )?(?:let me|let's|i(?:'ll| will| need|'m \w+ing| should| want| have a)"
    r"|next|first|if )",
    re.IGNORECASE,
)
# A step that is announced, or a guess.
_UNSETTLED = re.compile(
    r"\b(?:let me|let's|(?:i|we)(?:'ll| will| need| should| want)|i'm (?:now |also )?\w+ing|might|maybe|seems"
    r"|likely|suggests|probably|looks like|appears)\b|^(?:now|first|next|then|step \d+)\b|!$",
    re.IGNORECASE,
)
LIST_ITEM = re.compile(r"\s*(?:[-*]|\d+[.)]) ")
_STEPS = re.compile(
    r"(?:^(?:\w+ )?(?:next steps?|remaining (?:work|tasks|steps)|still to do|to-?do|follow-ups?)\b"
    r"[^\n.]{0,30}|(?:^|(?<=\. ))(?:[\w'’]+ ){0,4}"
    r"(?:remains?|remaining|left(?: to do)?|outstanding|not (?:yet )?done):)\n"
    r"(?:\n|[^\n]{0,80}:\n){0,4}((?:(?:[-*]|\d+[.)]) .*\n?(?: .*\n?)*\n?)+)",
    re.IGNORECASE | re.MULTILINE,
)


def plain(reply: str) -> str:
    """Its lines and code stay as they are. A link to a file becomes the path."""
    pieces = (piece if is_code else _plain_prose(piece) for piece, is_code in blocks(reply))
    return "".join(pieces).strip() or reply


def steps_in(reply: str) -> tuple[list[str], str]:
    """The next steps that a reply lists, and the reply without them."""
    text = plain(reply)
    found = _STEPS.search(text)
    if not found:
        return [], text
    steps = re.split(r"(?m)^(?:[-*]|\d+[.)]) ", found[1])[1:]
    return [step.strip() for step in steps], text[: found.start()] + text[found.end() :]


def statements(reply: str) -> list[str]:
    said = (_CHEER.sub("", each) for each in sentences(plain(reply).replace("’", "'")))
    return [each for each in said if len(each.encode(errors="replace")) > 8]


def substance(remark: str) -> str:
    """Its statements and lists, without its code, its guesses and what it says that it will do."""
    kept: list[str] = []
    lead_in: list[str] = []
    keeps_list = True
    for line in "".join(piece for piece, is_code in blocks(plain(remark)) if not is_code).split("\n"):
        if LIST_ITEM.match(line):
            kept += [*lead_in, line] if keeps_list else []
            lead_in = []
        elif said := statements(line):
            settled = [each for each in said if not _UNSETTLED.search(each) and each[-1] != "?"]
            keeps_list = said[-1] in settled  # else the list is a plan
            lead_in = [each for each in settled[-1:] if each.endswith(":")]
            kept += filter(None, [" ".join(each for each in settled if each not in lead_in)])
    return "\n".join(kept)


def is_report(sentence: str) -> bool:
    """As against what the agent is about to do."""
    return not _NARRATION.match(sentence) and not sentence.endswith(":")


def is_lead_in(reply: str) -> bool:
    return len(reply) < 200 and reply.rstrip().endswith(":")


def outcome(reply: str) -> str:
    """The whole sentences that a reply opens with."""
    whole = itertools.takewhile(
        lambda each: is_report(each) and each.endswith((".", "。")), statements(reply)[:2]
    )
    return " ".join(each for each in whole if not _PRAISE.search(each))


def _plain_prose(prose: str) -> str:
    prose = _FILE_LINK.sub(r"`\1`", _DECORATION.sub(r"\1", prose))
    lines = (re.sub(r"^#+ +(.*?):?$", r"\1:", _CHEER.sub("", line)) for line in prose.split("\n"))
    kept = (
        line
        for line in lines
        if len(line) > 160 or not (_PRAISE.search(line) or _SHOUT.fullmatch(line.strip()))
    )
    return re.sub(r"(:\n)\n+(?=[-*\d])|(\n\n)\n+", r"\1\2", "\n".join(kept))
