"""Secrets that are known by their own shape, or by their place in a URL or a command.

Most prefixes and lengths are facts from the rules of gitleaks (MIT, https://github.com/gitleaks/gitleaks).
The lengths here are lower bounds, so that a token that was cut short is masked too.
"""

import functools
import re
from collections.abc import Iterator

from baton_ls.brief.masking.values import Look, look_of, read_value, share_of_words, whole
from baton_ls.brief.quoting import Span

# Prefixes, by the least number of characters that follow them.
_PREFIXES = {
    10: "xoxa- xoxb- xoxe- xoxo- xoxp- xoxr- xoxs- xapp-",
    16: "sk-ant- sk-proj- sk-or- sk-svcacct- sk-admin- sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_",
    20: "sk- ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glptt- glrt- gldt- glft- glcbt- glimt- gloas-"
    " glsoat- glagent- glffct- GR1348941 GOCSPX- ya29. LTAI dckr_pat_ sb_secret_ sq0atp- sq0csp-"
    " whsec_ tskey- hvs. hvb. NRAK- NRII-",
    30: "AIza hf_ api_org_ npm_ pypi-AgE rubygems_ gsk_ xai- pplx- r8_ dop_v1_ doo_v1_ dor_v1_ dapi"
    " dp.pt. lin_api_ shpat_ shpca_ shppa_ shpss_ shippo_live_ shippo_test_ glc_ glsa_ sntrys_ sntryu_"
    " sbp_ ntn_ pul- pnu_ PMAK- HRKU- pscale_tkn_ pscale_pw_ pscale_oauth_ xkeysib- rdme_ sgp_ squ_ sqp_"
    " sqa_ tfp_ p8e- sha256~ AQVN ops_eyJ AGE-SECRET-KEY-1 bedrock-api-key-",
    60: "ATATT3 AKCp ABSK",
}
_LEAST = {prefix: least for least, prefixes in _PREFIXES.items() for prefix in prefixes.split()}
# A token lies in a long run of these characters. Such runs are few, so searching only them saves time.
# They are found in a copy that has x for each such character, where the search is three times as fast.
_AS_X = bytes(b" x"[bool(re.match(rb"[\w.~+/=-]", bytes([code])))] for code in range(256))
_RUN = re.compile(b"x" * 15 + b"+")
_TOKEN = re.compile(
    r"(?<![A-Za-z0-9])(?:(?P<prefix>"
    + "|".join(map(re.escape, sorted(_LEAST, key=len, reverse=True)))
    + r")(?P<body>[\w-]++(?:(?:[+/][\w+/]{20,}+|\.\w{9}\b)?=*+))"
    r"|(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b|SK[0-9a-f]{32}\b"  # AWS, Twilio
    r"|SG\.[\w-]{16,32}\.[\w-]{30,}|pat\w{14}\.[0-9a-f]{64}"  # SendGrid, Airtable
    r"|[\w~.]{3}\dQ~[\w~.-]{31,34}|\w{14}\.atlasv1\.[\w=-]{60,}"  # Azure, Terraform
    # A JWT. The empty branch consumes a near miss, which would else be scanned again from each eyJ in it.
    r"|eyJ[\w-]{8,}+(?:\.[\w-]{8,}+\.[\w-]{8,}+|(?P<unsigned>)))",
    re.ASCII,
)
# Any other vendor's key has a prefix too, or a word about keys near it. Ids are shorter, or hexadecimal.
_UNLISTED = re.compile(
    r"(?<![\w/.+-])([a-z]{2,10}(?:[_-][A-Za-z0-9]{2,10}){0,2}[_-])?([A-Za-z0-9]{32,100}+)(?![\w./+-]\w|=)",
    re.ASCII,
)
_LONG_WORD = re.compile(r"[A-Za-z0-9]{32}")
_LONGEST_REMEMBERED = 200  # characters
_NEAR = 40  # characters
_ABOUT_KEYS = re.compile(r"key|token|secret|login|jwt|hmac", re.IGNORECASE)
_ABOUT_IDS = re.compile(
    r"(?i:pub|hash|digest|checksum|fingerprint|address|cache|page|(?<![a-z])(?:sha|ids?)(?![a-z]))|Id\b"
)
_ESCAPE = re.compile(r"(?<=\\)(?:[nrt]|u[0-9a-fA-F]{4})|(?<=%)[0-9A-F]{2}")
# The body ends at the footer or, in output that was cut short, where the base64 does.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:\\[rn]|[\s>+\"',|→]|\d{1,6}(?=[\t→|:]):?){1,24}+"
    r"(?:[A-Za-z-]{4,12}: [^\n\\]{1,80}|[A-Za-z0-9+/=]{16,}+|[A-Za-z0-9+/=]{1,15}+(?=\s*+-----END"
    r"|\\n-----END)))++"
    r"(?:[^-]{0,40}-----END [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----)?"
)
_OPTIONS = r"(?:[^\n|;&]|\\\n){0,200}? "
_USER = r"[\"'][^\"'\n]{1,80}[\"'], ?(?=[\"'])"  # as the argument before a password
_PIPED = r"echo (?:-n )?[\"']?([^\s\"']{4,200})[\"']? ?\|[^\n]{0,200}(?:--password-stdin|sudo -S)"
_CONNECTING = (
    rf"(?:onnect(?:ion)?|PDO|WiFi\.begin)\((?:[^,()\n]{{1,200}}, ?)??{_USER}"
    r"[\"']((?=[A-Za-z]*+[\d!@#%&*])[^\s\"']{6,200})[\"']"
)
_AFTER_USER = (
    r" -(?:[uU] [a-z][\w.@-]{0,60}(?: -[pP] |%)|a (?:admin|root|user):)[\"']?([A-Za-z][^\s\"']{5,200})"
)
# For each literal, a pattern that starts there and whose group is the secret, if it has the look.
_IN_PLACE = {
    "://": (r"://[^\s:/@\"'`]{0,100}:(?!\d{1,5}[/?,])([^\s/\"'`]{1,200})@(?=[\w\[$<{])", Look.PLAIN),
    **dict.fromkeys(
        ["oracle:", "sqlplus "],
        (r"(?:oracle:\w{3,4}:|sqlplus (?:-\w )?)\w{1,30}/([^\s@]{4,100})", Look.PLAIN),
    ),
    "@tcp(": (r":([^\s:/\"'`]{1,100})@tcp\(", Look.PLAIN),
    "http": (r"https?://([\w-]{20,200})(?::[\w-]{0,20})?@", Look.RANDOM),
    "hooks.slack.com/": (r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{20,200})", Look.MIXED),
    "/api/webhooks/": (r"/api/webhooks/\d{1,30}/([\w-]{30,200})", Look.MIXED),
    ":AA": (r"(\d{8,12}:AA[\w-]{30,40})", Look.MIXED),  # a Telegram bot
    ":5432:": (r":5432:[\w*-]{1,63}:[\w*-]{1,63}:([^\s\"']{4,200})", Look.PLAIN),  # .pgpass
    " / ": (
        r"(?i:log ?in|sign ?in|account)(?: with| as|:) [\w@.-]{2,60} / ([^\s,/]{5,80}[^\s,./])",
        Look.MIXED,
    ),
    "chpasswd": (r":([^\s\"':]{4,200})[\"']? ?\| ?(?:sudo )?chpasswd", Look.PLAIN),
    "Basic ": (r"uthorization[\"']?: [\"']?Basic ([A-Za-z0-9+/]{8,2000}={0,2})", Look.PLAIN),
    "ookie: ": (r"ookie: [\w.-]{1,40}=([\w.~+/=%-]{16,2000})", Look.RANDOM),
    **dict.fromkeys(["--password-stdin", "sudo -S"], (_PIPED, Look.PLAIN)),
    **dict.fromkeys(["onnect(", "onnection(", "PDO(", "WiFi.begin("], (_CONNECTING, Look.MIXED)),
    **dict.fromkeys([" -u ", " -U ", " -a "], (_AFTER_USER, Look.MIXED)),
}
# For each literal, what stands between it and a password that has no name.
_BEFORE_PASSWORD = {
    "curl ": rf"(?:{_OPTIONS})?(?:-u ?|--user[ =])[\"']?[^\s:]{{1,80}}:",
    "mysql": rf"(?:dump|admin)?(?= ){_OPTIONS}-p(?!\d+:\d)",
    "mariadb": rf"(?:-dump)?(?= ){_OPTIONS}-p(?!\d+:\d)",
    " login": rf"(?= ){_OPTIONS}-p ",
    "mongo": rf"(?:sh|dump|restore)?(?= -){_OPTIONS}-p (?!\d)",
    "sqlcmd": rf"{_OPTIONS}-P ?",
    "redis-cli": rf"{_OPTIONS}-a ",
    "ldap": rf"[a-z]{{3,6}}(?= -){_OPTIONS}-w ",
    "zip ": "-P ",
    "htpasswd -": r"\w{0,3}b\w{0,3} \S{1,200} \S{1,80} ",
    "vault login ": "",
    "sshpass -p": " ?",
    "IDENTIFIED ": r"(?:WITH \w{1,40} )?BY ",
    "identified by ": "(?=')",
    "ConvertTo-SecureString ": "(?:-String )?",
    **dict.fromkeys(["auth=(", "Auth(", "login(", "authenticate(", "Credential(", "Credentials("], _USER),
    "jwt.sign(": r"\w{1,40}, ?(?=[\"'])",
}


