"""docs/inputs/: for each worker, what it does with every field, key and annotation that it is given."""

import importlib
import importlib.util
import json
from collections.abc import Iterable
from itertools import groupby

from docs.generate import markdown
from kubebus.workers import NAMES, load_worker
from kubebus_runtime import Entry, Fields, Keys


def coverage() -> dict[str, list[Fields | Keys]]:
    """By worker: its models that have a FORMAT, and the list COVERAGE in its module `coverage`."""
    found: dict[str, list[Fields | Keys]] = {}
    for name, target in NAMES.items():
        worker, module = load_worker(name), f"{target.partition(':')[0]}.coverage"
        models = [*(root.model for root in worker.roots), *worker.inputs]
        if importlib.util.find_spec(module):
            tables = [model.classified() for model in models if model.FORMAT]
            found[name] = [*tables, *importlib.import_module(module).COVERAGE]
    return found


def pages() -> dict[str, str]:
    return {f"inputs/{worker}.md": _page(worker, tables) for worker, tables in coverage().items()}


def _page(worker: str, tables: Iterable[Fields | Keys]) -> str:
    blocks = ["[What kubebus covers](../coverage.md) explains the three classes."]
    alike: dict[str, list[Fields | Keys]] = {}
    for table in tables:
        alike.setdefault(repr(table.entries), []).append(table)
    for table, *others in alike.values():
        title = " and ".join(each.title for each in (table, *others))
        lines: list[tuple[str, str, str]] = []
        rows: dict[tuple[str, str], list[str]] = {}
        for entry in table.entries:
            current = [name for name in entry.names if table.entry_for(name) is entry]
            rows.setdefault((entry.verdict, _note(entry)), []).extend(current)
        for (verdict, note), names in rows.items():
            shown = _grouped(names) if isinstance(table, Fields) else [f"`{name}`" for name in names]
            # A note is said once. With none, each group of fields has a row of its own.
            cells = shown if isinstance(table, Fields) and not note else [", ".join(shown)]
            lines += [(cell, verdict, note) for cell in cells if cell]
        blocks += [f"## {title}", markdown.table(("Name", "Class", "Note"), lines)]
    return markdown.page(f"The {worker} worker's inputs", "the worker's `coverage` module", blocks)


def _note(entry: Entry) -> str:
    parts = [entry.why[:1].upper() + entry.why[1:]] if entry.why else []
    for word, values in (("Refused only as", entry.only), ("Accepted as", entry.unless)):
        if values:
            parts.append(f"{word} {', '.join(f'`{json.dumps(each)}`' for each in values)}")
    return "".join(f"{part}. " for part in parts).strip()


def _grouped(paths: Iterable[str]) -> list[str]:
    """`a.{b, c}` for `a.b` and `a.c`. Places that have the same fields share one list of them."""
    split = sorted(path.rpartition(".")[::2] for path in paths)
    places: dict[tuple[str, ...], list[str]] = {}
    for parent, fields in groupby(split, key=lambda each: each[0]):
        places.setdefault(tuple(name for _, name in fields), []).append(parent)
    return [f"`{_choice(parents)}.{_choice(names)}`".replace("`.", "`") for names, parents in places.items()]


def _choice(names: Iterable[str]) -> str:
    first, *others = names
    return f"{{{', '.join([first, *others])}}}" if others else first
