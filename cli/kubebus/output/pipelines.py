"""Pipelines and their Promotions as text."""

from collections.abc import Sequence
from typing import Any

from kubebus.output.display import one_line, print_table

Json = dict[str, Any]


def tags_text(entry: Json) -> str:
    return " ".join(f"{application}={tag}" for application, tag in sorted(entry["tags"].items()))


def print_grid(pipeline: Json) -> None:
    stages = pipeline["stages"]
    header = (f"{pipeline['namespace']}/{pipeline['name']}", *(stage["name"] for stage in stages))
    cells = zip(*([_cell(each) for each in stage["applications"]] for stage in stages), strict=True)
    print_table(header, ((name, *row) for name, row in zip(pipeline["applications"], cells, strict=False)))
    remarks = [pipeline["problem"]] if pipeline["problem"] else []
    for stage in stages:
        remarks += [f"{stage['name']}: {each}" for each in _remarks(stage) if each != pipeline["problem"]]
    if remarks:
        print("", *map(one_line, remarks), sep="\n")


def print_history(entries: Sequence[Json]) -> None:
    rows = (
        (
            *(each["name"], each["stage"], tags_text(each), each["phase"], each["by"]),
            *(each["approvedBy"] or "-", each["started"] or "-", _note(each)),
        )
        for each in entries
    )
    print_table(("PROMOTION", "STAGE", "TAGS", "PHASE", "BY", "APPROVED BY", "STARTED", "NOTE"), rows)


def _cell(cell: Json) -> str:
    if cell["tag"] is None:
        return "not deployed"
    state = cell["health"] if cell["sync"] == "Synced" else cell["sync"]
    return f"{cell['tag']} ({state}{', verified' * cell['verified']})"


def _remarks(stage: Json) -> list[str]:
    remarks = [stage["problem"]] if stage["problem"] else []
    if (promotion := stage["promotion"]) and promotion["phase"] != "Succeeded":
        remarks.append(f"{promotion['name']} ({tags_text(promotion)}) is {promotion['phase']}: {promotion['message']}")
    if stage["heldBy"]:
        remarks.append(f"the rollback {stage['heldBy']} holds its automation until `resume`, or a newer tag")
    return remarks


def _note(entry: Json) -> str:
    parts = [
        "forced" if entry["forced"] else "",
        f"rollback to {entry['rollbackTo']}" if entry["rollbackTo"] else "",
        entry["reason"],
        entry["message"] if entry["phase"] not in ("Succeeded", "Recorded") else "",
    ]
    return "; ".join(filter(None, parts))