def shaped_secrets(text: str) -> Iterator[Span]:
    yield from _tokens(text)
    if "PRIVATE KEY" in text:
        yield from (key.span() for key in _PRIVATE_KEY.finditer(text))
    for literal in filter(text.__contains__, _IN_PLACE):
        pattern, least = _IN_PLACE[literal]
        yield from (found.span(1) for found in re.finditer(pattern, text) if look_of(found[1]) >= least)
    for literal in filter(text.__contains__, _BEFORE_PASSWORD):
        for lead in re.finditer(re.escape(literal) + _BEFORE_PASSWORD[literal], text):
            value = read_value(text, lead.end())
            if look_of(value.text) > Look.HARMLESS:
                yield value.start, whole(text, value, lead.end()).end


def _tokens(text: str) -> Iterator[Span]:
    for run in _RUN.finditer(text.encode("ascii", "replace").translate(_AS_X)):
        start, end = run.span()
        if text[start - 1] in "\\%" and (escape := _ESCAPE.match(text, start)):
            start = escape.end()  # The n of \n is not the start of a word.
        if end - start < _LONGEST_REMEMBERED and _is_plain(text[start:end]):
            continue
        for token in _TOKEN.finditer(text[start:end]):
            body = token["body"]
            if token["unsigned"] is None and (not body or _is_token(token["prefix"], body)):
                yield start + token.start(), start + token.end()
        for key in _UNLISTED.finditer(text, start, end) if end - start >= 32 else ():
            if _is_key(key):
                yield key.span()


@functools.lru_cache(maxsize=20_000)
def _is_plain(run: str) -> bool:
    """Returns whether a run of characters has nothing like a key. Most are paths and names, which recur."""
    return not (_TOKEN.search(run) or _LONG_WORD.search(run))


def _is_token(prefix: str, body: str) -> bool:
    """Names begin with some of the prefixes too, as `npm_config_registry` and `sk-learn-extras` do."""
    is_name = ("_" in body or "-" in body) and share_of_words(body) >= 0.5
    return len(body) >= _LEAST[prefix] and not is_name and len(set(body)) > 1


def _is_key(found: re.Match[str]) -> bool:
    prefix, body = found.groups()
    before = found.string[max(found.start() - _NEAR, 0) : found.start(2)]
    is_random = body not in (body.lower(), body.upper()) and share_of_words(body) < 0.4
    return is_random and bool(prefix or _ABOUT_KEYS.search(before)) and not _ABOUT_IDS.search(before)
