from pathlib import Path
from typing import Annotated

import typer

from kubebus.commands.flags.options import ApiVersions, KubeVersion, Repos
from kubebus.errors import CommandError
from kubebus.output.console import note
from kubebus.plan.report import MAX_BYTES, Report, print_plan
from kubebus.plan.result import Risk

_OUTPUT, _VERDICT = "Output", "Exit code"


def plan(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH", help="Where to look for roots. Default: the whole repository."),
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="REV", help="What the change would be merged into. Default: the default branch."),
    ] = None,
    head: Annotated[str | None, typer.Option(metavar="REV", help="The change. Default: the working tree.")] = None,
    validate: Annotated[
        bool, typer.Option("--validate", help="Send each change to a local API server, as a dry run.")
    ] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Render every root, also those that the change does not touch.")
    ] = False,
    repos: Repos = None,
    extra: Annotated[
        list[str] | None,
        typer.Option("--with", metavar="PATH", help="More inputs for both sides, such as cluster Secrets."),
    ] = None,
    kube_version: KubeVersion = "",
    api_versions: ApiVersions = None,
    output: Annotated[
        Report,
        typer.Option("--output", "-o", help="Markdown is for a pull request's comment.", rich_help_panel=_OUTPUT),
    ] = Report.TEXT,
    max_bytes: Annotated[
        int, typer.Option(min=500, metavar="N", help="Shorten the Markdown to this size.", rich_help_panel=_OUTPUT)
    ] = MAX_BYTES,
    title: Annotated[
        str | None, typer.Option(metavar="TEXT", help="For the Markdown's heading.", rich_help_panel=_OUTPUT)
    ] = None,
    unified: Annotated[
        int,
        typer.Option("--unified", "-U", min=0, metavar="N", help="Lines around each edit.", rich_help_panel=_OUTPUT),
    ] = 3,
    hide: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND,...", help="List these kinds' changes without a diff.", rich_help_panel=_OUTPUT),
    ] = None,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(metavar="RISK,...", help=f"Exit with 1 on any of {', '.join(Risk)}.", rich_help_panel=_VERDICT),
    ] = None,
    exit_code: Annotated[
        bool, typer.Option("--exit-code", help="Exit with 1 if anything would change.", rich_help_panel=_VERDICT)
    ] = False,
) -> None:
    """Show what a change in git would do to every cluster.

    It renders the Applications, sets, pipelines, profiles and other roots that the change touches, before and after,
    and prints the differences and their risks. Run it in a clone. It needs no cluster. Exits 1 if a root that the
    change touches cannot be rendered.

    Examples:
        kubebus plan  # your working tree against the default branch
        kubebus plan --base origin/main --head HEAD -o markdown  # a review comment
        kubebus plan apps/ --validate --fail-on data-loss
    """
    from kubebus.plan.planner import Request, make_plan

    if unknown := [each for each in _items(fail_on) if each not in list(Risk)]:
        raise CommandError(f"--fail-on: there is no risk {unknown[0]!r}; choose from {', '.join(Risk)}")
    request = Request(
        paths or [],
        base,
        head,
        repos or [],
        extra or [],
        kube_version,
        _items(api_versions),
        everything=everything,
        validate=validate,
        context=unified,
    )
    found = make_plan(request)
    print_plan(found.without_diffs(_items(hide)), output, max_bytes=max_bytes, title=title or "")
    risks = [each for each in _items(fail_on) if any(each in change.risks for change in found.changes)]
    if risks:
        note(f"error: the plan has a risk that --fail-on names: {', '.join(risks)}")
    if is_incomplete := any(error.blocks for error in found.errors):
        note("error: a root that the change touches cannot be rendered, or is invalid; the plan names it")
    if risks or is_incomplete or (exit_code and found.changes):
        raise typer.Exit(1)


def _items(values: list[str] | None) -> list[str]:
    """Of a flag that may be repeated, and may have commas."""
    return [item.strip() for value in values or () for item in value.split(",") if item.strip()]
