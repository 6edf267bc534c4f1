"""The names in code that a reader would search for, found by shape so that any language will do."""

import re

_DEFINITION = re.compile(
    r"^[ \t]{0,12}(?:\d{1,6}(?:→|\t|[|:] ?))?[ \t]{0,12}"
    r"(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|static|async|abstract|final|local) ){0,4}"
    # After a keyword. `type Name,` is part of an import.
    r"(?:(?:def[pm]?|defmodule|defmacro|class|function\*?|fn|fun|func(?: \([^)\n]{1,80}\))?|interface"
    r"|type(?! \w+,)|struct|enum|trait|module|actor) +([A-Za-z_][\w.]*)"
    r"(?= ?[(<{:=\[?!,]| do\b| extends| implements| struct| interface|\r?$)"
    # A function in a variable, a constant, and a method or C function.
    r"|(?:const|let|var) ([a-z]*[A-Z_]\w*)(?:: [^=\n]{1,80})? = (?:async )?"
    r"(?:function|\([^()\n]{0,200}\)(?::| =>))"
    r"|(?:const )?([A-Z][A-Z0-9]*_[A-Z0-9_]+)(?:: [^=\n]{1,80})? = "
    r"|(?:[\w:<>*]+ \*?){0,2}([A-Za-z_]\w{3,})\([^()\n]{0,200}\)(?:: [^\n{;]{1,80})?(?: ?\{|\n\{))",
    re.MULTILINE,
)
_EXPORTED = re.compile(r"\bexport (?:const|let) (\w+)")
_WORD = re.compile(r"\b[A-Za-z_]\w{4,59}\b", re.ASCII)
_COMPOUND = re.compile(r"[a-z][A-Z]|[A-Za-z]_[A-Za-z]")
_KEYWORDS = {"while", "switch", "catch", "return", "function", "constructor", "foreach", "__init__"}


def definitions(text: str) -> list[str]:
    """In order and without repeats."""
    names = ["".join(groups) for groups in _DEFINITION.findall(text)] + _EXPORTED.findall(text)
    return [name for name in dict.fromkeys(names) if len(name) > 2 and name not in _KEYWORDS]


def identifiers(text: str) -> list[str]:
    """Words that only code would hold: snake_case, camelCase and the like."""
    return [word for word in dict.fromkeys(_WORD.findall(text)) if _COMPOUND.search(word)]
