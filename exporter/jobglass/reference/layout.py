"""Markdown that the pages share."""

from collections.abc import Iterable, Sequence

GENERATED = "This page is generated from the code by `make generated`."


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def page(*parts: str) -> str:
    return "\n\n".join(part.strip() for part in parts if part) + "\n"
