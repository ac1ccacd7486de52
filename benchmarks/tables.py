from collections.abc import Iterable, Sequence


def print_table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """As Markdown, each row as soon as it is known."""
    print(f"| {' | '.join(heading)} |\n|{'---|' * len(heading)}", flush=True)
    for cells in rows:
        print(f"| {' | '.join(cells)} |", flush=True)
