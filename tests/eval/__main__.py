"""Scores handoff documents of real sessions, by an exam and by their facts, and scores recall."""

import argparse
import shlex
import sys
from functools import cache, partial
from pathlib import Path
from statistics import mean

from baton_ls.errors import BatonError
from tests.eval import exam, grading, recall, score, writers
from tests.eval.logs import CHINESE, HELD_OUT, SHARED, Cut, regular_cuts

STEPS = """\
exam:    the evidence that each document quotes
facts:   changed files, requests and errors
recall:  the questions that a first search answers; with --questions, first rewrite recall.tsv from them
misses:  the facts, and the evidence of --questions, that are wrong or missing outside the held-out sessions
sheets:  write FOLDER/answer/*.md, each for a fresh model to answer
blind:   from the answers, write FOLDER/grade/*.md, for another model to grade
grades:  the score from the grades
seal:    rewrite exam.tsv from --questions"""


def main():
    options = parse_arguments()
    if options.step == "recall":
        for path in options.questions or []:
            recall.seal(path)
        print_recall(options.only, misses=True)
        return
    questions = exam.read_questions(options.questions) if options.questions else exam.sealed_questions()
    questions = [each for each in questions if options.only in each.cut.name]
    if not questions and options.step not in ("facts", "misses"):
        raise SystemExit(f"No question is at a cut whose name holds {options.only!r}.")
    compared = chosen_writers(options)
    baton = next(iter(compared.values()))
    if options.step in (None, "exam"):
        found = {name: exam.evidence_found(questions, write) for name, write in compared.items()}
        print_exam("Evidence found", found)
    if options.step in (None, "facts"):
        print_facts(checked_facts(baton, options.only))
    match options.step:
        case None:
            print_recall(options.only)
        case "misses":
            print_misses([each for each in questions if each.text], baton, options.only)
        case "sheets":
            grading.write_answer_sheets(questions, compared, options.folder)
        case "blind":
            grading.write_grading_sheets(questions, options.folder)
        case "grades":
            print_exam("Graded", grading.read_grades(questions, options.folder))
        case "seal":
            exam.seal(questions)


