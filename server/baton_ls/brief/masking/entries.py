"""Learning a session's secrets from its entries, before any part of it is shown."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from baton_ls.brief.masking import Masker
from baton_ls.brief.masking.files import SecretFiles
from baton_ls.brief.masking.values import Look, look_of
from baton_ls.session.entries import AssistantMessage, Entry, Note, Pin, ToolResult, UserMessage
from baton_ls.session.log import Log

_WORD = re.compile(r"(?:-[a-z])?([A-Za-z0-9][\w!#$%^&*+?~.-]{4,200}[A-Za-z0-9])", re.ASCII)
_ENTRY_ID = re.compile(r"e\d+")
# Each starts with a literal, which is searched several times faster than a choice of two.
_SET_AS_PASSWORD = [
    re.compile(rf"""{name}\w{{0,20}}["']? ?[:=] ?["']?([A-Za-z][A-Za-z-]{{5,60}})""")
    for name in ("assw", "PASS")
]
_BATCH = 1_000_000  # characters that are searched at once
_REACH = 300  # how far from a value its name may stand
_MOST_PLACES = 50  # A word that is read this often in a batch and never as a secret is not one.


def session_masker(entries: Iterable[Entry]) -> Masker:
    """Returns a masker that knows every secret of these entries."""
    masker = Masker()
    for entry in SecretFiles(masker).following(entries):
        for text in entry_texts(entry):
            masker.learn(text)
    return masker


def masker_for(text: str, log: Log) -> Masker:
    """Returns a masker for one short text from this log, far faster than `session_masker` would."""
    return Secrets().masker_for(text, log)


class Secrets:
    """What one log gives away. Keep it while the log grows: no entry is searched twice for the same thing.

    Files of secrets are learned as they are read. For all else, the log is read only around those words of a
    text that look like a secret, or that are set as a password somewhere.
    """

    def __init__(self) -> None:
        self.last_id = 0
        self._known = Masker()
        self._files = SecretFiles(self._known)
        self._passwords: dict[str, list[str]] = {}  # by word: the texts that set it, until it is learned
        self._sought: dict[str, int] = {}  # by word: the entry up to which it has been looked for

    def add(self, entry: Entry) -> None:
        self.last_id = entry.id
        self._files.add(entry)
        for text in entry_texts(entry):
            for word in {word for pattern in _SET_AS_PASSWORD for word in pattern.findall(text)}:
                self._passwords.setdefault(word, []).append(text)

    def masker_for(self, text: str, log: Log) -> Masker:
        """Returns a masker that knows this text's bare secrets by their names elsewhere in the log."""
        for entry in log.entries(self.last_id):
            self.add(entry)
        suspects = defaultdict(list)
        for word in {word for word in _WORD.findall(text) if not _ENTRY_ID.fullmatch(word)}:
            self._learn_around([word], self._passwords.pop(word, ()))
            if look_of(word) >= Look.MIXED:
                suspects[self._sought.get(word, 0)].append(word)
        for after, words in suspects.items():
            self._learn_around(words, _batches(log.entries(after, holding=words)))
            self._sought |= dict.fromkeys(words, self.last_id)
        masker = self._known.copy()
        masker.learn(text)
        return masker

    def _learn_around(self, words: list[str], texts: Iterable[str]) -> None:
        for passage in {passage for text in texts for word in words for passage in _passages(text, word)}:
            self._known.learn(passage)


def entry_texts(entry: Entry) -> Iterator[str]:
    """Yields every text in which a secret can enter a session."""
    match entry:
        case UserMessage():
            yield entry.text
            yield from (attachment.text for attachment in entry.attachments)
        case AssistantMessage():
            yield entry.text
            for call in entry.calls:
                yield from argument_texts(call.arguments)
        case ToolResult() | Note() | Pin():
            yield entry.text


def _batches(entries: Iterable[Entry]) -> Iterator[str]:
    texts, size = list[str](), 0
    for entry in entries:
        for text in entry_texts(entry):
            texts.append(text)
            size += len(text)
        if size > _BATCH:
            yield "\0".join(texts)
            texts, size = [], 0
    yield "\0".join(texts)


def _passages(batch: str, word: str) -> Iterator[str]:
    """Yields the text around each place of the word, to the end of its line and within its own entry."""
    at = 0
    for _ in range(_MOST_PLACES):
        if (at := batch.find(word, at)) < 0:
            return
        before = batch[max(at - _REACH, 0) : at].rpartition("\0")[2]
        after = batch[at : at + len(word) + _REACH].partition("\0")[0].partition("\n")[0]
        yield before + after
        at += len(word)


def argument_texts(value: object, name: str = "") -> Iterator[str]:
    """Yields each string after its name, since one under "password" is a secret by that name alone."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from argument_texts(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from argument_texts(item, name)
    elif isinstance(value, str):
        yield f'{name}: "{value}"'
