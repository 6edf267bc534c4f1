"""Secrets that are known by the name before them, in any language or format.

Three things are judged apart: what the name promises (`SecretKind`), whether the text sets it to the
value or only mentions it nearby, and what the value looks like (`values.Look`).
"""

import functools
import re
from collections.abc import Iterator
from enum import Enum, auto

from baton_ls.brief.masking.values import Look, Value, look_of, read_value, share_of_words, whole
from baton_ls.brief.quoting import Span


class SecretKind(Enum):
    PASSWORD = auto()  # chosen by a person, so it may look like anything
    KEY = auto()  # made by a program
    VAGUE = auto()  # a name that is as often used for something harmless


_FOREIGN_PASSWORD = (
    "passwort|kennwort|wachtwoord|contraseña|senha|mot de passe|hasło|пароль"
    "|palavra-passe|contrasenya|clave|parola|parolă|şifre|lösenord|passord|adgangskode|salasana|heslo|jelszó"
    "|lozinka|geslo|kata sandi|mật khẩu|κωδικός|סיסמה|كلمة المرور|رمز عبور|पासवर्ड|รหัสผ่าน"
    "|密码|密碼|口令|パスワード|비밀번호|암호"
)
_FOREIGN_KEY = "ключ|токен|密钥|密鑰|秘钥|金鑰|令牌|トークン|apiキー|アクセスキー|シークレット|토큰"
# They are searched in lower-cased text, which is several times faster than ignoring case.
# Common words that only look like one, such as `session`, `design` and `inside`, are passed over.
_ENGLISH = (
    r"s(?:e(?:ssionid|cret)|i(?:g(?!n(?!ature))|d(?!e))|alt)|p(?:ass|w|sk|at(?![a-z]))"
    r"|a(?:uth(?!or(?!iz))|ppid)|token|key|cred|bearer|mnemonic"
)
_HINT = re.compile(_ENGLISH)
_ANY_HINT = re.compile(f"{_FOREIGN_PASSWORD}|{_FOREIGN_KEY}|{_ENGLISH}")
_FOREIGN = dict.fromkeys(_FOREIGN_PASSWORD.split("|"), SecretKind.PASSWORD) | dict.fromkeys(
    _FOREIGN_KEY.split("|"), SecretKind.KEY
)
_NAME_PART = re.compile(r"[A-Za-z0-9_.-]{0,80}")
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
# Each is matched against the name's words, in lower case and with a space after each.
_KINDS = {
    SecretKind.PASSWORD: re.compile(
        r"(?:pass ?(?:word|phrase|code)|passwd|\b(?:store|key|require|db|ssh)pass|(?<=\w )(?:pass|pwd?)|\bpsk"
        r"|mnemonic) "
    ),
    SecretKind.KEY: re.compile(
        r"(?:secrets?|token|(?<=\w )salt|\b(?:credentials?|creds|authorization|bearer)"
        r"|(?:api|access|secret|private|auth|signing|encryption|master|licen[sc]e|service|app|account|client"
        r"|shared|subscription|admin|hmac|jwt|aes|consumer|deploy|session|webhook|unseal|recovery) ?keys?) "
    ),
    SecretKind.VAGUE: re.compile(
        r"\b(?:key|auth|pass|pwd?|pat|salt|sig|signature|tokens|passwords|sid|appid|[a-z]*sess(?:ion)?id) "
    ),
}
# A name with one of these words is about a secret, and does not hold one.
_ABOUT_AFTER = re.compile(
    r"\b(?:file|filename|path|dir|ur[li]|endpoint|host|port|names?|ids?|type|kind|env|var|ref|arn|header|field|label"
    r"|prefix|len|length|count|limit|size|ttl|expir\w+|at|policy|pattern|regexp?|format|hash|sha|md|digest|checksum"
    r"|fingerprint|version|algorithm|methods?|mode|error|message|hint|user|username|tests?|spec|address) "
)
_ABOUT_BEFORE = re.compile(
    r"\b(?:pub|public|publishable|cache|primary|foreign|sort|partition|idempotency|page|next|continuation"
    r"|thought|thinking|checksum|hash(?:ed)?|test \w+ \w+) $"
)

_VARIANT = re.compile(r"(?:(?:\d+|v|prod\w*|stag\w+|dev|live|old|new|admin|confirm\w*|value|plain) )*")
_DIGEST_OF = ("checksum/", "checksum of ", "hash of ", "hash of the ", "digest of ", "digest of the ")
# These are names only where they are set.
_SHORT_PASSWORD = re.compile(r"""(?:pass|[Pp]wd?|PWD)(?:["']|\[\d*\])? ?[:=]|pw is """)

