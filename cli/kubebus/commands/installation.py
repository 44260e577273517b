from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from kubebus.commands.flags.connection import CONNECTION_FLAGS, connected
from kubebus.commands.flags.options import ObjectFormat
from kubebus.errors import CommandError
from kubebus.output.console import Format, note, print_objects
from kubebus.workers import built_in_workers, load_worker
from kubebus_engine import Client, ConnectionOptions, key_of

if TYPE_CHECKING:
    from kubebus_runtime import Worker

Only = Annotated[
    str | None, typer.Option("--only", metavar="A,B", help="Only these workers. Name your own as MODULE:ATTRIBUTE.")
]
StandIns = Annotated[
    bool, typer.Option("--stand-ins", help="Add minimal CRDs for other products' kinds. For a trial cluster only.")
]


def install(
    only: Only = None,
    namespace: Annotated[
        str,
        typer.Option("--namespace", "-n", metavar="NAME", envvar="KUBEBUS_NAMESPACE", help="Where kubebus is to run."),
    ] = "kubebus-system",
    credentials: Annotated[bool, typer.Option(help="Generate the Secret with the NATS passwords.")] = True,
    stand_ins: StandIns = False,
    with_examples: Annotated[bool, typer.Option("--examples", help="Create the packaged examples too.")] = False,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Prepare a cluster for kubebus.

    It installs the CRDs, the admission policies, the namespace and the NATS passwords, and replaces only what kubebus
    installed before. It starts no service: the manifests in k8s/ do.

    Examples:
        kubebus install --context prod
        kubebus install --only application,applicationset
    """
    from kubebus import installation
    from kubebus.crds import crds_of, install_crds, install_policies

    if with_examples and only:
        raise CommandError("the examples need every worker's CRDs; leave out --only or --examples")
    workers = _workers(only)
    definitions = crds_of(workers, stand_ins=stand_ins)
    objects = [installation.own_namespace(namespace)]
    objects += [installation.nats_credentials(namespace)] if credentials else []
    objects += installation.example_objects() if with_examples else []

    async def run(client: Client) -> None:
        left_alone = await install_crds(client, definitions)
        for crd in definitions:
            is_theirs = crd["metadata"]["name"] in left_alone
            print(key_of(crd), "left alone: someone else installed it" if is_theirs else "installed")
        if any(worker.name == "applicationset" for worker in workers):
            print(*await install_policies(client), sep="\n")
        for manifest in objects:
            print(key_of(manifest), "created" if await installation.create_once(client, manifest) else "kept")

    connected(connection, run)


def crds(
    only: Only = None,
    stand_ins: StandIns = False,
    output: ObjectFormat = Format.YAML,
) -> None:
    """Print the CRDs that `install` would install.

    Examples:
        kubebus crds --only routes > crds.yaml
    """
    from kubebus.crds import crds_of

    print_objects(crds_of(_workers(only), stand_ins=stand_ins), output)


def example(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="With none, the names are listed.")] = None,
) -> None:
    """Print an example to start from.

    Examples:
        kubebus example  # lists them
        kubebus example pipeline > pipeline.yaml
    """
    from kubebus.installation import packaged_examples

    examples = packaged_examples()
    if name is None:
        print("\n".join(examples))
    elif text := examples.get(name.removesuffix(".yaml")):
        print(text, end="")
    else:
        raise CommandError(f"there is no example {name!r}; choose from {', '.join(examples)}")


def release(
    only: Only = None,
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", metavar="NAME", help="Only this namespace. Default: all.")
    ] = "",
    selector: Annotated[
        str, typer.Option("--selector", "-l", metavar="SELECTOR", help="Only objects with these labels.")
    ] = "",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the objects and change nothing.")] = False,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Remove kubebus's finalizers, before you uninstall it.

    All that is deployed stays. Stop the workers first, or they put the finalizers back.

    Examples:
        kubebus release --dry-run
        kubebus release --only routes -n team-blue
    """
    from kubebus.installation import release_roots

    workers = _workers(only)

    async def run(client: Client) -> None:
        count = 0
        async for key in release_roots(client, workers, namespace, selector, dry_run=dry_run):
            count += 1
            print(key, "would be released" if dry_run else "released")
        if not count:
            note("nothing holds a finalizer of ours")

    connected(connection, run)


def _workers(only: str | None) -> "list[Worker]":
    if only is None:
        return built_in_workers()
    if not (names := only.replace(",", " ").split()):
        raise CommandError("--only names no worker")
    return [load_worker(name) for name in dict.fromkeys(names)]


COMMANDS: list[Callable[..., None]] = [install, crds, example, release]
