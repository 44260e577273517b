"""A root's children go only if the root's deletion can be shown not to have been an orphaning."""

import pytest

from kubebus_engine import Kind, dig
from kubebus_runtime import Apply, Resource, Root
from tests.runtime.mirror import CONFIG_MAP
from tests.support.mirrors import config_map
from tests.support.one_pass import run_pass
from tests.support.waiting import until

REVISION, EVENT = Kind("apps/v1", "ControllerRevision"), Kind("v1", "Event")


class Estate(Resource):
    # A kind that the stack has had from its start: the garbage collector is slow to learn of new ones.
    KIND = Kind("kubebus.dev/v1alpha1", "Tenant")
    NAMESPACED = False


async def reconcile(estate, reader):
    return [Apply(config_map(estate.metadata.name, "child"), owner=False)]


ROOT = Root(Estate, reconcile)


@pytest.fixture
def site(client, namespace):
    return Site(client, namespace)


class Site:
    """No worker runs, so each test says when a pass happens. The namespace also stands in for kubebus's own."""

    def __init__(self, client, name):
        self.client, self.name = client, name

    async def root(self):
        return await self.client.get(Estate.KIND, self.name)

    async def run(self):
        return await run_pass(self.client, ROOT, Estate.KIND.key(self.name), namespace=self.name)

    async def create(self):
        await self.client.create(
            {"apiVersion": Estate.KIND.api_version, "kind": Estate.KIND.kind, "metadata": {"name": self.name}}
        )
        await self.run()

    async def restore(self):
        """As a backup tool would: the same root with a new UID, and the children as they were."""
        saved = await self.root()
        await self.client.delete(await self.client.patch(saved, {"metadata": {"finalizers": None}}))
        metadata = {name: saved["metadata"][name] for name in ("name", "annotations", "finalizers")}
        restored = await self.client.create(saved | {"metadata": metadata})
        await self.client.patch(restored, {"status": saved["status"]}, subresource="status")

    async def delete(self, propagation):
        """Returns once the garbage collector has done its part, so that the root no longer shows how it was deleted."""
        await self.client.delete(await self.root(), propagation=propagation)

        async def only_ours_is_left():
            return dig(await self.root(), "metadata", "finalizers") == ["kubebus.dev/test"]

        await until(only_ours_is_left)

    async def child_survives_the_last_pass(self):
        assert (await self.run()).gone
        return await self.client.get(CONFIG_MAP, "child", self.name) is not None


@pytest.mark.parametrize("restored", [False, True])
@pytest.mark.parametrize(("propagation", "survives"), [("Orphan", True), ("Background", False), ("Foreground", False)])
async def test_the_kind_of_deletion_decides_even_while_no_worker_runs(site, restored, propagation, survives):
    await site.create()
    if restored:
        await site.restore()
        await site.run()
    await site.delete(propagation)
    assert await site.child_survives_the_last_pass() == survives


@pytest.mark.parametrize(
    ("others", "message"), [([], "its last finalizer is removed"), (["example.com/held"], "other finalizers hold it")]
)
async def test_the_last_pass_names_other_finalizers_only_if_there_are_any(site, client, others, message):
    await site.create()
    root = await client.patch(await site.root(), {"metadata": {"finalizers": ["kubebus.dev/test", *others]}})
    await client.delete(root)
    result = await site.run()
    assert (result.gone, result.condition.message) == (not others, message)
    if others:
        await client.patch(await site.root(), {"metadata": {"finalizers": None}})


async def test_a_root_that_is_deleted_before_its_first_pass_after_a_restore_keeps_everything(site, client):
    await site.create()
    await site.restore()
    await site.delete("Orphan")
    assert await site.child_survives_the_last_pass()
    events = [each for each in await client.list(EVENT, "default") if each["involvedObject"]["name"] == site.name]
    assert [(each["type"], each["reason"]) for each in events] == [("Warning", "ChildrenKept")]


async def test_markers_that_went_with_our_namespace_are_no_evidence(site, client):
    await site.create()
    for revision in await client.list(REVISION, site.name):
        await client.delete(revision)
    await site.delete("Orphan")
    assert await site.child_survives_the_last_pass()


async def test_a_marker_that_came_after_the_deletion_is_no_evidence(site, client):
    await site.create()
    (marker,) = [each for each in await client.list(REVISION, site.name) if each["metadata"].get("ownerReferences")]
    await client.patch(await site.root(), {"metadata": {"annotations": None}})  # its pass lost the race to write this
    await site.delete("Orphan")
    await client.patch(marker, {"metadata": {"ownerReferences": marker["metadata"]["ownerReferences"]}})
    assert await site.child_survives_the_last_pass()