def parse_arguments():
    parser = argparse.ArgumentParser(
        "python -m tests.eval", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    steps = [line.split(":")[0] for line in STEPS.split("\n")]
    add = parser.add_argument
    add("step", nargs="?", choices=steps, metavar="STEP", help=f"exam, facts and recall by default\n{STEPS}")
    add("folder", nargs="?", type=Path, metavar="FOLDER", help="for sheets, blind and grades")
    add(
        "--questions",
        type=Path,
        action="append",
        metavar="FILE",
        help="the questions in full; may be repeated",
    )
    add("--only", default="", metavar="TEXT", help="the cuts whose name holds this, such as pi-01")
    add("--budget", type=int, default=writers.BUDGET, metavar="TOKENS")
    add("--baton", type=shlex.split, metavar="COMMAND", help="score this `baton` command, such as a release")
    add("--model", action="store_true", help="let the configured model write")
    add("--document", type=Path, metavar="FILE", help="with --only: score this file in place of Baton's")
    add("--no-baseline", action="store_true", help="leave out the newest tokens")
    options = parser.parse_args()
    if not (SHARED / "samples").is_dir():
        parser.error(f"the real sessions are missing from {SHARED}")
    if options.step in ("sheets", "blind", "grades") and not (options.folder and options.questions):
        parser.error(f"{options.step} needs a folder and --questions")
    if options.step == "seal" and (options.only or not options.questions):
        parser.error("seal needs --questions, and takes all of them")
    if options.document and not options.only:
        parser.error("--document needs --only, to name its cut")
    for path in filter(None, [*(options.questions or []), options.document]):
        if not path.is_file():
            parser.error(f"{path} is not a file")
    return options


def chosen_writers(options):
    """By name, each a function of the cut. The one under test comes first."""
    name = "Baton, with the model" if options.model else "Baton, no model"
    if options.document:
        chosen = {options.document.name: lambda cut, budget: options.document.read_text("utf-8")}
    elif options.baton or options.model:
        command = options.baton or [str(Path(sys.executable).with_name("baton"))]
        chosen = {name: partial(writers.by_command, command, options.model)}
    else:
        chosen = {name: writers.no_model}
    if not options.no_baseline:
        chosen["newest tokens"] = writers.newest
    return {
        name: cache(partial(writers.or_empty, name, write, budget=options.budget))
        for name, write in chosen.items()
    }


def checked_facts(write, only):
    found = {}
    for cut in regular_cuts():
        if only not in cut.name:
            continue
        try:
            found[cut] = score.checks_at(cut, write)
        except BatonError as error:
            print(f"The facts are not scored at {cut.name}: {error}", file=sys.stderr)
    return found


def print_exam(title, marks):
    """`marks` has each writer's mark, from 0 to 1, for each question."""
    questions = list(next(iter(marks.values()), []))
    groups = by_sessions(questions, lambda each: each.cut.log)
    groups |= {kind: [each for each in questions if each.kind == kind] for kind in exam.KINDS}
    rows = {
        f"{name} ({len(group)})": [mean(earned[each] for each in group) for earned in marks.values()]
        for name, group in groups.items()
        if group
    }
    print_table(title, {each.cut for each in questions}, ["questions", *marks], rows)


def print_facts(found):
    rows = {
        f"{name} ({len(cuts)})": score.shares({cut: found[cut] for cut in cuts}).values()
        for name, cuts in by_sessions(found, lambda cut: cut.log).items()
        if cuts
    }
    print_table("Facts", found, ["cuts", *score.MEASURES], rows)


def print_recall(only, *, misses=False):
    found = recall.answered([each for each in recall.questions() if only in Cut(each.log).name])
    groups = {"all": found, "tuning": [each for each in found if not each.held_out]}
    groups["held out"] = [each for each in found if each.held_out]
    groups["Chinese"] = [each for each in found if each.log in CHINESE]
    groups |= {f"said by {who}": [each for each in found if each.source == who] for who in recall.SOURCES}
    print(f"\n### Recall: the answer is in the first {recall.READ:,} characters, across all sessions\n")
    print("| questions | answered |\n|---|---|")
    for name, group in groups.items():
        if group:
            print(f"| {name} ({len(group)}) | {mean(found[each] for each in group):.1%} |")
    for each in groups["tuning"] if misses else ():
        if not found[each]:
            print(f"Missed in {each.log}: {each.query}")


def print_misses(questions, write, only):
    tuning = [each for each in questions if each.cut.log not in HELD_OUT]
    for question, found in exam.evidence_found(tuning, write).items():
        if not found:
            print(f"{question.cut.name} {question.kind}: {question.text}\n    {list(question.passages)}")
    for cut, checks in checked_facts(write, only).items():
        for measure, things in checks.items():
            wrong = [
                thing[: score.QUOTED] for thing, has in things.items() if has == (measure in score.FAULTS)
            ]
            if wrong and cut.log not in HELD_OUT:
                print(f"{cut.name} {measure}: {sorted(wrong)}")


def by_sessions(items, log_of):
    return {
        "all": list(items),
        "tuning": [each for each in items if log_of(each) not in HELD_OUT],
        "held out": [each for each in items if log_of(each) in HELD_OUT],
        "Chinese": [each for each in items if log_of(each) in CHINESE],
    }


def print_table(title, cuts, columns, rows):
    print(f"\n### {title}: {len(cuts)} cuts of {len({cut.log for cut in cuts})} sessions\n")
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    for name, shares in rows.items():
        print(f"| {name} |", " | ".join("-" if each is None else f"{each:.1%}" for each in shares), "|")


if __name__ == "__main__":
    main()
