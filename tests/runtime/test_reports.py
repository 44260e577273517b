"""What a pass's report says about its writes and its age, and which passes count as the answer to a change."""

from types import SimpleNamespace

import pytest
from nats.js.errors import KeyNotFoundError
from prometheus_client import REGISTRY

from kubebus_engine import Key, key_of
from kubebus_runtime.api.outcome import Condition
from kubebus_runtime.api.state import PassState
from kubebus_runtime.bus.messages import Change, Event, key_id
from kubebus_runtime.controller import metrics
from kubebus_runtime.controller.reports import Reports
from kubebus_runtime.reconcile.execution import Result
from kubebus_runtime.reconcile.wrappers import Tracked
from tests.support.mirrors import config_map

ROOT = Key("", "ConfigMap", "shop", "root")
EDIT = Event(root=ROOT, cause=Change(object=ROOT, type="modified"))


class Bucket(dict):
    async def get(self, name):
        if name not in self:
            raise KeyNotFoundError
        return SimpleNamespace(value=self[name])

    async def put(self, name, body):
        self[name] = body


@pytest.fixture
def reports():
    return Reports(SimpleNamespace(reports=Bucket(), nats=SimpleNamespace(max_payload=2**20)), "w", "")


async def stored(reports, result, state=None):
    await reports.store(EDIT, result, state or PassState(), "1")
    return await reports.load(key_id("w", ROOT))


async def test_only_a_write_that_changed_an_object_is_reported(reports):
    def at(name, version):
        return config_map("shop", name) | {"metadata": {"namespace": "shop", "name": name, "resourceVersion": version}}

    async def as_sent(manifest, **_):
        return manifest

    state, children = PassState(), [at(name, "1") for name in ("changed", "same", "only-read")]
    for child in children:
        state.reads.read(key_of(child), child)
    for manifest in (at("changed", "2"), at("same", "1"), at("root", "2")):
        await Tracked(SimpleNamespace(apply=as_sent, manager="w", server=""), state).apply(manifest)
    report = await stored(reports, Result(children=list(map(key_of, children))), state)
    assert ([key.name for key in report.wrote], len(report.children)) == (["changed"], 3)


async def test_a_root_with_no_ready_condition_keeps_its_age_from_poll_to_poll(reports):
    first = await stored(reports, Result(Condition.ready()))
    assert first.since and (await stored(reports, Result(Condition.ready()))).since == first.since
    await stored(reports, Result(Condition.stalled("Degraded", "")))
    assert (await stored(reports, Result(Condition.ready()))).since > first.since


async def test_a_poll_or_a_push_that_writes_is_no_answer_to_a_change(reports):
    async def counted(event):
        metrics.observe("polling", event, Result(), 1, 0.1, is_requeue=await reports.has_answered(event))
        await reports.store(event, Result(), PassState(), "1")
        return REGISTRY.get_sample_value("kubebus_change_to_write_seconds_count", {"worker": "polling"})

    push = Event(root=ROOT, cause=Change(object=ROOT, type="pushed"))
    assert [await counted(event) for event in (EDIT, EDIT, push, push)] == [1, 1, 1, 1]
