import asyncio
import json
import re
from collections import Counter
from dataclasses import replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kubebus.commands.flags.connection import CONNECTION_FLAGS, connected
from kubebus.commands.flags.options import ApiVersions, KubeVersion, Namespace, Repos
from kubebus.errors import CommandError
from kubebus.finding import read_inputs
from kubebus.output.console import Format, note, print_json, print_objects, warn
from kubebus.output.display import one_line, print_diff
from kubebus.workers import BUILT_IN, is_application, offline_workers
from kubebus_engine import ConnectionOptions, Manifest, RenderContext, Sources, key_of, kind_of
from kubebus_engine.client.protocol import Capabilities
from kubebus_engine.core.argo_cd import sources_of
from kubebus_engine.core.wording import counted
from kubebus_engine.manifests.files import Document
from kubebus_engine.sources.fetch.git_access import repository_id

if TYPE_CHECKING:
    from kubebus.plan.result import Plan
    from kubebus_runtime import Worker
    from kubebus_runtime.offline.preview import Preview


class Output(StrEnum):
    YAML = "yaml"
    JSON = "json"
    TEXT = "text"
    MARKDOWN = "markdown"


def render(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="PATH", help="Files, folders, or - for standard input. --diff needs none."),
    ] = None,
    output: Annotated[
        Output, typer.Option("--output", "-o", help="JSON is a v1 List. Text and markdown need --diff.")
    ] = Output.YAML,
    expand: Annotated[bool, typer.Option("--expand", help="Add the Applications that each set generates.")] = False,
    workloads: Annotated[
        bool, typer.Option("--workloads", help="As --expand, and add what each Application and profile would deploy.")
    ] = False,
    repos: Repos = None,
    diff: Annotated[
        bool, typer.Option("--diff", help="Show what would change in the live cluster, and exit 1 if anything would.")
    ] = False,
    namespace: Namespace = None,
    worker: Annotated[
        list[str] | None,
        typer.Option("--worker", metavar="NAME", help="Only this worker. Name your own as MODULE:ATTRIBUTE."),
    ] = None,
    kube_version: KubeVersion = "",
    api_versions: ApiVersions = None,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Print what the workers would write for these files.

    Only --diff needs a cluster, and it only reads it. Exits 1 if an object cannot be rendered.

    Examples:
        kubebus example tenant | kubebus render -
        kubebus render apps/ --workloads  # down to what each Application deploys
        kubebus render pipeline.yaml --diff
    """
    from kubebus_runtime.offline.near_misses import near_miss
    from kubebus_runtime.offline.preview import preview
    from kubebus_runtime.offline.render import render as run_workers

    if not diff and not paths:
        raise CommandError("give a PATH to render, or --diff to see what the workers would do in the live cluster")
    if not diff and output not in (Output.YAML, Output.JSON):
        raise CommandError(f"-o {output} shows changes, so it needs --diff")
    if diff and (kube_version or api_versions):
        raise CommandError("--diff asks each cluster for its versions; leave out --kube-version and --api-versions")
    # With no files, the question is what the workers would do on taking over, so nothing may be left out.
    workloads = workloads or "application" in (worker or ()) or not paths
    sources = command_sources(repos or [])
    workers = offline_workers(
        [*(worker or BUILT_IN), *["application"] * (expand or (workloads and bool(paths or not worker)))], sources
    )
    documents, broken = read_inputs(paths or (), lambda text: warn([text]))
    unreadable = list(broken.values())
    readers = workers if worker else offline_workers()
    slips = [f"{source}:{line}: {text}" for each, source, line in documents if (text := near_miss(each, readers))]
    options: dict[str, Any] = {
        "expand": expand or workloads,
        "workloads": workloads,
        "skip": lambda root: not workloads and is_application(root),
    }

    def placed(default: str) -> dict[str, Any]:
        return options | {"namespace": namespace or partial(_namespace_of, default)}

    if diff:
        options["wake"] = lambda root: not paths or _uses(root, sources)
        found = connected(connection, lambda live: preview(workers, documents, live, **placed(live.namespace)))
        plan = _plan_of(found)
        unreadable += found.refused
        _print_changes(plan, output, found.roots)
        is_reported = output in (Output.TEXT, Output.MARKDOWN)
        notes, problems = ([], []) if is_reported else (plan.notes, [each.message for each in plan.errors])
        has_findings = bool(plan.changes or plan.errors)
    else:
        versions = tuple(each for given in api_versions or () for each in given.split(","))
        options |= {"capabilities": Capabilities(kube_version, versions), "is_read_by": partial(_is_read_by, sources)}
        rendered = asyncio.run(run_workers(workers, documents, **placed("default")))
        unreadable += rendered.refused
        print_objects(rendered.objects, Format(output))
        if not (rendered.roots or rendered.objects or rendered.problems or unreadable or slips):
            note(f"nothing to render: {_why_nothing(workers, documents)}")
        notes, problems, has_findings = rendered.notes, rendered.problems, bool(rendered.problems)
    for text in notes:
        note(f"note: {one_line(text)}")
    for problem in (*map(str, unreadable), *slips, *problems):
        note(f"error: {one_line(problem)}")
    if unreadable or slips or has_findings:
        raise typer.Exit(2 if unreadable else 1)


def command_sources(repos: list[str]) -> Sources:
    from kubebus.stack.programs import program
    from kubebus_application import source_settings

    return Sources(replace(source_settings(repos), command=True, fetch_program=program))


def _namespace_of(default: str, manifest: Manifest) -> str:
    """Argo CD's kinds mean nothing outside its namespace, so files often leave that to `kubectl apply -n`."""
    from kubebus_application.settings import Settings
    from kubebus_runtime import load_settings

    is_argo_cds = kind_of(manifest).group == "argoproj.io" and manifest["kind"].startswith("App")
    return load_settings(Settings).namespace if is_argo_cds else default


