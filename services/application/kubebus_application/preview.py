"""For the commands: the worker's sources and its comparison, with the caller's own rights. Nothing here writes."""

import contextlib
from collections.abc import Sequence
from http import HTTPStatus

from kubebus_application.inputs.clusters import RegisteredCluster
from kubebus_application.inputs.repositories import read_repositories
from kubebus_application.inputs.secrets import Entry, read_secrets
from kubebus_application.inputs.setup import read_setup
from kubebus_application.models import InvalidSpec
from kubebus_application.reconcile.deployment import Deployment
from kubebus_application.replica import Replica, argo_cd_controller
from kubebus_application.settings import Settings
from kubebus_engine import ApiError, Client, Comparison, InputError, Key, Manifest, Sources, SourceSettings, key_of
from kubebus_engine.core.errors import NoSuchChart
from kubebus_runtime import Reader, load_settings, mounted_files

_NOBODY = Key("", "", "", "")  # the root of a Reader that serves no pass


def source_settings(checkouts: Sequence[str] = ()) -> SourceSettings:
    """`checkouts` has URL=DIR for each repository that a local folder stands in for."""
    if malformed := [each for each in checkouts if "=" not in each]:
        raise InputError(f"{malformed[0]!r} is not URL=DIR")
    settings = load_settings(Settings)
    return settings.model_copy(update={"checkouts": (*settings.checkouts, *checkouts)}).for_sources()


async def compare_application(
    application: Manifest, client: Client, sources: Sources, revisions: Sequence[str] = ()
) -> Comparison:
    """The comparison that the worker would make now. `revisions` replace each source's `targetRevision`."""
    replica, reader = Replica(load_settings(Settings), sources), Reader(client, key_of(application))
    try:
        setup = await read_setup(application, reader, replica.settings, even_if_paused=True)
        async with contextlib.AsyncExitStack() as stack:
            if not setup.cluster.is_local:
                client = await stack.enter_async_context(Client(setup.cluster.kubeconfig()))
            deployment = Deployment(replica, setup, reader, client)
            return await deployment.compare(await deployment.render(setup.spec, revisions))
    except InvalidSpec as error:
        raise InputError(str(error)) from None


async def running_argo_cd(client: Client) -> Key | None:
    """Argo CD's controller, beside which the worker does nothing. None also if the caller may not look."""
    try:
        return await argo_cd_controller(Reader(client, _NOBODY), load_settings(Settings))
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        return None


async def try_repository(secret: Manifest, client: Client, sources: Sources) -> None:
    """Raises SourceError unless the repository answers to this Secret's login, with the cluster's known hosts."""
    entry = Entry(secret["metadata"], mounted_files(secret))
    reader, url = Reader(client, _NOBODY), entry.text("url")
    settings = load_settings(Settings).model_copy(update={"namespace": secret["metadata"]["namespace"]})
    secrets = (await read_secrets(reader, settings))._replace(repositories=[entry])
    repositories = await read_repositories(reader, settings, secrets, entry.text("project"), [url])
    block = {"repoURL": url} | ({"chart": "any", "targetRevision": "*"} if entry.text("type") == "helm" else {})
    with contextlib.suppress(NoSuchChart):
        await sources.resolve(block, repositories.access_for(url))


async def try_cluster(secret: Manifest) -> str:
    """Who this Secret's login is in its cluster. Raises ConnectionFailed if it is refused."""
    try:
        kubeconfig = RegisteredCluster(Entry(secret["metadata"], mounted_files(secret))).kubeconfig()
    except InvalidSpec as error:
        raise InputError(str(error)) from None
    async with Client(kubeconfig) as client:
        return await client.username()
