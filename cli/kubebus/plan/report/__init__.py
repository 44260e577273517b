"""A plan as text for a terminal, as Markdown for a pull request, and as JSON."""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kubebus.plan.result import Plan

MAX_BYTES = 65_000  # GitHub refuses a comment of more than 65,536 characters


class Report(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


def print_plan(plan: "Plan", report: Report, *, max_bytes: int = MAX_BYTES, title: str = "") -> None:
    from kubebus.output.console import print_json
    from kubebus.plan.report.data import as_json
    from kubebus.plan.report.markdown import as_markdown
    from kubebus.plan.report.text import print_text

    if report is Report.JSON:
        print_json(as_json(plan))
    elif report is Report.MARKDOWN:
        sys.stdout.buffer.write(as_markdown(plan, max_bytes, title).encode())
    else:
        print_text(plan)
