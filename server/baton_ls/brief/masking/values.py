"""Reading a value from text, and judging how much it looks like a secret."""

import functools
import re
from enum import IntEnum
from typing import NamedTuple


class Look(IntEnum):
    """From least to most like a secret. The clearer a name is, the less its value has to show."""

    HARMLESS = 0  # a placeholder, a reference to a variable, a path or a type
    PLAIN = 1  # only words, or only digits
    MIXED = 2  # letters with digits or symbols, as people choose passwords
    RANDOM = 3  # long and without words, as programs make keys


class Value(NamedTuple):
    text: str
    start: int
    quoted: bool

    @property
    def end(self) -> int:
        return self.start + len(self.text)


WINDOW = 200  # A value is judged by its beginning, so that no text is scanned over and over.

_QUOTED = re.compile(
    r"""(?:[bru@]|br)?(?:\\(["'])(?P<escaped>(?:(?!\\\1).)*+)"""
    r"""|(\"\"\"|'''|["'`])(?P<plain>(?:\\.|(?!\3).)*+)|[“‘「«](?P<typeset>[^”’」»\n]*+))"""
)
# A bare value may hold & ; and , except where the next field of a query or a connection string begins.
_BARE = re.compile(
    r"(?:[!#-%(-+\--:=-\[\]-_a-~¡-ɏЀ-ӿ]++|(?![&;,][\w.-]{1,40}+[=:]|;\w+ \w+=|&&|</|\\[nrt\"'])[&;,<\\])*+"
)
_CLOSERS = {")": "(", "]": "[", "}": "{", ">": "<"}

_REFERENCE = re.compile(
    r"\$(?:[A-Z_][A-Z0-9_]*+|[A-Za-z_]++\d?|\d)(?![\w!@#%^&*$])|\$[({]|[#%]?\{[{%]|[#%]?\{[^{}]*\}(?!\w)"
    r"|%\w+%|%[(sv]|@\w+@$|<[^<>]*>|<[a-z]|\[[A-Za-z _-]*\]|\([a-z ]+\)?$|__\w+__$|--?[a-z-]+(?:=|$)|\\[a-z]"
)
_PLACEHOLDER = re.compile(
    r"\.\.\.|…|\*\*\*|•••|\$\{|\[secret|^(.)\1*$|x{5}|(?<![a-z0-9])(?:xxx|your|here$)|^your"
    r"|example|placeholder|redacted|change.?(?:me|this)|replace.?me",
    re.IGNORECASE,
)
_PATH = re.compile(r"(?:~|\.\.?|[A-Za-z]:)[/\\]|[a-z][a-z0-9+]*://|/[a-z_.-]+\d*(?:/|$)|/[A-Z][a-z]+/")
_FILE = re.compile(
    r"[\w@./\\-]*\.(?:json[lc]?|ya?ml|toml|txt|pem|key|crt|pub|p8|p12|pfx|jks|env|ini|conf|cfg|xml|md|log|html|css"
    r"|lock|sql|sh|py|[cm]?[jt]sx?|rb|rs|go|java|kt|cs|php|lua|c|h|cpp|com|org|net|io|dev)(?:[:#(].*)?",
    re.ASCII,
)
_TECHNICAL = re.compile(
    r"[\^~<>=v]*\d+(?:\.[\dx*]+)+(?:[-+:][\w.]+)?|\d{4}-\d\d-\d\d.*|\d+(?:[-:/.,]\d+)+|\d+-?[a-z]{1,10}"
    r"|(?!base64:.{20})(?:sha|md|base|utf|latin|aws|aes|rsa|[hre]s|ed|argon|pbkdf|oauth|pkcs|u?int|float|x|tls"
    r"|python|cl|o)-?\d{1,5}(?:[a-z]{0,3}\d?|[-_:$].*)|[a-z]{2}-[a-z]+-\d"
    r"|(?:localhost|[a-z-]+):\d{2,5}|tests?_[a-z\d]+_\w+|.*::[a-z_]{3}.*",
    re.IGNORECASE,
)
_STOCK = re.compile(
    r"true|false|null|none|nil|undefined|empty|unset|yes|off|str|string|text|bytes|bool|boolean|number|int|any"
    r"|unknown|object|required|optional|missing|invalid|incorrect|wrong|expired|hidden|masked|hashed|value|input"
    r"|enabled|disabled|default|failed|passed|skipped|error|await|new|this|self|read|write|inherit|include|omit"
    r"|same-origin|options?|flag|argument|instead|from|with|when|that|"
    r"bearer|basic|pass|passwd|password|passphrase|pwd|secret|token|key",
    re.IGNORECASE,
)
# These are masked where they are set as a password, but elsewhere they are ordinary words.
_DEFAULT_PASSWORD = re.compile(
    r"postgres(?:ql)?|mysql|mariadb|mongo(?:db)?|redis|rabbitmq|elastic|grafana|keycloak|oracle|docker|ubuntu"
    r"|vagrant|jenkins|wordpress|django|laravel|airflow|admin(?:istrator)?|root|guest|test(?:ing)?|develop(?:ment)?"
    r"|production|staging|local(?:host)?|database|username|1234\d*",
    re.IGNORECASE,
)
_PIECE = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{4,}(?![a-z])")
_UNSPEAKABLE = re.compile(r"[^aeiouy]{4}|^[^aeiouy]*$|^[a-f]*$|q[^u]|[jvxz][^aeiouypt]", re.IGNORECASE)
_KEY_CHARACTERS = re.compile(r"[\w+/=.~:%|,-]{16,}", re.ASCII)
_LETTER = re.compile(r"[^\W\d_]")
_DIGIT_OR_SYMBOL = re.compile(r"[\d!@#$%^&*+?~]")


