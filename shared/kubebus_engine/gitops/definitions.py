"""Which CRDs belong to an app. They are never deleted, so this only lets a deletion say what it has left behind.

A CRD has no tracking annotation, because several apps may ship it. Each app that writes it adds its name to another
annotation, which diffs leave out.
"""

from collections.abc import Collection

from kubebus_engine.client.protocol import Cluster
from kubebus_engine.core import fields
from kubebus_engine.core.annotations import SYNCED_BY, annotation_items
from kubebus_engine.core.objects import CRD, Key, Kind, Manifest, key_of
from kubebus_engine.gitops.app import App
from kubebus_engine.gitops.inventory import Inventory
from kubebus_engine.gitops.live import LiveState

_DEFINITION = Kind(f"{CRD.group}/v1", CRD.kind)


async def record_app(cluster: Cluster, app: App, definition: Manifest) -> Manifest:
    if _name_of(app) in (apps := annotation_items(definition, SYNCED_BY)):
        return definition
    annotations = {SYNCED_BY: ",".join(sorted([*apps, _name_of(app)]))}
    return await cluster.patch(definition, {"metadata": {"annotations": annotations}})


async def definitions_of(
    cluster: Cluster, app: App, declared: Collection[Key], groups: Collection[str]
) -> list[Manifest]:
    """`declared` are the objects in the app's files, and `groups` the API groups of its live objects."""

    def belongs(definition: Manifest) -> bool:
        key, apps = key_of(definition), annotation_items(definition, SYNCED_BY)
        # A sync may have applied it without recording the app.
        is_ours = not apps and fields.managed_by(definition, [cluster.manager])
        return key in declared or _name_of(app) in apps or bool(is_ours and key.name.partition(".")[2] in groups)

    return list(filter(belongs, await cluster.list(_DEFINITION, metadata_only=True)))


async def dropped_definitions(live: LiveState, inventory: Inventory, wanted: Collection[Key]) -> list[Manifest]:
    """Those that a recorded inventory lists and the files no longer hold, unless another app ships them too."""
    recorded = inventory.snapshot.entries if inventory.snapshot.partial else {}
    dropped = {key: _DEFINITION for key in recorded if key.group_kind == CRD and key not in wanted}
    found = [each for each in (await live.read(dropped, inventory.snapshot)).values() if isinstance(each, dict)]
    return [each for each in found if annotation_items(each, SYNCED_BY) == [_name_of(inventory.app)]]


def _name_of(app: App) -> str:
    return f"{app.name}/{app.installation_id}" if app.installation_id else app.name
