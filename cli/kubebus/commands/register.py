"""`kubebus repo` and `kubebus cluster`: try a login as the application worker would use it, then store it."""

import sys
from collections.abc import Callable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kubebus.argo.applications import home
from kubebus.commands.app import Namespace
from kubebus.commands.flags import app as flags
from kubebus.commands.flags.connection import CONNECTION_FLAGS, connected
from kubebus.commands.render import command_sources
from kubebus.errors import CommandError
from kubebus.output.console import Style, note, print_json, warn
from kubebus.output.display import print_table
from kubebus_engine import Client, ConnectionOptions, Evidence, delete_permitted, dig, key_of
from kubebus_engine.core.argo_cd import APPLICATION
from kubebus_engine.core.urls import without_login
from kubebus_engine.manifests.files import decode_text
from kubebus_engine.sources.fetch.git_access import normalize_git_url
from kubebus_engine.ssa.deletion import Fate

if TYPE_CHECKING:
    from kubebus.argo.secrets import Registered

Url = Annotated[str, typer.Argument(metavar="URL", help="Of a git repository, a chart repository or a registry.")]
Project = Annotated[str, typer.Option("--project", metavar="NAME", help="Only for this AppProject.")]
Upsert = Annotated[bool, typer.Option("--upsert", help="Replace a login that is stored already.")]


class RepositoryType(StrEnum):
    GIT = "git"
    HELM = "helm"


def _file(name: str, description: str) -> object:
    return typer.Option(name, metavar="FILE", exists=True, dir_okay=False, help=description)


def add_repository(
    url: Url,
    kind: Annotated[RepositoryType, typer.Option("--type", help="What it holds.")] = RepositoryType.GIT,
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="Its name in charts' dependencies.")] = "",
    username: Annotated[
        str, typer.Option("--username", metavar="NAME", help="Who logs in. The password is asked for.")
    ] = "",
    password_stdin: Annotated[
        bool, typer.Option("--password-stdin", help="Read the password or token from standard input.")
    ] = False,
    ssh_key: Annotated[Path | None, _file("--ssh-private-key-path", "The private key, for an SSH URL.")] = None,
    certificate: Annotated[Path | None, _file("--tls-client-cert-path", "A client certificate.")] = None,
    key: Annotated[Path | None, _file("--tls-client-cert-key-path", "The client certificate's key.")] = None,
    oci: Annotated[bool, typer.Option("--enable-oci", help="It is a registry of charts.")] = False,
    insecure: Annotated[
        bool, typer.Option("--insecure-skip-server-verification", help="Accept any certificate or host key.")
    ] = False,
    project: Project = "",
    upsert: Upsert = False,
    namespace: Namespace = None,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Try a repository's login, and store it for Applications.

    Examples:
        kubebus repo add https://git.example.com/shop.git --username ci
        kubebus repo add https://charts.example.com --type helm --name charts
    """
    from kubebus.argo.secrets import secret_for, store
    from kubebus_application import try_repository

    if url.lower().startswith("http") and without_login(url) != url:
        raise CommandError("the URL holds a login; give it with --username and --password-stdin")
    files = {"sshPrivateKey": ssh_key, "tlsClientCertData": certificate, "tlsClientCertKey": key}
    data = {field: decode_text(path.read_bytes(), str(path)) for field, path in files.items() if path}
    data |= {"url": url, "type": "helm" if oci else kind, "name": name, "project": project, "username": username}
    data |= {"password": _password(username, password_stdin), "enableOCI": "true" * oci, "insecure": "true" * insecure}
    secret = secret_for("repository", home(namespace), f"{normalize_git_url(url)} {project}", data)

    is_registry = oci or url.startswith("oci://")

    async def add(client: Client) -> None:
        earlier = next(iter(await _repositories(client, namespace, url, project)), None)
        _require_room(earlier, url, upsert)
        if not is_registry:  # it lists no charts, so there is nothing to ask it for
            await try_repository(secret, client, command_sources([]))
        await store(client, secret, earlier)

    connected(connection, add)
    outcome = "is stored; a registry's login is first tried by a sync" if is_registry else "answered, and is stored"
    note(f"{url} {outcome}")


def list_repositories(
    namespace: Namespace = None, output: flags.Output = Style.TEXT, connection: ConnectionOptions = CONNECTION_FLAGS
) -> None:
    """List the stored repositories, without their logins.

    Examples:
        kubebus repo list
    """
    _list(connection, "repository", namespace, ("url", "type", "name", "project"), output)


def remove_repository(
    url: Url, project: Project = "", namespace: Namespace = None, connection: ConnectionOptions = CONNECTION_FLAGS
) -> None:
    """Remove a repository's login. What is deployed stays.

    Examples:
        kubebus repo remove https://git.example.com/shop.git
    """

    async def remove(client: Client) -> None:
        await _remove(client, await _repositories(client, namespace, url, project), without_login(url))

    connected(connection, remove)


def add_cluster(
    context_name: Annotated[str, typer.Argument(metavar="CONTEXT", help="The kubeconfig's context for that cluster.")],
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="Its name in Applications. Default: the context's.")
    ] = "",
    labels: Annotated[
        list[str] | None, typer.Option("--label", metavar="KEY=VALUE", help="A label for ApplicationSets to select by.")
    ] = None,
    project: Project = "",
    upsert: Upsert = False,
    namespace: Namespace = None,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Try a context's login, and store it for Applications.

    It stores that context's own login and makes no ServiceAccount, so use a context that is meant for deploying.

    Examples:
        kubebus cluster add prod-deployer --name prod --label env=prod
    """
    from kubebus.argo.secrets import login_of, registered, secret_for, store
    from kubebus_application import try_cluster

    async def add(client: Client) -> str:
        options = ConnectionOptions(kubeconfig=connection.kubeconfig, context=context_name, interactive=True)
        server, config = await login_of(options)
        data = {"name": name or context_name, "server": server, "config": config, "project": project}
        secret = secret_for("cluster", home(namespace), server, data, flags.pairs(labels))
        others = await registered(client, "cluster", home(namespace))
        earlier = next((each for each in others if each.text("server").rstrip("/") == server), None)
        _require_room(earlier, server, upsert)
        if any(each is not earlier and each.text("name") == data["name"] for each in others):
            raise CommandError(f"another cluster has the name {data['name']}; choose one with --name")
        user = await try_cluster(secret)
        await store(client, secret, earlier)
        return f"{server} is stored as {data['name']}; Applications will deploy there as {user}"

    note(connected(connection, add))


