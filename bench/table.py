"""Prints results as Markdown, ready for the manual."""

from collections.abc import Sequence


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    print(f"\n### {title}\n")
    for row in [header, ["-" * width for width in widths], *rows]:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |",
              flush=True)


def at_most(value: float, limit: float, digits: int = 2) -> str:
    """A cell that gives `value` and says whether it meets its target."""
    return f"{value:.{digits}f} ({'met' if value <= limit else 'MISSED'})"
