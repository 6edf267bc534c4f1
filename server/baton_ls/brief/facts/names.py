"""The names in code that a reader would search for, found by shape so that any language will do."""

import re

_MODIFIER = (
    r"export|default|pub(?:\(\w+\))?|public|private|protected|internal|static|async|abstract|final|local"
    r"|sealed|partial|override|virtual|open|data|suspend|inline|unsafe|synchronized"
)
_TYPE = r"(?!new |return |await |else )[\w:.]+(?:<[^()\n;=]{1,80}>)?[\[\]?*&]{0,3} [*&]?"
_DEFINITION = re.compile(
    rf"^[ \t]{{0,12}}(?:\d{{1,6}}(?:→|\t|[|:] ?))?[ \t]{{0,12}}(?:(?:{_MODIFIER}) ){{0,4}}"
    # After a keyword. `type Name,` is part of an import.
    r"(?:(?:def[pm]?|defmodule|defmacro|class|function\*?|fn|fun|func(?: \([^)\n]{1,80}\))?|interface"
    r"|type(?! \w+,)|struct|enum|trait|module|actor|record|protocol|(?:object|message|service)(?= [A-Z])"
    r"|CREATE (?:TABLE|VIEW)(?: IF NOT EXISTS)?) +(?:self\.)?([A-Za-z_][\w.]*)"
    r"(?= ?[(<{:=\[?!,]| do\b| extends| implements| struct| interface| AS\b|\r?$)"
    # A function in a variable, a constant, and a method or C function.
    r"|(?:(?:const|let|var) )?([a-z]*[A-Z_]\w*)(?:: [^=\n]{1,80})? = (?:async )?"
    r"(?:function|\([^()\n]{0,200}\)(?::| =>))"
    r"|(?:const )?([A-Z][A-Z0-9]*_[A-Z0-9_]+)(?:: [^=\n]{1,80})? = "
    rf"|(?:{_TYPE}){{0,2}}(?:\w+::)?([A-Za-z_]\w{{3,}})\([^()\n]{{0,200}}\)"
    r"(?:: [^\n{;]{1,80}| const| async| throws [\w., ]{1,80}\w)?"
    r"(?: ?\{|\r?\n[ \t]{0,12}(?:\d{1,6}[→\t][ \t]{0,12})?\{\r?$))",
    re.MULTILINE,
)
# An exported value, a class's own field, and a method whose parameters run over lines.
_DECLARED = re.compile(
    r"(?:export (?:const|let)|(?:private|protected)(?: readonly)?(?= \w+\??[:(]| \w+ =)"
    r"|async(?= \w+\()) (\w+)"
)
_IMPORT = re.compile(
    r"^ {0,2}(?:import (?:type )?(?:\{[^{}]{1,600}\}|\([^()]{1,600}\))?"
    r"|from [\w.]+ import (?:\([^()]{1,600}\))?"
    r"|(?:use|using|alias|require) (?=[A-Z]|\w+::)|#include ).*",
    re.MULTILINE,
)
_WORD = re.compile(r"\b[A-Za-z_]\w{4,59}\b", re.ASCII)
_COMPOUND = re.compile(r"[a-z][A-Z]|[A-Za-z]_[A-Za-z]")
_KEYWORDS = {"while", "switch", "catch", "return", "function", "constructor", "foreach", "using", "__init__"}


def definitions(text: str) -> list[str]:
    """In order and without repeats."""
    names = ["".join(groups) for groups in _DEFINITION.findall(text)] + _DECLARED.findall(text)
    return [name for name in dict.fromkeys(names) if len(name) > 2 and name not in _KEYWORDS]


def identifiers(text: str) -> list[str]:
    """Words that only code would hold: snake_case, camelCase and the like."""
    return [word for word in dict.fromkeys(_WORD.findall(text)) if _COMPOUND.search(word)]


def imports(text: str) -> dict[str, str]:
    """Each on one line, by the module that it names."""
    lines = (" ".join(found.split()) for found in _IMPORT.findall(text))
    return {line.rpartition("from ")[2].partition(" import")[0]: line for line in lines}


def enclosing(text: str) -> str:
    """The innermost definition that the last line opens or is indented under."""
    depth = len(text)
    for line in filter(str.strip, reversed(text.split("\n")[-300:])):
        indent = len(line) - len(line.lstrip())
        if indent < depth and (names := definitions(line)):
            return names[0]
        if not line.lstrip().startswith(")"):  # which ends a signature of several lines
            depth = min(depth, indent)
    return ""


def after_imports(text: str) -> str:
    return text[max((found.end() for found in _IMPORT.finditer(text[:3000])), default=0) :]
