"""Finding secrets in text, and hiding them. Mask before shortening, so that half a secret never survives."""

import itertools
import re
from collections.abc import Iterator

from baton_ls.keys import known_keys
from baton_ls.text import strip_escapes, well_formed

MASK = "[secret]"

# Each pattern starts with a literal and bounds what it repeats, which keeps the scan fast and linear.
_TOKENS = re.compile(
    r"sk-(?:ant|proj|or|svcacct|admin)-[\w-]{16,}|sk-[A-Za-z0-9_]{20,}"  # model providers
    r"|sk_(?:live|test)_\w{16,}|rk_live_\w{16,}|whsec_\w{24,}"  # Stripe
    r"|gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,}|glpat-[\w-]{20,}"
    r"|xox[abeprs]-[A-Za-z0-9-]{10,}|xapp-\d-[A-Za-z0-9-]{10,}"  # Slack
    r"|hooks\.slack\.com/services/[\w/]{20,}"
    r"|A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{30,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{20,}"  # AWS, Google
    r"|hf_[A-Za-z0-9]{30,}|npm_[A-Za-z0-9]{30,}|pypi-AgE[\w-]{30,}|gsk_[A-Za-z0-9]{30,}"
    r"|xai-[A-Za-z0-9]{30,}|dop_v1_[a-f0-9]{40,}|dckr_pat_[\w-]{20,}|lin_api_\w{30,}|shp(?:at|ss)_\w{30,}"
    r"|hvs\.[\w-]{24,}|sb_secret_[\w-]{20,}|AGE-SECRET-KEY-1[A-Z0-9]{40,}"
    r"|discord(?:app)?\.com/api/webhooks/\d{1,30}/[\w-]{30,}|SG\.[\w-]{16,32}\.[\w-]{30,}"
    # A JWT. The empty branch consumes a near miss, which would else be scanned again from each eyJ in it.
    r"|eyJ[\w-]{8,}(?:\.[\w-]{8,}\.[\w-]{8,}|(?P<no_signature>))",
    re.ASCII,
)
# The body ends at the footer or, in output that was cut short, where the base64 does.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:\\[rn]|[\s>+\"',|→]|\d{1,6}(?=[\t→|:]):?){1,24}+"
    r"(?:[A-Za-z-]{4,12}: [^\n\\]{1,80}|[A-Za-z0-9+/=]{16,}+|[A-Za-z0-9+/=]{1,15}+(?=\s*+-----END"
    r"|\\n-----END)))++"
    r"(?:[^-]{0,40}-----END [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----)?"
)
_URL_PASSWORD = re.compile(r"://[^\s:/@\"'`]{0,100}:(?!\d{1,5}[/?])([^\s/\"'`]{1,200})@(?=[\w\[])")
_OPTIONS = r"[^\n|;&]{0,300}?(?<!\S)"
# Each is a literal, and what stands between it and a value. These values are secrets if they look random.
_BEFORE_RANDOM = {
    **dict.fromkeys(["Bearer ", "bearer ", "uthorization: Basic ", "?sig=", "&sig=", "X-Amz-Signature="], ""),
    **dict.fromkeys(["API key is", "api key is", "token is", "secret is"], r":? [`\"']?"),
    "uthorization: ": "[Tt]oken ",
    "ookie: ": r"[\w.-]{1,40}=",
    "://": r"(?=[\w-]{20,200}@)",
    ":AA": r"(?<=\d{8}:AA)",  # a Telegram bot
}
# And these whatever they look like: after a program's option, in XML, SQL and .netrc, and in a sentence.
_BEFORE_PASSWORD = {
    **dict.fromkeys(["PASSWORD '", "IDENTIFIED BY '", "<password>", "<Password>"], ""),
    "curl ": rf"{_OPTIONS}(?:-u|--user) [\"']?[^\s:]{{1,80}}:",
    "mysql": rf"{_OPTIONS}-p",
    "docker login ": rf"{_OPTIONS}-p ",
    "sshpass -p": " ?",
    "login ": r"\S{1,80}\s{1,8}password (?=[a-zA-Z]{0,40}\d)",
    "assword is": r":? (?=[`\"']?[a-zA-Z]{0,40}[\d!@#$%^&*]\S)",
}
_RANDOM = r"([\w.~+/=%-]{15,}[\w=])"
_PASSWORD = r"[`\"']?([^\s`\"'<]{3,200}[^\s`\"'<.,])"
# Searched in lower-cased text, which is several times faster than ignoring case.
_ASSIGNMENT = re.compile(
    r"(?P<name>password|passwd|passphrase|pass|pwd|secret|token|key|credentials?)(?:_base)?"
    r"""(?:\\?["'])?(?P<sign>[ \t]{0,3}(?:=>|[:=])[ \t]{0,3}| )"""
    r"""(?:\\?(?P<quote>["'])(?P<quoted>[^"'\n\\]{4,500})\\?["']|(?P<bare>[^\s"'`,;&\\]{4,500}))"""
)
_NAME_END = re.compile(r"[\w.-]*$")
_SECRET_KEY = re.compile(
    r"api|secret|private|access|auth|sign|encrypt|master|licen[sc]e|service|app|account", re.I
)
_PLACEHOLDER = re.compile(
    r"^[$<{\[(%*=/~]|^\.\.?/|\.\.\.|…|xxx|\*\*\*|your|example|placeholder|redacted|changeme"
    r"|^(?:true|false|null|none|undefined|string|password|pass|secret|token|required|optional)$",
    re.IGNORECASE,
)
_CODE = re.compile(r"[(\[{<]|^[A-Za-z_]+(?:\??\.[A-Za-z_]\w*)+!?\)*$|^[A-Z]+(?:_[A-Z0-9]+)+$")
_TYPES = {"text", "bytes", "bool", "boolean", "number", "unknown"}
_LOWER = {upper: upper + 32 for upper in range(ord("A"), ord("Z") + 1)}


