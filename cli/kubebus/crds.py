"""Installs CustomResourceDefinitions, and never over someone else's."""

import asyncio
from collections.abc import Iterable, Sequence

from kubebus.errors import CommandError
from kubebus_engine import Client, Kind, Manifest, UnknownKind, dig
from kubebus_runtime import Worker
from kubebus_runtime.api.crds import CRD, OURS

_SERVED_SECONDS = 60


def crds_of(workers: Iterable[Worker], *, stand_ins: bool) -> list[Manifest]:
    crds = [crd for worker in workers for crd in (*(worker.stand_ins if stand_ins else ()), *worker.crds())]
    return list({crd["metadata"]["name"]: crd for crd in crds}.values())


async def install_crds(client: Client, ours: Sequence[Manifest], given: Sequence[Manifest] = ()) -> list[str]:
    """Returns the names that were left alone. `given` are the user's, and take the place of ours."""
    replaced = {crd["metadata"]["name"] for crd in given}
    wanted = [crd for crd in ours if crd["metadata"]["name"] not in replaced]
    installed = await asyncio.gather(*(_install(client, crd, is_ours=crd in wanted) for crd in (*wanted, *given)))
    return [crd["metadata"]["name"] for crd, done in zip(wanted, installed, strict=False) if not done]


async def _install(client: Client, crd: Manifest, *, is_ours: bool) -> bool:
    name = crd["metadata"]["name"]
    live = await client.get(CRD, name, metadata_only=True)
    if live is None:
        await client.create(crd)
    elif is_ours and not _may_replace(live, client.manager):
        return False
    else:
        version = {"resourceVersion": live["metadata"]["resourceVersion"]}
        await client.replace(crd | {"metadata": crd["metadata"] | version})
    spec = crd["spec"]
    served = next(version["name"] for version in spec["versions"] if version["served"])
    try:
        async with asyncio.timeout(_SERVED_SECONDS):
            while not await _is_served(client, Kind(f"{spec['group']}/{served}", spec["names"]["kind"])):
                await asyncio.sleep(0.05)
    except TimeoutError:
        raise CommandError(f"the cluster does not serve {name}; see `kubectl describe crd {name}`") from None
    return True


def _may_replace(live: Manifest, manager: str) -> bool:
    """Our label outlives `kubectl apply` of another CRD over ours, so who wrote the schema counts too."""
    authors = [
        entry["manager"]
        for entry in dig(live, "metadata", "managedFields", default=())
        if dig(entry, "fieldsV1", "f:spec", "f:versions") is not None
    ]
    is_labelled = OURS in dig(live, "metadata", "labels", default={})
    return is_labelled and all(author == manager or author.startswith("kubebus") for author in authors)


async def _is_served(client: Client, kind: Kind) -> bool:
    try:
        await client.discovery.resource(kind)
    except UnknownKind:
        return False
    return True
