"""Retention against budget, as a small SVG that reads on light and dark pages."""

import math

WIDTH, HEIGHT, TOP = 210, 150, 50  # of one panel
TITLES = {"files": "Changed files", "requests": "Three newest requests", "names": "Names needed next"}
COLOURS = ("#2f81f7", "#d47616")


def plot(series):
    """`series` maps a writer's name to its scores by budget."""
    shapes = []
    for index, (measure, title) in enumerate(TITLES.items()):
        shapes += _panel(45 + index * (WIDTH + 55), title, measure, series)
    for index, (name, colour) in enumerate(zip(series, COLOURS, strict=True)):
        shapes.append(
            f'<text x="{45 + index * 160}" y="16" fill="{colour}" font-weight="bold">● {name}</text>'
        )
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 810 245" font-family="sans-serif"'
        ' font-size="12" fill="#7d8590" role="img">\n<title>Retention against budget</title>\n'
        + "\n".join(shapes)
        + "\n</svg>\n"
    )


def _panel(left, title, measure, series):
    budgets = list(next(iter(series.values())))

    def x(budget):
        return round(left + WIDTH * math.log(budget / budgets[0], budgets[-1] / budgets[0]))

    def y(share):
        return round(TOP + HEIGHT * (1 - share))

    yield f'<text x="{left}" y="{TOP - 10}" font-weight="bold">{title}</text>'
    yield f'<text x="{left + WIDTH // 2}" y="{y(0) + 36}" text-anchor="middle">budget in tokens</text>'
    for share in (0, 0.5, 1):
        yield f'<path d="M{left} {y(share)}h{WIDTH}" stroke="#7d8590" stroke-opacity=".3"/>'
        yield f'<text x="{left - 6}" y="{y(share) + 4}" text-anchor="end">{share:.0%}</text>'
    for budget in budgets:
        yield f'<text x="{x(budget)}" y="{y(0) + 18}" text-anchor="middle">{budget:,}</text>'
    for scores, colour in zip(series.values(), COLOURS, strict=True):
        points = " ".join(f"{x(budget)},{y(scores[budget][measure])}" for budget in budgets)
        yield f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2.5"/>'