# The parts of an assignment, in order: what closes the name, a type, the sign, and what opens the value.
_CLOSE = r"""(?: #?\d{1,2}(?=: ))?(?:\\?["'`]|[\]*_”]){0,4}+"""
_TYPE = r"(?:\??: ?[&\w][\w\[\]<>.|&' ]{0,40}?| [a-z]{3,8}(?= =)|\[\d*\]| \{[a-z; ]{4,30}\})"
_OPEN = (
    r"""(?:\*\*(?!\*)|&\w{1,40} (?=\S)|"""
    r"""(?:[\[(]\s{0,40}|(?:new )?[\w:.\[\]]{0,20}(?:Str|String|from|byte)\()(?=\\?["']))?"""
)
_NEXT_LINE = r"(?:[|>][+-]?\r?\n[ \t]{1,40}|\r?\n[ \t]{1,40}(?=[\"']))?"
_SIGN = r"(?:={2,3}(?= ?[\"'])|=>|[:?]?=(?!=)|:-|<-|:(?!:|//)|[：＝]|%3D)"
# The ways in which a text sets a name. The value starts where the match ends.
_ASSIGNMENT = re.compile(
    rf"{_CLOSE}{_TYPE}?[ \t]{{0,60}}+(?<![:=]){_SIGN}(?:[*_]{{1,2}}(?= ))?[ \t]{{0,60}}+{_NEXT_LINE}{_OPEN}"
)
_TYPED = re.compile(rf"{_TYPE} ?= ?{_OPEN}(?=\w?\\?[\"'`])")
_VALUE_FIELD = re.compile(  # `name: X` and then `value: …`, as in Kubernetes, Terraform and XML
    r"""(?:</\w{1,20}>|[\s"'\\,{]|(?i:type|description|sensitive)"? {0,20}[:=][^\n]{1,200}\n){1,120}+"""
    r"""(?:\w{0,12}[vV]alue|default|<string|--body)"""
    r"""[\\"']{0,2} {0,20}(?:[:=>]|(?<=--body )|(?<=--value )) {0,4}"""
)
# Then <name>…</name>, NAME "…", name is "…", --name …, and setName("…") or define("NAME", "…").
_ELEMENT = re.compile(r"""["']?(?: [\w:]{1,20}="[^"\n]{0,200}"){0,3}>(?=[^<\n]{1,200}</)""")
_ARGUMENT = re.compile(r"""[ \t]{1,20}(?=["'])""")
_STATEMENT = re.compile(r""" is:? (?=["'`][^\W_]{1,80}["'`])""")
_OPTION = re.compile(r" (?!-)")
_SETTER = re.compile(r"""(?:\(|["'], {0,20})(?=["'])""")

