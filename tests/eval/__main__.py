"""Scores handoff documents on the corpus of real sessions: `python -m tests.eval --help`."""

import argparse
import os
import tempfile
from pathlib import Path
from unittest import mock

from baton_ls.errors import BatonError
from baton_ls.session.entries import entry_text
from baton_ls.tokens import count_tokens
from tests.eval import writers
from tests.eval.cuts import HELD_OUT, Cut, regular_cuts, sessions, summarised_cuts
from tests.eval.plot import plot
from tests.eval.rules import rule_shares
from tests.eval.score import MEASURES, scored
from tests.support.needs import CORPUS

BUDGETS = (500, 1000, 2000, 4000, 8000)
COMPARED = {"Baton, no model": writers.no_model, "newest tokens": writers.newest}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.eval", description=__doc__)
    parser.add_argument("--corpus", type=Path, default=CORPUS, help="a folder of AGENT/SESSION files")
    parser.add_argument("--budget", type=int, default=4000)
    parser.add_argument("--sessions", action="store_true", help="also one row for each tuning session")
    parser.add_argument("--plot", type=Path, metavar="SVG", help="also draw retention against budget")
    parser.add_argument("--model", action="store_true", help="score the configured model, and nothing else")
    parser.add_argument("--max-cuts", type=int, default=6, help="with --model")
    parser.add_argument("--max-tokens", type=int, default=30_000, help="with --model: of history at a cut")
    options = parser.parse_args()
    logs = sessions(options.corpus)
    if not logs:
        parser.error(f"{options.corpus} holds no sessions: name a folder with --corpus")
    cuts = [cut for name, log in logs.items() for cut in regular_cuts(name, log)]
    if options.model:
        score_model(cuts, options)
        return
    tuning = [cut for cut in cuts if cut.session not in HELD_OUT]
    table("All sessions", cuts, COMPARED, options.budget)
    table("Sessions used for tuning", tuning, COMPARED, options.budget)
    table("Held-out sessions", [cut for cut in cuts if cut.session in HELD_OUT], COMPARED, options.budget)
    for name in dict.fromkeys(cut.session for cut in tuning if options.sessions):
        table(name, [cut for cut in tuning if cut.session == name], COMPARED, options.budget)
    ends = [Cut(name, log, len(log.records)) for name, log in logs.items()]
    table("Whole sessions, short ones included", ends, COMPARED, options.budget)
    score_summaries(logs, options.budget)
    score_compactions(cuts, options.budget)
    score_rules()
    if options.plot:
        series = {
            name: {each: scored(cuts, write, each) for each in BUDGETS} for name, write in COMPARED.items()
        }
        options.plot.write_text(plot(series), encoding="utf-8")


def score_summaries(logs, budget):
    def as_long(cut, budget):
        return writers.no_model(cut, count_tokens(writers.own_summary(cut, budget)))

    cuts = [cut for name, log in logs.items() for cut in summarised_cuts(name, log)]
    compared = {"the agent's own summary": writers.own_summary, "Baton, held to that summary's size": as_long}
    table("Where the agent wrote a summary", cuts, compared | COMPARED, budget)


def score_compactions(cuts, budget):
    """At the last cut of each session that is long enough for twenty compactions."""
    last = {cut.session: cut for cut in cuts if cut.at >= 150}
    compared = {f"after {count}": writers.after_compactions(count) for count in (1, 5, 20)}
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, BATON_HOME=home):
        table("Repeated compactions with no model", list(last.values()), compared, budget)


def score_rules():
    print("\n### Rules, twelve requests later\n\n| messages | under Constraints | anywhere |\n|---|---|---|")
    for label, (bound, kept) in rule_shares().items():
        print(f"| {'with a rule' if label == 'RULE' else 'without one'} | {bound:.0%} | {kept:.0%} |")


def score_model(cuts, options):
    """On the longest cut of each session that the limit allows, longest first."""

    def size(cut):
        return sum(count_tokens(entry_text(entry)) for entry in cut.before.records)

    fitting = {cut.session: cut for cut in cuts if size(cut) <= options.max_tokens}
    chosen = sorted(fitting.values(), key=lambda cut: -cut.at)[: options.max_cuts]
    failed = []

    def with_model(cut, budget):
        try:
            return writers.with_model(cut, budget)
        except BatonError as error:
            failed.append(f"{cut.session}: {error}")
            return ""

    table("The configured model", chosen, {"Baton, with the model": with_model} | COMPARED, options.budget)
    print(f"\n{len(failed)} handoffs failed, and were scored as empty.", *failed, sep="\n")


def table(title, cuts, compared, budget):
    print(f"\n### {title}: {len(cuts)} cuts of {len({cut.session for cut in cuts})} sessions\n")
    print("| document |", " | ".join(MEASURES), "|\n" + "|---" * (len(MEASURES) + 1) + "|")
    for name, write in compared.items():
        shares = scored(cuts, write, budget).values()
        print(f"| {name} |", " | ".join("-" if s is None else f"{s:.0%}" for s in shares), "|", flush=True)


if __name__ == "__main__":
    main()
