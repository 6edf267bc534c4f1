"""Figures, their targets, and the Markdown tables that show them."""

from collections import defaultdict

MEASURED, SIMULATED = "Beside oh-my-pi", "Beside oh-my-pi, with a simulated model"
_FORMATS = {
    "s": "{:.2f} s",
    "ms": "{:,.1f} ms",
    "MiB": "{:,.0f} MiB",
    "x": "{:.2f}x",
    "$": "${:.2f}",
    "%": "{:.0f}%",
    "": "{:,.0f}",
}


class Report:
    def __init__(self):
        self._tables = defaultdict(list)

    def compare(self, measure, unit, figures, *, ratio=None, most=None, table=MEASURED):
        """`figures` has one for each product that ran. A target is a `ratio` to oh-my-pi's, or `most`."""
        ours, theirs = figures["Baton"], figures.get("oh-my-pi")
        found = ours / theirs if theirs else None
        target, result = _judged(found, "x", ratio) if ratio else _judged(ours, unit, most)
        cells = {"measure": measure, "Baton": shown(ours, unit), "oh-my-pi": shown(theirs, unit)}
        self.row(table, cells | {"ratio": shown(found, "x"), "target": target, "result": result})

    def alone(self, measure, unit, figure, *, most=None):
        target, result = _judged(figure, unit, most)
        cells = {"measure": measure, "Baton": shown(figure, unit), "target": target, "result": result}
        self.row("Baton alone", cells)

    def row(self, table, cells):
        self._tables[table].append(cells)

    def markdown(self):
        lines = []
        for title, rows in self._tables.items():
            lines += ["", f"### {title}", "", _line(rows[0]), "|" + "---|" * len(rows[0])]
            lines += [_line(row.values()) for row in rows]
        return "\n".join(lines)


def shown(figure, unit):
    return "-" if figure is None else _FORMATS[unit].format(figure)


def _judged(figure, unit, most):
    if most is None:
        return "", ""
    result = "not run" if figure is None else "met" if figure <= most else "**missed**"
    return f"≤ {most:,g}{'' if unit == 'x' else ' '}{unit}".strip(), result


def _line(cells):
    return f"| {' | '.join(cells)} |"