def list_clusters(
    namespace: Namespace = None, output: flags.Output = Style.TEXT, connection: ConnectionOptions = CONNECTION_FLAGS
) -> None:
    """List the stored clusters, without their logins.

    Examples:
        kubebus cluster list
    """
    _list(connection, "cluster", namespace, ("name", "server", "project"), output)


def remove_cluster(
    cluster: Annotated[str, typer.Argument(metavar="NAME", help="Its name, or its server.")],
    namespace: Namespace = None,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Remove a cluster's login. What is deployed there stays.

    Examples:
        kubebus cluster remove prod
    """
    from kubebus.argo.secrets import registered

    async def remove(client: Client) -> None:
        stored = await registered(client, "cluster", home(namespace))
        found = [each for each in stored if cluster.rstrip("/") in (each.text("name"), each.text("server").rstrip("/"))]
        await _remove(client, found, cluster)
        names = {each.text(field) for each in found for field in ("name", "server")} - {""}
        for application in await client.list(APPLICATION, home(namespace)):
            if any(dig(application, "spec", "destination", field) in names for field in ("name", "server")):
                warn([f"{key_of(application)} deploys there, and can no longer sync"])

    connected(connection, remove)


def _password(username: str, from_stdin: bool) -> str:
    if from_stdin and not username:
        raise CommandError("--password-stdin needs --username; for a token, most servers accept any name")
    if from_stdin:
        return sys.stdin.read().rstrip("\r\n")
    if username and not sys.stdin.isatty():
        raise CommandError("there is no terminal to ask for the password; pass it with --password-stdin")
    return str(typer.prompt("Password", hide_input=True, err=True)) if username else ""


def _require_room(earlier: "Registered | None", what: str, upsert: bool) -> None:
    if earlier and not upsert:
        raise CommandError(f"{key_of(earlier.secret)} has {what} already; add --upsert to replace it")


async def _repositories(client: Client, namespace: str | None, url: str, project: str) -> "list[Registered]":
    from kubebus.argo.secrets import registered

    stored, wanted = await registered(client, "repository", home(namespace)), (normalize_git_url(url), project)
    return [each for each in stored if (normalize_git_url(each.text("url")), each.text("project")) == wanted]


async def _remove(client: Client, found: "Sequence[Registered]", what: str) -> None:
    if not found:
        raise CommandError(f"no Secret has {what}; `list` shows what is stored, and for which project")
    for each in found:
        removal = await delete_permitted(client, each.secret, Evidence.naming(each.secret))
        if removal.fate in (Fate.KEPT, Fate.UNCONFIRMED):
            raise CommandError(f"{removal.key} stays: {removal.reason}")
        note(f"{removal.key} is deleted")


def _list(connection: ConnectionOptions, kind: str, namespace: str | None, fields: Sequence[str], style: Style) -> None:
    from kubebus.argo.secrets import registered

    found = connected(connection, lambda client: registered(client, kind, home(namespace)))
    rows = [
        {field: without_login(each.text(field)) for field in fields} | {"secret": key_of(each.secret).name}
        for each in found
    ]
    if style is Style.JSON:
        print_json(rows)
    elif rows:
        print_table([each.upper() for each in rows[0]], ([value or "-" for value in row.values()] for row in rows))
    else:
        note(f"there is no {kind} Secret in the namespace {home(namespace)}")


REPOSITORY_COMMANDS: dict[str, Callable[..., None]] = {
    "add": add_repository,
    "list": list_repositories,
    "remove": remove_repository,
}
CLUSTER_COMMANDS: dict[str, Callable[..., None]] = {"add": add_cluster, "list": list_clusters, "remove": remove_cluster}
