import asyncio
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from kubebus.commands.connection import CONNECTION_FLAGS
from kubebus.commands.options import Namespace, Paths, Repos
from kubebus.output.console import Format, note, print_json, print_objects
from kubebus.output.display import one_line, print_diff
from kubebus.workers import built_in_workers, load_worker
from kubebus_engine import Client, ConnectionOptions
from kubebus_engine.manifests.files import Document, read_documents

if TYPE_CHECKING:
    from kubebus_runtime import Worker
    from kubebus_runtime.offline.expansion import Expansion
    from kubebus_runtime.offline.preview import Preview


def render(
    paths: Paths,
    output: Annotated[Format, typer.Option("--output", "-o", help="JSON is a v1 List.")] = Format.YAML,
    expand: Annotated[bool, typer.Option("--expand", help="Add the Applications that Argo CD would generate.")] = False,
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
        typer.Option("--worker", metavar="NAME", help="Only this worker, which may be module:attribute. Repeatable."),
    ] = None,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Print what the workers would write for these inputs. Only --diff needs a cluster, and only reads it."""
    from kubebus_runtime.offline.render import render as run_workers

    documents = read_documents(paths)
    workers = [load_worker(name) for name in worker] if worker else built_in_workers()
    expansion = _expansion(workers, repos or [], workloads) if expand or workloads else None
    if diff:
        found = asyncio.run(_preview(workers, documents, Client(connection), namespace, expansion))
        _print_preview(found, output)
        notes, problems, differs = found.notes, found.problems, bool(found.differences)
    else:
        rendered = asyncio.run(run_workers(workers, documents, namespace=namespace or "default", expansion=expansion))
        print_objects(rendered.objects, output)
        if not (rendered.roots or rendered.objects or rendered.problems):
            kinds = sorted(root.model.KIND.kind for each in workers for root in each.roots)
            note(f"nothing to render: the input holds no {', '.join(kinds)}")
        notes, problems, differs = rendered.notes, rendered.problems, False
    for text in notes:
        note(f"note: {one_line(text)}")
    for problem in problems:
        note(f"error: {one_line(problem)}")
    if problems or differs:
        raise typer.Exit(1)


def _expansion(workers: "Sequence[Worker]", repos: list[str], workloads: bool) -> "Expansion":
    import kubebus_application
    from kubebus_runtime.offline.expansion import Expansion

    return Expansion(workers, kubebus_application.Preview(repos, workloads=workloads).expand, workloads)


async def _preview(
    workers: "Sequence[Worker]",
    documents: Sequence[Document],
    client: Client,
    namespace: str | None,
    expansion: "Expansion | None",
) -> "Preview":
    from kubebus_runtime.offline.preview import preview

    async with client:
        return await preview(workers, documents, client, namespace=namespace or client.namespace, expansion=expansion)


def _print_preview(found: "Preview", output: Format) -> None:
    if output is Format.JSON:
        print_json([each.as_json() for each in found.differences])
    else:
        print_diff("".join(each.text for each in found.differences))
    actions = Counter(each.action for each in found.differences)
    summary = ", ".join(f"{count} to {action}" for action, count in sorted(actions.items())) or "no changes"
    note(f"{found.roots} root{'s' * (found.roots != 1)} rendered: {summary}")
