"""`kubebus app`: the commands that only look at Applications. Those that change one are in `app_changes`."""

from collections.abc import Awaitable, Callable
from enum import StrEnum
from typing import Annotated, NamedTuple, TypeVar

import typer

from kubebus.argo.applications import Applications, home, is_paused, shortfall
from kubebus.commands.flags import app as flags
from kubebus.commands.flags.connection import CONNECTION_FLAGS, connected
from kubebus.commands.flags.groups import flags_of
from kubebus.commands.flags.options import Everywhere, ObjectFormat, Repos
from kubebus.commands.render import command_sources
from kubebus.output import applications as shown
from kubebus.output.console import Format, Style, note, print_json, print_objects, warn
from kubebus.output.display import one_line
from kubebus.output.sync_report import print_comparison
from kubebus_engine import Client, Comparison, ConnectionOptions, Key, Manifest, Selector, dig, key_of
from kubebus_engine.core.argo_cd import APPLICATION

T = TypeVar("T")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The Application.")]
Names = Annotated[list[str] | None, typer.Argument(metavar="NAME", help="The Applications, unless -l is given.")]
Labels = Annotated[
    str, typer.Option("--selector", "-l", metavar="SELECTOR", help="Those with these labels, as in team=shop.")
]
Namespace = Annotated[
    str | None,
    typer.Option(
        "--namespace",
        "-n",
        metavar="NAME",
        help="Argo CD's namespace. Default: $KUBEBUS_APPLICATION_NAMESPACE, or else argocd.",
    ),
]
Revision = Annotated[
    str,
    typer.Option("--revision", metavar="REVISION", help="Use this branch, tag or commit in place of targetRevision."),
]


class Home(NamedTuple):
    """Where a command finds the Applications."""

    namespace: Namespace = None
    connection: ConnectionOptions = CONNECTION_FLAGS

    def run(self, work: Callable[[Applications], Awaitable[T]]) -> T:
        return connected(self.connection, lambda client: work(Applications(client, home(self.namespace))))


HOME_FLAGS = flags_of(Home)


class Side(StrEnum):
    GIT = "git"
    LIVE = "live"