def read_value(text: str, at: int, limit: int = WINDOW) -> Value:
    """Returns the quoted string that starts here, or else the word without surrounding punctuation."""
    if quoted := _QUOTED.match(text, at, at + limit):
        group = quoted.lastgroup or 0
        return Value(quoted[group].rstrip("\r"), quoted.start(group), quoted=True)
    bare = _BARE.match(text, at, at + limit)
    word = bare[0].rstrip(".,;:\\").removesuffix("**") if bare else ""
    for _ in range(3):
        if word[-1:] in _CLOSERS and word.count(word[-1]) > word.count(_CLOSERS[word[-1]]):
            word = word[:-1].rstrip(".,;")
    return Value(word, at, quoted=False)


def whole(text: str, value: Value, at: int) -> Value:
    """Returns the value that was read at this position, with whatever lay past the window."""
    return value if len(value.text) < WINDOW - 20 else read_value(text, at, len(text))


@functools.lru_cache(maxsize=1024)
def look_of(value: str) -> Look:
    if (
        len(value) < 4
        or _STOCK.fullmatch(value.rstrip("?"))
        or _REFERENCE.match(value)
        or _PLACEHOLDER.search(value)
    ):
        return Look.HARMLESS
    if _PATH.match(value) or _FILE.fullmatch(value) or _TECHNICAL.fullmatch(value):
        return Look.HARMLESS
    has_letter, in_words = _LETTER.search(value), share_of_words(value)
    if has_letter and in_words < 0.5 and _KEY_CHARACTERS.fullmatch(value) and not _is_lower_case_name(value):
        return Look.RANDOM
    if value[0] in " ),;" or ("/" in value and in_words >= 0.5) or not any(map(str.isalnum, value)):
        return Look.HARMLESS
    return Look.MIXED if has_letter and " " not in value and _DIGIT_OR_SYMBOL.search(value) else Look.PLAIN


def is_distinctive(value: str) -> bool:
    """Returns whether the same characters elsewhere are likely to be the same secret."""
    return len(value) >= 6 and not _DEFAULT_PASSWORD.fullmatch(value)


@functools.lru_cache(maxsize=1024)
def share_of_words(value: str) -> float:
    """Returns how much of the value is made of pieces that can be pronounced, from 0 to 1."""
    return sum(len(piece) for piece in _PIECE.findall(value) if not _UNSPEAKABLE.search(piece)) / len(value)


def _is_lower_case_name(value: str) -> bool:
    """Abbreviations cannot be pronounced either, but they come in short parts: `cfg.db_pwd_v2`."""
    parts = re.split(r"[_./:=,-]", value)
    if value.islower() and max(map(len, parts)) <= 10 and re.search("[g-z]{3}", value):
        return True
    return len(parts) > 1 and sum(part.isalpha() and part[1:].islower() for part in parts) * 2 >= len(parts)