# Between a name and a value that is only near it stand punctuation and a few ordinary words.
_GAP = re.compile(
    r"""(?:\\?["'`\]]){0,2}+(?:(?:[:：]\s{1,6}(?:```\w{0,10}\s{1,6})?|[ \t]{1,40}"""
    r"""|/ |</?[a-z]{1,6}>|[,:()|=>?*→—–-]|\.(?=\w)"""
    r"""|[^\x00-\u052f“‘「«。]{1,12}+)(?:["'`](?=[ ,)]))?){1,8}+"""
)
_NAMED_AFTERWARDS = re.compile(
    r" (?:(?:is|was|as|for) (?:the|my|our|your|its|a)(?: [A-Za-z]+){0,2} |\(|<-+ (?:the )?)\Z"
)
_NOUN_FOLLOWS = re.compile(r" (?!(?:for|to|of|on|and|when|if)\b)[a-z]")  # as in "the password form"
_MOST_WORDS_BETWEEN = 6
_ORDINARY_WORD = re.compile(r"[^\W\d_]{1,14}(?:['@][a-z]{1,14})?")
_ANOTHER_SUBJECT = re.compile(
    r"ids?|commit|hash\w*|sha|digest|checksum|fingerprint|version|session|request|branch|file|model|field|count"
    r"|usage|uses|in|at|by|from|and|on",
    re.IGNORECASE,
)
_HASH = re.compile(r"[0-9a-f]{7,12}|[0-9a-f]{40}|[0-9a-f]{64}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NAME_MARK = re.compile(r"[_=/:|-]|^[.@#(\[{]|^[A-Za-z]+[?!*]+$|@[a-z]+\.|^[a-z]+@[a-z]+$")
_NUMBERED_WORDS = re.compile(r"(?:[A-Z]?[a-z]+[_=-])+\d{2,}\W?")  # as people choose passwords: `Orange_77`
_KEYWORD_ARGUMENT = re.compile(r"[a-z_]+=\d{1,5}")
_EXPRESSION = re.compile(r"[&*!@(\[{]*[A-Za-z_$][\w$]*(?:(?:[?!]?\.|->|::)[A-Za-z_$][\w$]*)*!?(?:[(\[<{].*)?")
_CODE_MARK = re.compile(r"^[&*!(\[{]|[(\[<{.]|->")
_VARIABLE = re.compile(r"[A-Z]+(?:_[A-Z0-9]+)+")
_ABOUT_SECRETS = re.compile(rf"pass(?:word)?|pwd|secret|token|key|{_FOREIGN_PASSWORD}", re.IGNORECASE)
_LABEL = re.compile(r"[A-Z]\S* |.*[: ]$")  # what a form or a prompt shows, such as "Enter it again: "
_SPACED = re.compile(r"[ _]")
_LINE_END = re.compile(r"[ \t]{0,40}(?:[\r\n#]|\\n|\Z)")
_PHRASE_NAME = re.compile(r"phrase|mnemonic", re.IGNORECASE)
# Bare words, to the end of the line.
_PHRASE = re.compile(r"\w{1,20}(?: \w{1,20}){1,24}(?=[ \t]{0,40}(?:[\r\n#]|\Z))")
_WIDEST_ROW = 2000
_HEADER = re.compile(r'([\w "]{0,60}+(\||\t|,(?! ))[\w "|\t,]{1,300}+)\r?\n(?:[-+|: ]{3,400}\r?\n)?')
_ROW = re.compile(rf"[^\n]{{1,{_WIDEST_ROW}}}+(?:\n|\Z)")
_IN_A_WORD = re.compile(r"(?<=[A-Za-z])(?<!\\[nrt])(?:clave|senha)")  # enclave, desenha
_IN_A_SENTENCE = re.compile(r"(?<=[A-Za-z] )")


def named_secrets(text: str) -> Iterator[Span]:
    lowered = text.replace("İ", "I").lower()  # İ grows when it is lowered, which would shift every position.
    is_foreign = any(map(lowered.__contains__, _FOREIGN))
    hints, at = _ANY_HINT if is_foreign else _HINT, 0
    while hint := hints.search(lowered, at):
        start, at, kind = _name_around(text, hint)
        if kind and (value := _value_of(text, start, at, kind)):
            yield value.start, value.end
            at = value.end
        elif kind in (SecretKind.PASSWORD, SecretKind.KEY):
            yield from _in_column(text, start, at, kind)
            yield from () if _NOUN_FOLLOWS.match(text, at) else _before(text, start, kind)


def is_about_secret(name: str) -> bool:
    """Returns whether a word in the name says that its value is a host, a user, a mode or the like."""
    return bool(_ABOUT_AFTER.search(_words(name)))


def _name_around(text: str, hint: re.Match[str]) -> tuple[int, int, SecretKind | None]:
    """Returns the start, end and kind of the whole name that the hint is a part of."""
    start, end = hint.span()
    if hint[0] in _FOREIGN:
        return start, end, None if _IN_A_WORD.match(text, start) else _FOREIGN[hint[0]]
    before = text[max(start - 60, 0) : start][::-1]
    start -= len(_name_part(before, 0))
    end += len(_name_part(text, end).rstrip(".-_"))
    kind = _kind_of(text[start:end])
    if text[max(start - 1, 0) : end].lower() == " key":  # "API key" is one name.
        kind = _kind_of(text[max(start - 14, 0) : end])
    elif text.endswith(_DIGEST_OF, 0, start):
        kind = None
    elif _SHORT_PASSWORD.match(text, start):
        kind = SecretKind.PASSWORD
    return start, end, kind


def _name_part(text: str, at: int) -> str:
    part = _NAME_PART.match(text, at)
    return part[0] if part else ""


def _words(name: str) -> str:
    return "".join(f"{word.lower()} " for word in _WORDS.findall(name))


@functools.lru_cache(maxsize=4096)
def _kind_of(name: str) -> SecretKind | None:
    words = _words(name)
    for kind, pattern in _KINDS.items():
        if found := [*pattern.finditer(words)]:
            before, after = words[: found[-1].start()], words[found[-1].end() :]
            if _ABOUT_AFTER.search(after) or _ABOUT_BEFORE.search(before):
                return None
            if kind is SecretKind.VAGUE:
                return None if after and not name.isupper() else kind
            # `API_KEY_PROD` holds a key, but there is no telling what `tokenStream` holds.
            return kind if _VARIANT.fullmatch(after) or name.isupper() else SecretKind.VAGUE
    return None


def _value_of(text: str, start: int, end: int, kind: SecretKind) -> Value | None:
    name = text[start:end]
    for link in _links(text, start, end):
        value = read_value(text, link.end())
        if _is_set_to_secret(text, start, name, kind, link, value):
            phrase = _PHRASE_NAME.search(name) and not value.quoted and _PHRASE.match(text, value.start)
            return Value(phrase[0], value.start, False) if phrase else whole(text, value, link.end())
        if link[0] == "=":
            return None
    is_in_path = text[start - 1 : start] in ("/", "\\") or text[end : end + 1] == "/"
    if is_in_path or (kind is SecretKind.VAGUE and not text.startswith("key is ", start)):
        return None
    # Credentials are often a user's name and then a password.
    return _secret_nearby(
        text, end, SecretKind.PASSWORD if name.lower() in ("credentials", "creds") else kind
    )


def _links(text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """Yields each way of reading the text after a name as giving it a value."""
    name, before = text[start:end], text[max(start - 3, 0) : start].replace("( ", "(")[-2:]
    patterns = [_TYPED, _ASSIGNMENT, _VALUE_FIELD, _ELEMENT, _STATEMENT]
    is_compound = name.isupper() or not name[1:].islower() or not name.isalpha()
    if name.startswith("-") or name == "requirepass":
        patterns.append(_OPTION)
    elif is_compound and before[-1:] not in ("'", '"'):
        patterns.append(_ARGUMENT)
    if (is_compound and before in ("('", '("')) or name.rpartition(".")[2].startswith(("set", "with")):
        patterns.append(_SETTER)
    return filter(None, (pattern.match(text, end) for pattern in patterns))


def _is_set_to_secret(
    text: str, start: int, name: str, kind: SecretKind, link: re.Match[str], value: Value
) -> bool:
    if (
        name.endswith(("_KEY", "_SALT"))
        and len(set(value.text)) > 30
        and value.quoted
        and value.text.count(" ") < 5
    ):
        return True  # made of any printable characters, as WordPress's are
    look = look_of(value.text)
    if look is Look.HARMLESS or _VARIABLE.fullmatch(value.text):
        return False
    is_variable = name.isupper() and link[0] == "="  # as in a shell or a .env file
    # There, and in an option or a value field, a bare word is the value itself and cannot be code.
    is_field = link.re in (_OPTION, _ELEMENT, _VALUE_FIELD) and not link[0].endswith(" = ")
    is_literal = value.quoted or is_variable or is_field
    if not is_literal and _is_code(value.text, look, kind):
        return False
    if kind is SecretKind.VAGUE:
        # A map's "key" is usually an id or a hash.
        is_entry = name.lower() in ("key", "signature") and text[start - 1 : start] not in ("?", "&")
        is_id = is_entry and (value.quoted or value.text.islower() or _HASH.search(value.text))
        return look is Look.RANDOM and not is_id
    if look is not Look.PLAIN:
        return kind is SecretKind.PASSWORD or len(value.text) >= 8 or is_variable
    if kind is SecretKind.KEY:
        is_secret = is_literal and name.lower().endswith("secret") and " " not in value.text
        is_setting = name.isupper() and is_literal and len(value.text) >= 8 and not value.text.isdigit()
        return (is_secret and link.re is not _OPTION) or (is_setting and (is_variable or "SECRET" in name))
    if is_literal:
        is_label = _LABEL.match(value.text) or (
            _ABOUT_SECRETS.search(value.text) and _SPACED.search(value.text)
        )
        return is_variable or (value.text.isascii() and not is_label)
    return _is_bare_password(text, start, name, link[0], value)


def _is_code(value: str, look: Look, kind: SecretKind) -> bool:
    """Returns whether a bare value is a variable, a call or a type."""
    if value[0] in "([{" or not _EXPRESSION.fullmatch(value):
        return value[0] in "([{/" and look is not Look.RANDOM
    if _CODE_MARK.search(value):
        return look is not Look.RANDOM or share_of_words(value) > 0.25
    if value[-2:].isdigit():
        return False
    if kind is SecretKind.PASSWORD:
        return value[0].islower() and bool(_ABOUT_SECRETS.search(value))
    return share_of_words(value) >= (0.25 if _ABOUT_SECRETS.search(value) else 0.5)


def _is_bare_password(text: str, start: int, name: str, link: str, value: Value) -> bool:
    """Returns whether a plain word after `password:` is one, as in settings but not in code or prose."""
    if "_" in value.text or not (value.text.islower() or value.text.isdigit()) or link == ":":
        return False
    if link == "=":
        return text[value.end : value.end + 1] not in (",", ")")
    if "=" in link and text[max(start - 2, 0) : start] in ("  ", ", ", "\t\t", "\n\t"):
        return False  # An indented assignment is code.
    is_prose = _IN_A_SENTENCE.match(text, start) and name.isalpha()
    return bool(_LINE_END.match(text, value.end)) and not is_prose and not name.startswith(("self.", "this."))


def _secret_nearby(text: str, at: int, kind: SecretKind) -> Value | None:
    """Returns a value a few words after the name, in a sentence, a table or a call. It must look the part."""
    previous = ""
    for _ in range(_MOST_WORDS_BETWEEN + 1):
        gap = _GAP.match(text, at)
        if not gap or "::" in gap[0]:
            return None
        word = _ORDINARY_WORD.match(text, gap.end())
        if word and _ABOUT_SECRETS.fullmatch(word[0]) and text[word.end() : word.end() + 1] in " :=<(":
            return None  # The next name takes over from here.
        value = read_value(text, gap.end())
        # In "the password for user42" the value has yet to come. A hash needs "is" to be taken for a key.
        is_subject = previous == "for" or (previous not in ("", "is", "to") and _HASH.fullmatch(value.text))
        if not is_subject and _looks_the_part(value, kind):
            return whole(text, value, gap.end())
        word = _ORDINARY_WORD.match(text, value.start)
        if not word or _ANOTHER_SUBJECT.fullmatch(word[0]):
            return None
        at, previous = word.end(), word[0]
    return None


def _before(text: str, name: int, kind: SecretKind) -> Iterator[Span]:
    """Yields the value in "use X as the password" or "X is our API key". It must look the part."""
    if link := _NAMED_AFTERWARDS.search(text, max(name - 50, 0), name):
        word = text[max(link.start() - 200, 0) : link.start()].replace("\n", " ").rpartition(" ")[2]
        value = read_value(text, link.start() - len(word))
        if _looks_the_part(value, kind):
            yield value.start, value.end


def _in_column(text: str, start: int, end: int, kind: SecretKind) -> Iterator[Span]:
    """Yields the secrets below a name that heads a column, as in CSV, Markdown or a database's output."""
    line = text.rfind("\n", max(start - _WIDEST_ROW, 0), start) + 1
    header = _HEADER.match(text, line)
    if not header or header.end(1) < end:
        return
    separator, at = header[2], header.end()
    column, count = text.count(separator, line, start), header[1].count(separator)
    above = text[max(line - _WIDEST_ROW - 1, 0) : max(line - 1, 0)].rpartition("\n")[2]
    if above.count(separator) == count:  # Only a table's first line is its header, so no row is read twice.
        return
    while (row := _ROW.match(text, at)) and row[0].count(separator) == count:
        *before, cell = row[0].split(separator)[: column + 1]
        value = read_value(text, at + sum(map(len, before)) + column + len(cell) - len(cell.lstrip()))
        value = value._replace(text=value.text.partition(separator)[0])
        if _looks_the_part(value, kind):
            yield value.start, value.end
        at = row.end()


def _looks_the_part(value: Value, kind: SecretKind) -> bool:
    text = value.text
    if len(text) < 6 or (text.isalpha() and text.islower()):
        return False
    look = look_of(text)
    if look < Look.MIXED or _VARIABLE.fullmatch(text) or _KEYWORD_ARGUMENT.fullmatch(text):
        return False
    if (kind is not SecretKind.PASSWORD or _CODE_MARK.search(text)) and _is_code(text, look, kind):
        return False
    if look is Look.RANDOM:
        return any(map(str.isdigit, text)) or text.isalpha()
    is_name = _NAME_MARK.search(text) and share_of_words(text) >= 0.4 and not _NUMBERED_WORDS.fullmatch(text)
    return kind is SecretKind.PASSWORD and not is_name and not _HASH.fullmatch(text)
