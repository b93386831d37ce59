"""Printing figures as a Markdown table."""

import math
import statistics


def print_table(rows: dict[str, dict[str, float]]) -> None:
    columns = list(dict.fromkeys(column for figures in rows.values() for column in figures))
    means = {
        column: statistics.geometric_mean(f[column] for f in rows.values() if column in f)
        for column in columns
        if "/" in column
    }
    print("| model |", " | ".join(columns), "|")
    print("|---|" + "--:|" * len(columns))
    for name, figures in (*rows.items(), ("geometric mean", means)):
        cells = (_cell(column, figures.get(column, math.nan)) for column in columns)
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


def _cell(column: str, figure: float) -> str:
    is_count = column in ("nodes", "MiB", "MiB, verifying")
    return "" if math.isnan(figure) else f"{figure:.{0 if is_count else 2}f}"