def safe_text(text: str) -> str:
    """Fit to write or show. Escapes go first, since one inside a secret would hide it from the patterns."""
    return mask(strip_escapes(well_formed(text)))


def mask(text: str) -> str:
    pieces, at = [], 0
    for start, end in find_secrets(text):
        pieces += [text[at:start], MASK]
        at = end
    return "".join([*pieces, text[at:]])


def find_secrets(text: str) -> list[tuple[int, int]]:
    """Start and end of each secret, in order and never overlapping."""
    spans: list[tuple[int, int]] = []
    for start, end in sorted(_candidates(text)):
        if spans and start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        else:
            spans.append((start, end))
    return spans


def _candidates(text: str) -> Iterator[tuple[int, int]]:
    for known in filter(text.__contains__, known_keys()):
        yield from (found.span() for found in re.finditer(re.escape(known), text))
    for token in _TOKENS.finditer(text):
        before = text[max(token.start() - 2, 0) : token.start()]
        inside_word = before[-1:].isalnum() and before != "\\n"
        if not inside_word and token["no_signature"] is None:
            yield token.span()
    yield from (key.span() for key in _PRIVATE_KEY.finditer(text))
    passwords = itertools.chain(_URL_PASSWORD.finditer(text), _after(_BEFORE_PASSWORD, _PASSWORD, text))
    yield from (each.span(1) for each in passwords if not _PLACEHOLDER.search(each[1]))
    yield from (each.span(1) for each in _after(_BEFORE_RANDOM, _RANDOM, text) if _looks_random(each[1]))
    lowered = text.lower()
    if len(lowered) != len(text):  # İ grows when it is lowered, which would shift every position
        lowered = text.translate(_LOWER)
    at = 0
    while found := _ASSIGNMENT.search(lowered, at):
        start, end = found.span("quoted" if found["quote"] else "bare")
        prefix = _NAME_END.search(text[max(found.start() - 40, 0) : found.start()])
        name = (prefix[0] if prefix else "") + text[found.start() : found.end("name")]
        secret = _is_secret(name, found, text[start:end])
        if secret:
            yield start, end
        at = end if secret else found.end("name")


def _after(places: dict[str, str], value: str, text: str) -> Iterator[re.Match[str]]:
    for literal in filter(text.__contains__, places):
        yield from re.finditer(re.escape(literal) + places[literal] + value, text)


def _is_secret(name: str, found: re.Match[str], value: str) -> bool:
    """In .env output the name is enough. In code and prose the value has to look like a secret too."""
    word, sign = found["name"], found["sign"]
    if (sign == " " and not name.startswith("--")) or _PLACEHOLDER.search(value):
        return False
    if word in ("pass", "pwd") and not name.lower().endswith(f"_{word}"):
        return False
    if word == "key" and not _SECRET_KEY.search(name):
        return name.isupper() and name.endswith("_KEY") and "PUB" not in name and _looks_random(value)
    is_password = word.startswith("p")
    if name.isupper() and sign == "=":
        is_long = len(value) >= 8 or word == "secret"
        return is_password or (is_long and not value.isdigit() and not _CODE.search(value))
    if _CODE.search(value) and not found["quote"]:
        return False
    if is_password:
        is_yaml = name.isupper() and "_" in name and sign == ": " and value.islower() and value not in _TYPES
        return " " not in value and bool(re.search(r"[\d!@#$%^*]", value) or name.startswith("--") or is_yaml)
    return _looks_random(value)


def _looks_random(value: str) -> bool:
    mixed = re.search(r"\d", value) and re.search(r"[A-Za-z]", value)
    return len(value) >= 16 and " " not in value and bool(mixed) and not _PLACEHOLDER.search(value)
