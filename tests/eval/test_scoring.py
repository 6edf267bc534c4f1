"""Proof that the scorers can tell a good document from a bad one."""

import json
import re

import pytest

from baton_ls.session.entries import AssistantMessage, Header, ToolCall, ToolResult, UserMessage
from baton_ls.session.log import Transcript
from tests.eval import grading
from tests.eval.exam import Question, evidence_found, fingerprint
from tests.eval.logs import Cut
from tests.eval.score import checks
from tests.eval.truth import truth_of

CUT = Cut("corpus/pi/made-up.jsonl", 9)
TRUE = """\
### Done
- [x] Changed in `src/`: `sum.py`
- [x] Changed `old.py` (renamed from `src/old.py`)
- [x] Deleted `src/old.py`
### In Progress
- [ ] error: no rule for all
### Conversation
> Fix the totals
```
### Blocked
KeyError: 'first total'
```
Edited `src/old.py`
"""
FALSE = """\
### Done
- [x] Changed in `src/`: `checksum.py`, `old.py`
- [x] Deleted `src/sum.py`
### Blocked
- KeyError: 'first total'
### Conversation
Edited `src/sum.py`
"""


def test_facts_count_where_the_document_states_them_and_not_where_it_quotes():
    entries = [UserMessage(text="Fix the totals")]
    for name, arguments, error in [
        ("edit", {"path": "/project/src/sum.py"}, ""),
        ("edit", {"path": "src/old.py"}, ""),
        ("bash", {"command": "rm src/old.py"}, ""),
        ("bash", {"command": "pytest -x"}, "KeyError: 'first total'"),
        ("bash", {"command": "pytest"}, ""),
        ("bash", {"command": "make"}, "error: no rule for all"),
    ]:
        entries.append(AssistantMessage(parts=[ToolCall("call", name, arguments)]))
        entries.append(ToolResult(call_id="call", text=error, outcome="failed" if error else "ok"))
    truth = truth_of(Transcript(Header(id="", workspace="/project"), entries))

    def marks(document):
        return [has for things in checks(document, truth).values() for has in things.values()]

    assert marks(TRUE) == [True, True, True, False, False]
    assert marks(FALSE) == [False, False, False, True, True]


@pytest.mark.parametrize(
    ("document", "found"),
    [
        ("> NEVER push\n> to **main**", True),
        ("他說：不要改測試。", True),
        ("never push to mail", False),
        ("要改測試", False),
        ("", False),
    ],
)
def test_evidence_is_found_by_its_letters_and_digits(document, found):
    question = Question(CUT, "rule", (fingerprint("Never push to `main`."), fingerprint("不要改測試")))
    assert evidence_found([question], lambda cut: document) == {question: found}


def test_blind_grades_find_their_way_back_to_each_writer(tmp_path):
    question = Question(CUT, "rule", (), "Which branch?", "The release branch.")
    writers = {"full": lambda cut: "Work on {trunk}", "empty": lambda cut: "Nothing"}
    grading.write_answer_sheets([question], writers, tmp_path)
    with pytest.raises(SystemExit, match="Cannot read"):
        grading.write_grading_sheets([question], tmp_path)
    for sheet in tmp_path.glob("answer/*.md"):
        text = sheet.read_text("utf-8")
        assert question.text in text and question.answer not in text
        sheet.with_suffix(".json").write_text(json.dumps(["right" if "{trunk}" in text else "wrong"]))

    grading.write_grading_sheets([question], tmp_path)
    [sheet] = tmp_path.glob("grade/*.md")
    text = sheet.read_text("utf-8")
    assert question.answer in text and not any(name in text for name in writers)
    grades = {
        label: [2 if answer == "right" else 0] for label, answer in re.findall(r'- (\w+): "(\w+)"', text)
    }
    sheet.with_suffix(".json").write_text(json.dumps(grades))
    assert grading.read_grades([question], tmp_path) == {"full": {question: 1}, "empty": {question: 0}}
