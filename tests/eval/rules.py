"""How many rules are kept. A model wrote and labelled `rules.tsv`, and nothing is tuned on it."""

from pathlib import Path

from tests.support.story import Story

LATER = 12  # requests after the message


def rule_shares():
    """By label: the share that stands under Constraints, and the share that is anywhere in the document."""
    rows = [line.split("\t") for line in Path(__file__).with_suffix(".tsv").read_text("utf-8").splitlines()]
    shares = {}
    for label in ("RULE", "OTHER"):
        fates = [_fate(message) for each, message in rows if each == label]
        shares[label] = [sum(column) / len(fates) for column in zip(*fates, strict=True)]
    return shares


def _fate(message):
    story = Story().user("Build the reports page").says("Built.").user(message).says("OK.")
    for number in range(LATER):
        story.user(f"Add report number {number}").edit(f"report{number}.py").says("Added.")
    items = story.compose().items
    mine = [item for item in items if item.sources == (3,)]
    return any(item.section == "constraints" for item in mine), bool(mine)
