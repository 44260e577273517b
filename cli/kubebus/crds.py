"""Installs CustomResourceDefinitions, and never over someone else's, and the admission policies that go with them."""

import asyncio
import copy
from collections.abc import Iterable, Sequence
from importlib.resources import files

from kubebus.errors import CommandError
from kubebus.output.console import note
from kubebus.stored_fields import make_room
from kubebus.workers import NAMES, load_worker
from kubebus_engine import Client, Kind, Manifest, UnknownKind, dig, key_of
from kubebus_engine.manifests.files import parse_documents
from kubebus_runtime import Worker
from kubebus_runtime.api.crds import CRD, OURS, WHOLE

_SERVED_SECONDS = 60
# The built-in workers that bring CRDs of each group. Loading them all would slow every other worker's start.
WORKERS_OF_GROUP = {
    "argoproj.io": ("applicationset",),
    "cluster.x-k8s.io": ("helm-template",),
    "config.projectsveltos.io": ("helm-template",),
    "gitlab.com": ("appserver",),
    "kubebus.dev": ("applicationset", "routes"),
    "lib.projectsveltos.io": ("helm-template",),
    "route.openshift.io": ("routes",),
    "v2.edp.epam.com": ("applicationset",),
}


def crds_of(workers: Iterable[Worker], *, stand_ins: bool) -> list[Manifest]:
    """A user's model of one of our kinds may declare only a part of it, so it gets our CRD."""
    found = {}
    for worker in workers:
        for crd in (*(worker.stand_ins if stand_ins else ()), *worker.crds()):
            crd = crd if worker.name in NAMES else _built_in(crd["spec"]["group"], crd["spec"]["names"]["kind"]) or crd
            found[crd["metadata"]["name"]] = crd
    return list(found.values())


def _built_in(group: str, kind: str) -> Manifest | None:
    crds = crds_of(map(load_worker, WORKERS_OF_GROUP.get(group, ())), stand_ins=True)
    return next((crd for crd in crds if (crd["spec"]["group"], crd["spec"]["names"]["kind"]) == (group, kind)), None)


async def install_crds(client: Client, ours: Sequence[Manifest], given: Sequence[Manifest] = ()) -> list[str]:
    """Returns the names that were left alone. `given` are the user's, and take the place of ours."""
    replaced = {crd["metadata"]["name"] for crd in given}
    wanted = [crd for crd in ours if crd["metadata"]["name"] not in replaced]
    installed = await asyncio.gather(*(_install(client, crd, is_ours=crd in wanted) for crd in (*wanted, *given)))
    return [crd["metadata"]["name"] for crd, done in zip(wanted, installed, strict=False) if not done]


def delivery_policies() -> list[Manifest]:
    text = (files("kubebus_applicationset") / "promotions" / "policies.yaml").read_text(encoding="utf-8")
    return [each.manifest for each in parse_documents(text, "policies.yaml")]


async def install_policies(client: Client) -> list[str]:
    """Returns a line about each."""
    lines = []
    for manifest in delivery_policies():
        try:
            await client.apply(manifest)
            lines.append(f"{key_of(manifest)} installed")
        except UnknownKind:
            lines.append(f"{key_of(manifest)} left out: it needs Kubernetes 1.30, so the verb promote is not enforced")
    return lines


async def _install(client: Client, crd: Manifest, *, is_ours: bool) -> bool:
    name = crd["metadata"]["name"]
    live = await client.get(CRD, name)
    if live is None:
        await client.create(crd)
    elif is_ours and (not _may_replace(live, client.manager) or _is_whole(live) > _is_whole(crd)):
        return False
    else:
        crd = await _losing_nothing(client, crd, live) if is_ours and _is_whole(crd) else crd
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


def _is_whole(crd: Manifest) -> bool:
    return bool(dig(crd, "metadata", "labels", OURS) == WHOLE)


async def _losing_nothing(client: Client, crd: Manifest, live: Manifest) -> Manifest:
    """The CRD, with room for each field of a stored object that the API server would otherwise drop."""
    crd = copy.deepcopy(crd)
    spec, (version,) = crd["spec"], crd["spec"]["versions"]
    if not any(each["name"] == version["name"] and each["schema"] != version["schema"] for each in _versions(live)):
        return crd
    for stored in await client.list(Kind(f"{spec['group']}/{version['name']}", spec["names"]["kind"]), ""):
        content = {name: value for name, value in stored.items() if name not in ("apiVersion", "kind", "metadata")}
        if unknown := make_room(version["schema"]["openAPIV3Schema"], content):
            note(
                f"{key_of(stored)} has {', '.join(unknown)}, which its kind does not; so as to lose nothing, the CRD "
                "still accepts that. Mend the object, and install the CRDs again"
            )
    return crd


def _versions(crd: Manifest) -> list[Manifest]:
    return [each for each in crd["spec"]["versions"] if each["served"]]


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
