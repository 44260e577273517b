"""A sync that goes step by step. Each step starts from the stored record alone, as after a restart."""

from kubebus_engine import App, Kind, SyncOptions
from kubebus_engine.gitops.stepwise import SyncRecord, sync_step
from tests.engine.apps import claim, names, read, set_status
from tests.engine.test_sync_handover import PORTS, door


async def step(client, namespace, record, *targets, **options):
    async def save(_):
        return

    stored = SyncRecord.from_json(record.as_json())
    return await sync_step(client, targets, App(namespace, namespace), SyncOptions(**options), stored, save)


async def test_wait(client, namespace):
    record = SyncRecord()
    for _ in range(2):
        record = await step(client, namespace, record, claim("disk"), wait=True)
        assert (record.state.phase, "disk" in record.state.message) == ("Running", True)
    await set_status(client, claim("disk"), namespace, phase="Bound")
    assert (await step(client, namespace, record, claim("disk"), wait=True)).state.succeeded


async def test_a_node_port_is_handed_over_and_an_edit_is_put_back(client, other, namespace):
    port = next(PORTS)
    old, new = door("old", port), door("new", port)
    record = await step(client, namespace, SyncRecord(), old)
    held = await other.patch(await read(client, old, namespace), {"metadata": {"finalizers": ["example.com/hold"]}})
    for _ in range(2):
        record = await step(client, namespace, record, new, prune=True)
        assert "old still holds" in record.state.message
    await other.patch(held, {"metadata": {"finalizers": None}})
    record = await step(client, namespace, record, new, prune=True)
    assert await names(client, namespace, Kind("v1", "Service")) == ["new"]
    created = await read(client, new, namespace)
    await other.patch(created, [{"op": "replace", "path": "/spec/ports/0/port", "value": 81}])
    assert (await step(client, namespace, record, new, prune=True)).state.succeeded
    assert (await read(client, new, namespace))["spec"] == created["spec"]
