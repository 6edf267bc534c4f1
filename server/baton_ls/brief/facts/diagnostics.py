"""Picking the lines that say what went wrong, and where, out of a tool's output."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator

from baton_ls.text import strip_escapes

_ENDS = 30_000  # characters read at each end of long output
_LONGEST = 1000  # the rest of a line is data, not a message
_NEAR = 16  # lines after a fault that may belong to it
_VALUES = 3  # lines
_HINTS = re.compile(
    r"rror|RROR|ERR|ail|AIL|atal|anic|xception|not |No such|denied|CONFLICT|Segm|undefined|[✕✗×●✘✖]|\nE[ :]"
    r"|\*\* \(|\d\) "
)
# Lines that name a failed test.
_TEST = re.compile(
    r"(?:--- )?FAIL(?:ED)?:? +\S|ERROR +\S+(?:::| - )|ERROR: \w+ \(|not ok \d|\(fail\) |● .+ › "
    r"|[✕✗×✘✖] (?!\d|failing)\S|\d+\) (?:test|doctest|property|\S+::test)|test \S+ \.\.\. FAILED"
    r"|rspec \./|Failed \S+ \[\d|\w[\w.]* > .+ FAILED$"
)
# Lines that name a fault, in the shapes that compilers, build tools and runtimes print.
_FAULT = re.compile(
    r"(?:\S+ |Caused by: |Exception in thread \".*\" |Unhandled exception\. )?[\w.:$]*(?:Error|Exception)"
    r"(?: \[\w+\])?:|[\w.]+(?:Error|Exception)$"
    r"|(?:\[[^\]]{1,20}\] |\S+: |│ |PHP )?(?:error|ERROR|fatal|FATAL|panic|(?:[Ff]atal|Parse) error)"
    r"(?:\[[\w/-]+\]| [A-Z]+\d+)?:(?! \|| aborting due| could not compile)"
    r"|\S+[:(]\d+(?:[:,]\d+)?\)?:?(?: -)? (?:fatal )?(?:error|Error|ERROR)\b"
    r"|\S+\.\w+:\d+:\d+:? (?:lint/|[A-Z]{1,4}\d{3,4} |undefined|cannot )|\S+\.go:\d+:\d+: "
    r"|\d+:\d+ +[Ee]rror:? |\[ERROR\] +\S+(?::\[?\d| -- )|CMake Error|[Ee]: \S|Failure/Error:"
    r"|E {3,}\S|\*\* \([\w.]+\) |thread '.*panicked at|\S+:\d+:in .*\([\w:]+Error\)$"
    r"|\S+: (?:.{1,200}: )?(?:command not found|No such file or directory|Permission denied|not found$"
    r"|undefined reference|syntax error)"
    r"|Segmentation fault|CONFLICT \("
)
_TEST_COUNT = re.compile(r"\b[1-9]\d* (?:failed|failures?)\b|^E {3,}|AssertionError")
_RULE = re.compile(r"[A-Z]{1,5}\d{3,4} ")  # a linter's finding, if its place follows
# Lines that only count the faults.
_VERDICT = re.compile(
    r"(?:[=\W]*|[A-Z][\w ]{2,14}:? +|test result: FAILED\. )(?:\d+ \w+(?:[,;]| \|) )*[1-9]\d* (?:failed"
    r"|failures?|fail|errors?|problems? \([1-9])\b"
    r"|Found [1-9]\d* errors?|FAILED \(|Failed to compile|(?:\[\w+\] )?BUILD FAIL|make(?:\[\d+\])?: \*\*\*"
    r"|npm (?:ERR!|error) \w|error: (?:aborting due|could not compile)"
)
_COMPARISON = re.compile(
    r"(?:left|right|[Ee]xpected|Received|[Aa]ctual|got|symbol)(?: [a-z ]{1,20})?: +\S|code: +assert"
    r"|\|[ -]*\^+ \w|E {3,}(?!Omitting|Use -v|Full diff)\S|\S+_test\.go:\d+: "
)
_PLACE = re.compile(
    r"(?:--> |at |❯ |location: |# |File \").*(?::\d|:line \d|\", line \d)|\S+\.\w+:\d+(?:: \w+)?$"
)
_FOREIGN = re.compile(
    r"node_modules|node:|-packages/|/lib/python|/rustc/|java\.base|org\.junit|<frozen|/gems/"
)


def diagnostic_lines(text: str, limit: int = 6) -> list[str]:
    """Returns the first distinct faults, each with its values and its place, and then their count."""
    if len(text) > 2 * _ENDS:
        text = text[:_ENDS].rpartition("\n")[0] + "\n" + text[-_ENDS:].partition("\n")[2]
    if not _HINTS.search(text):
        return []
    ranks: dict[str, float] = {}
    verdict = ""
    # A message may follow a progress bar, after a carriage return.
    lines = [line.strip()[:_LONGEST] for line in strip_escapes(re.sub(r"\r\n?", "\n", text)).split("\n")]
    kinds = [_kind(lines, at) for at in range(len(lines))]
    seen: Counter[str] = Counter()
    for at, (line, kind) in enumerate(zip(lines, kinds, strict=True)):
        if kind and line not in ranks and seen[kind] < limit:
            # The first fault in full says more than the first lines of many.
            ranks[line] = seen[kind]
            for step, detail in enumerate(_details(lines, kinds, at)):
                ranks.setdefault(detail, seen[kind] * 2 + step / 4 + 0.5)
            seen[kind] += 1
        elif not kind and _VERDICT.match(line) and not (verdict and line.startswith(("npm", "make"))):
            verdict = line
    best = set(sorted(ranks, key=ranks.__getitem__)[: limit - bool(verdict)])
    return [line for line in ranks if line in best] + [verdict] * bool(verdict)


def shows_failed_test(lines: list[str]) -> bool:
    return any(_TEST.match(line) or _TEST_COUNT.search(line) for line in lines)


def _kind(lines: list[str], at: int) -> str:
    line = lines[at]
    if _TEST.match(line):
        return "test"
    if _RULE.match(line):
        return "fault" if "".join(lines[at + 1 : at + 2]).startswith("--> ") else ""
    goes_on = line.startswith("E ") and at > 0 and lines[at - 1].partition(" ")[0] == "E"
    return "fault" if _FAULT.match(line) and not goes_on else ""


def _details(lines: list[str], kinds: list[str], at: int) -> Iterator[str]:
    """Yields what the lines around a fault add: more of its message, the values, and one place."""
    ahead = itertools.takewhile(lambda each: not kinds[each], range(at + 1, min(at + _NEAR, len(lines))))
    after = [lines[each] for each in ahead if lines[each] and not _VERDICT.match(lines[each])]
    # TypeScript gives the reason on the next line, as a sentence.
    if lines[at].endswith(":") or (" TS" in lines[at] and "".join(after[:1]).endswith(".")):
        yield from after[:1]
    yield from itertools.islice(filter(_COMPARISON.match, after), _VALUES)
    # Python prints its stack before the error, and the others after it.
    before = lines[max(at - 4 * _NEAR, 0) : at]
    is_python = any(line.startswith('File "') for line in before[-3:])
    places = (line for line in before[::-1] if line.startswith('File "')) if is_python else after
    own = (line for line in places if _PLACE.match(line) and not _FOREIGN.search(line))
    yield from itertools.islice(own, 1)
