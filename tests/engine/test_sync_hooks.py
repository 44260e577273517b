import asyncio
import json

from kubebus_engine import (
    Engine,
    SyncState,
)
from tests.engine.apps import (
    A,
    claim,
    config_map,
    job,
    pod,
    with_metadata,
    writes_of,
)
from tests.support.waiting import until


async def test_a_hook_that_deletes_itself_is_held_until_its_outcome_is_known(shop):
    hook = job("migrate", "PreSync", {"ttlSecondsAfterFinished": 0})
    state = await shop.sync(hook, config_map("map"))
    assert [(result.key.name, result.phase) for result in state.results] == [
        ("migrate", "Succeeded"),
        ("map", "Succeeded"),
    ]

    async def is_gone():
        return await shop.read(hook) is None

    await until(is_gone)


async def test_hook_names_and_delete_policies(shop):
    policy = A + "hook-delete-policy"
    generated = with_metadata(config_map("", hook="PreSync,PostSync"), name=None, generateName="gen-")
    hooks = [
        generated,
        config_map("again", hook="Sync"),
        config_map("on-success", hook="PreSync", notes={policy: "HookSucceeded"}),
        config_map("on-failure", notes={"helm.sh/hook": "pre-install", "helm.sh/hook-delete-policy": "hook-failed"}),
    ]
    state = await shop.sync(config_map("map"), *hooks)
    made = [f"gen-{state.revision[:7]}-{phase}-{state.started}" for phase in ("postsync", "presync")]
    assert await shop.names() == ["again", *made, "map", "on-failure"]
    first = await shop.read(hooks[1])
    assert not (
        await shop.attempt(config_map("map"), *hooks[1:], pod("stuck", "PostSync"), claim("c"), timeout=0, prune=True)
    ).succeeded
    assert await shop.names() == ["again", *made, "map", "on-success"]
    assert (await shop.read(hooks[1]))["metadata"]["uid"] != first["metadata"]["uid"]


async def test_a_failed_hook_runs_again_although_nothing_differs(shop):
    targets = config_map("map"), pod("check", "PostSync")
    syncing = await shop.waiting(*targets, on="check")
    await shop.report(targets[1], phase="Failed", message="no answer")
    assert "check: Degraded: no answer" in (await syncing).message
    assert "finalizers" not in (await shop.read(targets[1]))["metadata"]
    syncing = await shop.waiting(*targets, on="check")
    await shop.report(targets[1], phase="Succeeded")
    assert (await syncing).succeeded


async def test_cancelling_deletes_the_running_hook_and_nothing_else(shop):
    syncing = await shop.waiting(
        config_map("map"), config_map("done", hook="PreSync"), pod("slow", "PostSync"), on="slow"
    )
    syncing.cancel()
    await asyncio.wait([syncing])
    assert await shop.read(pod("slow")) is None
    assert await shop.names() == ["done", "map"]


async def test_saved_results_let_another_engine_go_on(shop):
    targets = config_map("hook", hook="PreSync"), config_map("first"), config_map("second", wave=1)
    saved = []
    await shop.engine.sync(targets, shop.app, on_progress=lambda state: saved.append(json.dumps(state.as_json())))
    await shop.client.delete(await shop.read(targets[2]))
    writes, state = writes_of(shop.client), SyncState.from_json(json.loads(saved[1]))
    assert [result.key.name for result in state.results] == ["hook", "first"]
    assert (await Engine(shop.client).sync(targets, shop.app, resume=state)).succeeded
    assert [write for write in writes if write[1] != "leases"] == [("patch", "configmaps")]


async def test_an_edited_hook_runs_on_request(shop):
    await shop.sync(config_map("map"), config_map("hook", hook="PreSync"))
    edited = config_map("hook", hook="PreSync", data={"a": "2"})
    for run_hooks, value in ((False, "1"), (True, "2")):
        await shop.sync(config_map("map"), edited, run_hooks=run_hooks)
        assert (await shop.read(edited))["data"] == {"a": value}
