"""For the commands: the worker's sources and its comparison, with the caller's own rights. Nothing here writes."""

import contextlib
from collections.abc import Sequence

from kubebus_application.inputs.setup import read_setup
from kubebus_application.models import InvalidSpec
from kubebus_application.reconcile.deployment import Deployment
from kubebus_application.replica import Replica
from kubebus_application.settings import Settings
from kubebus_engine import Client, Comparison, InputError, Manifest, Sources, SourceSettings, key_of
from kubebus_runtime import Reader, load_settings


def source_settings(checkouts: Sequence[str] = ()) -> SourceSettings:
    """`checkouts` has URL=DIR for each repository that a local folder stands in for."""
    if malformed := [each for each in checkouts if "=" not in each]:
        raise InputError(f"{malformed[0]!r} is not URL=DIR")
    settings = load_settings(Settings)
    return settings.model_copy(update={"checkouts": (*settings.checkouts, *checkouts)}).for_sources()


async def compare_application(application: Manifest, client: Client, sources: Sources) -> Comparison:
    """The comparison that the worker would make now."""
    replica, reader = Replica(load_settings(Settings), sources), Reader(client, key_of(application))
    try:
        setup = await read_setup(application, reader, replica.settings, even_if_paused=True)
        async with contextlib.AsyncExitStack() as stack:
            if not setup.cluster.is_local:
                client = await stack.enter_async_context(Client(setup.cluster.kubeconfig()))
            deployment = Deployment(replica, setup, reader, client)
            return await deployment.compare(await deployment.render(setup.spec))
    except InvalidSpec as error:
        raise InputError(str(error)) from None
