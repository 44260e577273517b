import asyncio
from typing import Annotated

import typer

from kubebus.commands.options import Format, Namespace, Paths, note, print_objects
from kubebus.workers import built_in_workers, load_worker
from kubebus_engine.files import read_documents


def render(
    paths: Paths,
    output: Annotated[Format, typer.Option("--output", "-o", help="JSON is a v1 List.")] = Format.YAML,
    expand: Annotated[bool, typer.Option("--expand", help="Add the Applications that Argo CD would generate.")] = False,
    namespace: Namespace = None,
    worker: Annotated[
        list[str] | None,
        typer.Option("--worker", metavar="NAME", help="Only this worker, which may be module:attribute. Repeatable."),
    ] = None,
) -> None:
    """Print what the workers would write for these inputs. Needs no cluster."""
    from kubebus_runtime.render import render as run_workers

    documents = read_documents(paths)
    workers = [load_worker(name) for name in worker] if worker else built_in_workers()
    rendered = asyncio.run(run_workers(workers, documents, namespace=namespace or "default", expand=expand))
    print_objects(rendered.objects, output)
    if not rendered.roots:
        kinds = sorted(root.model.KIND.kind for each in workers for root in each.roots)
        note(f"nothing to render: the input holds no {', '.join(kinds)}")
    for problem in rendered.problems:
        note(f"error: {problem}")
    if rendered.problems:
        raise typer.Exit(1)