def _uses(root: Manifest, sources: Sources) -> bool:
    """Whether a local folder stands in for a repository that it names."""
    urls = re.findall(r'"repoURL": "(.*?)"', json.dumps(root.get("spec")))
    return not set(map(repository_id, urls)).isdisjoint(map(repository_id, sources.settings.checkouts))


async def _is_read_by(sources: Sources, document: Document, root: Manifest) -> bool:
    blocks = sources_of(root.get("spec"))
    reads, file = await sources.reads(blocks, RenderContext(key_of(root).name)), Path(document.source).resolve()
    folders = ((url, Path(str(each)).resolve()) for url, each in sources.settings.checkouts.items())
    return any(
        file.is_relative_to(top) and reads.touches(url, [file.relative_to(top).as_posix()]) for url, top in folders
    )


def _why_nothing(workers: "list[Worker]", documents: list[Document]) -> str:
    if any(each.manifest["kind"] in ("Application", "ApplicationSet") for each in documents):
        return "add --workloads to see what Applications deploy, or --expand for a set's Applications"
    kinds = sorted(root.model.KIND.kind for each in workers for root in each.roots)
    return f"the input holds no {', '.join(kinds)}"


def _plan_of(found: "Preview") -> "Plan":
    from kubebus.plan.changes import change_between
    from kubebus.plan.masking import Secrets
    from kubebus.plan.result import Failure, Plan

    secrets = Secrets(found.manifests)
    changes = (change_between(*pair[:-1], sensitive=pair.sensitive, secrets=secrets) for pair in found.pairs)
    errors = [Failure(owner, "head", secrets.redact(message)) for owner, message in found.errors]
    return Plan(sorted(filter(None, changes), key=lambda each: (each.cluster, each.key)), errors, found.notes)


def _print_changes(plan: "Plan", output: Output, roots: int) -> None:
    from kubebus.plan.report import Report, print_plan
    from kubebus.plan.report.data import change_as_json
    from kubebus.plan.result import HOME

    if output in (Output.TEXT, Output.MARKDOWN):
        print_plan(plan, Report(output))
        return
    entries = []
    for change in plan.changes:
        _, _, hunks = change.diff.split("\n", 2)
        name = "/".join(filter(None, (str(change.key.group_kind), change.key.namespace, change.key.name)))
        entry = change.key.as_json() | change_as_json(change)
        entry |= {
            "action": change.action.replace("update", "change"),
            "diff": f"--- live/{name}\n+++ new/{name}\n{hunks}",
        }
        if change.cluster == HOME:
            del entry["cluster"]
        else:
            entry["diff"] = f"# on the cluster {one_line(change.cluster)}\n{entry['diff']}"
        entries.append(entry)
    if output is Output.JSON:
        print_json(entries)
    else:
        print_diff("".join(each["diff"] for each in entries))
    for risk, change in plan.risks():
        note(f"risk: {risk}: {one_line(f'{change.key}: {change.risks[risk]}')}")
    actions = Counter(each["action"] for each in entries)
    summary = ", ".join(f"{count} to {action}" for action, count in sorted(actions.items())) or "no changes"
    note(f"{counted(roots, 'root')} rendered: {summary}")