def list_applications(
    namespace: Namespace = None,
    everywhere: Everywhere = False,
    selector: Labels = "",
    output: flags.Output = Style.TEXT,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """List Applications, with their sync status and health.

    Examples:
        kubebus app list -l team=shop
    """
    from kubebus_application import running_argo_cd

    async def read(client: Client) -> tuple[list[Manifest], Key | None]:
        found = await client.list(APPLICATION, "" if everywhere else home(namespace), selector=Selector.parse(selector))
        return found, await running_argo_cd(client)

    found, controller = connected(connection, read)
    if output is Style.JSON:
        print_json(found)
    elif found:
        shown.print_list(found, lambda each: ["Paused"] * is_paused(each) + ["ArgoCDIsRunning"] * bool(controller))
    else:
        note("there is no such Application" + ("" if everywhere else f" in the namespace {home(namespace)}"))
    if found and controller:
        warn([f"{controller} is not scaled to zero, so kubebus leaves these alone, and their states may be old"])


def get(name: Name, place: Home = HOME_FLAGS, output: flags.Output = Style.TEXT) -> None:
    """Show an Application, its conditions and its objects.

    Examples:
        kubebus app get shop
    """
    found = place.run(lambda applications: applications.read(name))
    (print_json if output is Style.JSON else shown.print_application)(found)


def history(name: Name, place: Home = HOME_FLAGS, output: flags.Output = Style.TEXT) -> None:
    """List the revisions that an Application has been synced to.

    Examples:
        kubebus app history shop
    """
    found = place.run(lambda applications: applications.read(name))
    (print_json if output is Style.JSON else shown.print_history)(dig(found, "status", "history", default=[]))


def diff(
    name: Name,
    place: Home = HOME_FLAGS,
    revision: Revision = "",
    repos: Repos = None,
    output: flags.Output = Style.TEXT,
) -> None:
    """Show what a sync of an Application would change.

    It renders the Application on this machine, with your own rights. Exits 1 if a sync would change anything.

    Examples:
        kubebus app diff shop --revision my-branch
    """
    if print_comparison(_compare(place, name, revision, repos), output):
        raise typer.Exit(1)


def manifests(
    name: Name,
    place: Home = HOME_FLAGS,
    side: Annotated[Side, typer.Option("--source", help="As rendered, or as they are in the cluster.")] = Side.GIT,
    revision: Revision = "",
    repos: Repos = None,
    output: ObjectFormat = Format.YAML,
) -> None:
    """Print an Application's objects, with Secret values masked.

    Examples:
        kubebus app manifests shop --source live
    """
    from kubebus_runtime.offline.outputs import printable

    comparison = _compare(place, name, revision, repos)
    found = (pair.live if side is Side.LIVE else pair.target for pair in comparison.pairs + comparison.hooks)
    annotations = [("metadata", "annotations", each) for each in comparison.app.secret_annotations]
    print_objects([printable(each, annotations) for each in found if each], output)


def wait(
    names: Names = None,
    selector: Labels = "",
    place: Home = HOME_FLAGS,
    sync: Annotated[bool, typer.Option("--sync", help="Until it is Synced.")] = False,
    health: Annotated[bool, typer.Option("--health", help="Until it is Healthy.")] = False,
    operation: Annotated[bool, typer.Option("--operation", help="Until no operation is under way.")] = False,
    gone: Annotated[
        bool, typer.Option("--delete", help="Until it is gone. One that is not there counts as gone.")
    ] = False,
    timeout: flags.Timeout = 300,
    output: flags.Output = Style.TEXT,
) -> None:
    """Wait until Applications are synced, healthy and idle.

    With --sync, --health or --operation, it waits only for those. Exits 1 if one becomes Degraded, or when time is up.

    Examples:
        kubebus app wait -l team=shop --health
        kubebus app wait shop --delete --timeout 60
    """
    asked = {"sync": sync, "health": health, "operation": operation}
    aspects = [name for name, is_asked in asked.items() if is_asked] or list(asked)
    undegraded: set[str] = set()

    def lacks(application: Manifest | None) -> str:
        if gone:
            return "" if application is None else "it is still there"
        return "it has been deleted" if application is None else shortfall(application, aspects)

    def is_over(application: Manifest) -> bool:
        name, is_degraded = key_of(application).name, dig(application, "status", "health", "status") == "Degraded"
        if not is_degraded:
            undegraded.add(name)
        return not lacks(application) or (is_degraded and name in undegraded and "health" in aspects and not gone)

    async def follow(applications: Applications) -> dict[str, Manifest | None]:
        if gone and bool(names) != bool(selector):  # it may have gone just now, so as with kubectl that is no error
            listed = await applications.client.list(APPLICATION, applications.namespace, selector=selector)
            found = [each for each in listed if selector or key_of(each).name in (names or ())]
            absent = [name for name in names or () if name not in {key_of(each).name for each in found}]
            for wanted in absent if names or found else [f"with the labels {selector}"]:
                warn([f"there is no Application {wanted} in the namespace {applications.namespace} to wait for"])
        else:
            found = await applications.select(names, selector)
        return await applications.follow(found, is_over, timeout)

    latest = place.run(follow)
    shown.print_outcome(list(filter(None, latest.values())), output, as_list=len(names or ()) != 1)
    for name in (name for name, each in latest.items() if gone and each is None):
        note(f"{name} is deleted")
    exit_on({name: lacks(each) for name, each in latest.items()})


def exit_on(problems: dict[str, str]) -> None:
    """Names each Application's problem, if it has one, and then exits 1."""
    for name, problem in problems.items():
        if problem:
            note(f"error: {name}: {one_line(problem)}")
    if any(problems.values()):
        raise typer.Exit(1)


def _compare(place: Home, name: str, revision: str, repos: list[str] | None) -> Comparison:
    from kubebus_application import compare_application

    async def compare(applications: Applications) -> Comparison:
        application, sources = await applications.read(name), command_sources(repos or [])
        return await compare_application(application, applications.client, sources, [revision] * bool(revision))

    return place.run(compare)


COMMANDS: dict[str, Callable[..., None]] = {
    "list": list_applications,
    **{command.__name__: command for command in (get, diff, manifests, history, wait)},
}
