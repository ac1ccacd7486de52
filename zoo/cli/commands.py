"""What each command calls and prints. Each imports only the libraries that it needs."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import zoo
from zoo.console import progress, say
from zoo.errors import ZooError
from zoo.evaluation.leaderboard import boards
from zoo.models.catalogue import bundled_models
from zoo.models.records import Protocol, read_config, read_metrics
lazy from zoo.cli import reading
lazy from zoo.evaluation.page import write_page
lazy from zoo.lab import run
lazy from zoo.networks.devices import choose_devices
lazy from zoo.pictures.files import fault_lines
lazy from zoo.pictures.preview import preview
lazy from zoo.pictures.saving import save
lazy from zoo.pictures.tensors import to_pixels


def _table(rows: Sequence[Mapping[str, Any]]) -> str:
    columns = list(dict.fromkeys(key for row in rows for key in row))
    cells = [columns] + [[_cell(row.get(column)) for column in columns] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in cells)


def _cell(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else "-" if value is None else str(value)


def list_models(as_json: bool = False) -> None:
    rows = []
    for name, folder in bundled_models().items():
        spec, training = read_config(folder).pictures, read_metrics(folder).training
        data = name.partition(".")[2]
        rows.append(
            {
                "name": name,
                "method": training.method,
                "data": data,
                "size": str(spec.size),
                "classes": len(spec.classes),
            }
        )
    print(json.dumps(rows, indent=2) if as_json else _table(rows))


def sample(
    model: str, out: str, n: int = 64, seed: int = 0, label: str | None = None, truncation: float = 1, **options: Any
) -> None:
    generator = zoo.load(model, choose_devices(1)[0])
    batches = generator.stream(n, seed, label, truncation, **options)
    frames = options.get("frames", generator.spec.frames)
    with progress("Sampling", n) as bar:

        def pixels(batch: Any) -> Any:
            bar.update(len(batch))
            return to_pixels(batch)

        save(map(pixels, batches), n, generator.spec.size, frames, out)
    say(f"Wrote {n:,} {'clips' if frames else 'pictures'} to {out}")


def evaluate(as_json: bool = False, **options: Any) -> None:
    result = zoo.evaluate(**options)
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        print(Protocol(**result.pop("protocol")))
        result |= result.pop("options")
        print(_table([{name: value for name, value in result.items() if value is not None}]))


def describe_data(as_json: bool = False, **options: Any) -> None:
    facts = preview(**options)
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    unit = f"clips of {facts['frames']} frames" if "frames" in facts else "pictures"
    print(f"{facts['pictures']:,} {unit} of {facts['size']}, {facts['colours']}")
    if facts["classes"]:
        print(_table([{"class": name, "pictures": count} for name, count in facts["classes"].items()]))
    if facts["left_out"]:
        print("Left out:", *fault_lines((each["file"], each["reason"]) for each in facts["left_out"]), sep="\n")


def copies(as_json: bool = False, **options: Any) -> None:
    result = zoo.copies(**options)
    print(json.dumps(result, indent=2) if as_json else _table([result]))


def probe(as_json: bool = False, **options: Any) -> None:
    rows = zoo.probe(**options)
    print(json.dumps(rows, indent=2) if as_json else _table(rows))


def leaderboard(
    as_json: bool = False, html: str | None = None, board: str | None = None, add: str | None = None, **options: Any
) -> None:
    if add is not None and board is None:
        raise ZooError("--add needs a board to add to. Name a folder for it, as in --board mine.")
    if add is None and options:
        raise ZooError(f"`{next(iter(options))}` is for a new entry. Give --add and --board, or leave it out.")
    if html is not None and not html.lower().endswith((".html", ".htm")):
        raise ZooError(f"Cannot write a page as {html}. End it in .html.")
    if add is not None and board is not None:
        zoo.enter(add, board, **options)
    ranked = boards(board)
    if html:
        write_page(ranked, html)
        say(f"Wrote {html}")
    if as_json:
        print(json.dumps([each.as_json() for each in ranked], indent=2))
    elif not html:
        tables = (f"{each.league}: {each.protocol}\n{_table(each.as_json()['rows'])}" for each in ranked)
        print("\n\n".join(tables))


def lab(name: str, out: str | None = None, as_json: bool = False, **options: Any) -> None:
    out = out or f"{name}.png"
    rows = [finding._asdict() for finding in run(name, out, **options)]
    print(json.dumps(rows, indent=2) if as_json else _table(rows))
    say(f"Wrote {out}")


def _reading(name: str) -> Callable[..., object]:
    return lambda **options: getattr(reading, name)(**options)


COMMANDS: dict[str, Callable[..., object]] = {
    "list": list_models,
    "sample": sample,
    "train": lambda **options: zoo.train(**options),
    "finetune": lambda **options: zoo.finetune(**options),
    "data": describe_data,
    "copies": copies,
    "evaluate": evaluate,
    "probe": probe,
    "leaderboard": leaderboard,
    "lab": lab,
    "convert": lambda **options: zoo.convert(**options),
    "push": lambda **options: print(zoo.push(**options)),
    **{name: _reading(name) for name in ("classify", "sweep", "encode", "reconstruct", "levels", "refine", "mix")},
}
