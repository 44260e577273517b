"""Status writes that a CRD refuses, and a bus that fails in the middle of a pass."""

import uuid
from types import SimpleNamespace

import pytest

from kubebus.crds import install_crds
from kubebus_engine import ApiError, Kind, key_of
from kubebus_runtime import Condition, Reader, Root, Worker, WorkerSettings, stand_in_crd
from kubebus_runtime.api.state import PassState
from kubebus_runtime.bus.leases import LeaseLost
from kubebus_runtime.bus.messages import Change, Event
from kubebus_runtime.controller.handler import Handler
from kubebus_runtime.reconcile.status import StatusWriter, standard_fields
from kubebus_runtime.reconcile.writer import Writer
from tests.runtime.mirror import Mirror
from tests.support.mirrors import mirror

ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


async def kind_with_status(client, schema):
    kind = Kind(f"s{uuid.uuid4().hex[:8]}.kubebus.dev/v1", "Thing")
    crd = stand_in_crd(kind)
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = {"type": "object", "properties": {"status": schema}}
    await install_crds(client, [crd])
    return kind


async def write_first_status(client, statuses, kind, namespace, condition, **own_fields):
    metadata = {"generateName": "t-", "namespace": namespace}
    root = await client.create({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata})
    state = PassState()
    writer = Writer(Reader(client, key_of(root), state=state), client, state)
    await statuses.write(writer, root, standard_fields(root, condition) | own_fields)
    return (await client.get(kind, key_of(root).name, namespace)).get("status")


async def test_one_refused_status_costs_the_next_root_nothing(client, namespace):
    short_reasons = ANYTHING | {"properties": {"reason": {"type": "string", "maxLength": 10}}}
    schema = ANYTHING | {"properties": {"conditions": {"type": "array", "items": short_reasons}}}
    kind, statuses = await kind_with_status(client, schema), StatusWriter(None, "")

    with pytest.raises(ApiError, match="Too long"):
        await write_first_status(client, statuses, kind, namespace, Condition.stalled("FarTooLongAReason", ""))

    status = await write_first_status(client, statuses, kind, namespace, Condition.ready())
    assert status["conditions"][0]["reason"] == "Reconciled"


async def test_a_crd_that_requires_its_own_fields_is_asked_only_once_without_them(client, namespace):
    schema = ANYTHING | {"required": ["phase"], "properties": {"phase": {"type": "string"}}}
    kind, statuses, requests = await kind_with_status(client, schema), StatusWriter(None, ""), []
    client.on_request(requests.append)

    for _ in range(2):
        assert await write_first_status(client, statuses, kind, namespace, Condition.ready()) is None
    status = await write_first_status(client, statuses, kind, namespace, Condition.ready(), phase="Done")

    assert [request.status for request in requests if request.verb == "patch"] == [422, 200]
    assert (status["phase"], status["conditions"][0]["status"]) == ("Done", "True")


async def test_a_bus_that_times_out_during_a_claim_interrupts_the_pass(client, mirror_crd, namespace):
    async def reconcile(root, reader):
        await reader.claim("anything")
        return []

    async def time_out(name):
        raise TimeoutError

    key, root = key_of(await client.create(mirror(namespace))), Root(Mirror, reconcile)
    handler = Handler(Worker("claims", [root]), WorkerSettings(), SimpleNamespace(client=client, bus=None))
    event = Event(root=key, cause=Change(object=key, type="requested"))

    with pytest.raises(LeaseLost, match="TimeoutError"):
        holder = SimpleNamespace(acquire=time_out, check=lambda: None)
        await handler._run_pass(event, root, holder, client, PassState())
