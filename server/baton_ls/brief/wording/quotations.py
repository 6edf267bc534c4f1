"""Reading a quotation back: in a document that the user has edited, or that stands in for a lost log."""

import re
from typing import NamedTuple

USER, AGENT = "User", "Agent"  # these open the items that quote them
# These open the conversation, a change of agent in it, and the state of the repository.
OPENING, ARRIVAL, WORKSPACE = "Oldest first; ", "Here `", "Workspace `"
# A label may quote a question, so the colon that ends it is the first one outside quotation marks and code.
_QUOTATION = re.compile(
    r"((?:[^:“`\n]|“[^”\n]*”|`[^`\n]*`){0,300}?\(e(\d{1,15})\b(?:[^:“`\n]|“[^”\n]*”|`[^`\n]*`){0,300}):\s*(.*)",
    re.DOTALL,
)


class Quotation(NamedTuple):
    label: str
    entry: int  # 0 when the item cites none
    text: str


def read_quotation(item: str) -> Quotation:
    found = _QUOTATION.fullmatch(item)
    label, entry, text = (found[1], int(found[2]), found[3].strip()) if found else ("", 0, item)
    if text.startswith(">"):
        text = re.sub(r"(?m)^> ?", "", text)
    elif text[:1] in ("“", '"') and text[-1:] in ("”", '"'):
        text = text[1:-1]
    return Quotation(label, entry, text.strip())
