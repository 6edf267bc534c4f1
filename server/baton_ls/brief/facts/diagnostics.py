"""Picking the lines that say what went wrong out of a tool's output."""

import re

from baton_ls.text import strip_escapes

_ENDS = 30_000  # characters read at each end of long output
_LONGEST = 1000  # a longer line is data, not a message
_HINTS = re.compile(
    r"rror|RROR|ERR|ail|AIL|atal|anic|xception|not |No such|denied|CONFLICT|Segm|[✕✗×●✘]|\nE  |\*\* \(|\d\) "
)
# Lines that name a fault, in the shapes that compilers, test runners and runtimes print.
_FAULT = re.compile(
    r"(?:\S+ )?[\w.]*(?:Error|Exception)(?: \[\w+\])?:|[\w.]+(?:Error|Exception)$"
    r"|(?:\[[^\]]{1,20}\] )?(?:error|ERROR|fatal|FATAL|panic)(?:\[[\w/-]+\]| [A-Z]+\d+)?:"
    r"|\S+[:(]\d+(?:[:,]\d+)?\)?:?(?: -)? (?:fatal )?(?:error|Error|ERROR)\b"
    r"|\S+\.\w+:\d+:\d+:? (?:lint/|[A-Z]{1,4}\d{3,4} |undefined|cannot )"
    r"|\d+:\d+ +[Ee]rror:? "
    r"|E {3,}\S|(?:--- )?FAIL(?:ED)?:? +\S|ERROR +\S+(?:::| - )|not ok \d|\(fail\) |[✕✗×✘] \S|● .+ › "
    r"|\d+\) (?:test|doctest|property) |\*\* \([\w.]+\) |thread '.*panicked at|test \S+ \.\.\. FAILED"
    r"|\S+: (?:.{1,200}: )?(?:command not found|No such file or directory|Permission denied|not found$)"
    r"|Segmentation fault|CONFLICT \("
)
# Lines that only count the faults.
_VERDICT = re.compile(
    r"(?:[=\W]*|[A-Z][\w ]{2,14}:? +|test result: FAILED\. )(?:\d+ \w+(?:[,;]| \|) )*[1-9]\d* (?:failed"
    r"|failures?|fail|errors?)\b"
    r"|Found [1-9]\d* errors?|FAILED \(|Failed to compile|BUILD FAIL|make(?:\[\d+\])?: \*\*\*|npm (?:ERR!"
    r"|error) \w"
)


def diagnostic_lines(text: str, limit: int = 6) -> list[str]:
    """In order and without repeats: the first faults, then the last line that counts them."""
    if len(text) > 2 * _ENDS:
        text = text[:_ENDS].rpartition("\n")[0] + "\n" + text[-_ENDS:].partition("\n")[2]
    faults: dict[str, None] = {}
    verdict = ""
    if _HINTS.search(text):
        for line in map(str.strip, strip_escapes(text).split("\n")):
            if len(line) > _LONGEST:
                continue
            if _FAULT.match(line):
                faults[line] = None
            elif _VERDICT.match(line) and not (verdict and line.startswith(("npm", "make"))):
                verdict = line
    return [*list(faults)[: limit - 1], verdict] if verdict else list(faults)[:limit]
