"""The graded exam, in steps that any model can take from files in one folder.

`answer/` has a sheet for each document, and `grade/` one for each cut. A reply is saved beside its sheet, as
JSON under the same name. Sheets have random names, and only `key.json` tells who wrote which document.
"""

import json
import secrets
from pathlib import Path

from tests.eval.exam import by_cut

PROMPTS = Path(__file__).with_name("prompts")


def write_answer_sheets(questions, writers, folder):
    if (folder / "key.json").exists():
        raise SystemExit(f"{folder} already holds an exam. Name a new folder.")
    key = {}
    for cut, asked in by_cut(questions).items():
        numbered = "\n".join(f"{number}. {each.text}" for number, each in enumerate(asked, 1))
        sheets = {secrets.token_hex(4): writer for writer in writers}
        # In order of their names, so that neither place nor time of writing gives the writer away.
        key[cut.name] = dict(sorted(sheets.items()))
        for sheet, writer in key[cut.name].items():
            _write(folder / "answer", sheet, document=writers[writer](cut), questions=numbered)
    (folder / "key.json").write_text(json.dumps(key, indent=1), "utf-8")


def write_grading_sheets(questions, folder):
    for cut, asked, sheets in _sat(questions, folder):
        answers = {}
        for sheet in sheets:
            path = folder / "answer" / f"{sheet}.json"
            answers[sheet] = _one_each(_read(path), asked, path)
        blocks = (
            f"## {index + 1}. {question.text}\nReference: {question.answer}\n"
            + "".join(
                f"- {sheet}: {json.dumps(answers[sheet][index], ensure_ascii=False)}\n" for sheet in sheets
            )
            for index, question in enumerate(asked)
        )
        _write(folder / "grade", cut.name, answers="\n".join(blocks))


def read_grades(questions, folder):
    """By writer and question: the share of the two points that was earned."""
    shares = {}
    for cut, asked, sheets in _sat(questions, folder):
        path = folder / "grade" / f"{cut.name}.json"
        grades = _read(path)
        for sheet, writer in sheets.items():
            points = _one_each(grades.get(sheet), asked, path)
            if not all(each in (0, 1, 2) for each in points):
                raise SystemExit(f"{path} has a grade that is not 0, 1 or 2.")
            shares.setdefault(writer, {}).update(zip(asked, (each / 2 for each in points), strict=True))
    return dict(sorted(shares.items()))


def _sat(questions, folder):
    key = _read(folder / "key.json")
    return [(cut, asked, key[cut.name]) for cut, asked in by_cut(questions).items() if cut.name in key]


def _write(folder, name, **fields):
    folder.mkdir(parents=True, exist_ok=True)
    prompt = (PROMPTS / f"{folder.name}.md").read_text("utf-8")
    (folder / f"{name}.md").write_text(prompt.format(reply=f"{name}.json", **fields), "utf-8")


def _read(path):
    try:
        return json.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SystemExit(f"Cannot read {path}: {error}") from error


def _one_each(values, asked, path):
    if not isinstance(values, list) or len(values) != len(asked):
        raise SystemExit(f"{path} needs a list of {len(asked)}, one for each question.")
    return values
