"""Which passes an offline run makes."""

import asyncio
from collections import Counter

from kubebus_engine.manifests.files import Document
from kubebus_runtime import Outcome, Root, Worker
from kubebus_runtime.offline.run import OfflineRun
from tests.runtime.mirror import CONFIG_MAP, Mirror
from tests.support.mirrors import config_map, mirror


async def run_of(reconcile, *manifests):
    run = OfflineRun([Worker("test", [Root(Mirror, reconcile)])])
    await run.add_all([Document(each, "file.yaml", 1) for each in manifests])
    return run


async def test_a_root_runs_again_only_when_something_that_it_read_changes():
    passes = Counter()

    async def reconcile(root, reader):
        passes[root.metadata.name] += 1
        if root.metadata.name == "a-reader":
            await reader.get(CONFIG_MAP, "writer")
        if root.metadata.name == "a-lister":
            await reader.list(CONFIG_MAP, "by=writer")
        return Outcome([config_map("default", root.metadata.name, {"by": root.metadata.name})], requeue_after=30)

    run = await run_of(reconcile, *(mirror("default", name) for name in ("a-lister", "a-reader", "other", "writer")))
    await run.settle()
    assert passes == {"a-lister": 2, "a-reader": 2, "other": 1, "writer": 1}


async def test_passes_overlap_unless_they_claim_one_thing():
    running, most = Counter(), Counter()

    async def reconcile(root, reader):
        group = root.metadata.name[0]
        await reader.claim(group if group == "c" else root.metadata.name)
        running[group] += 1
        await asyncio.sleep(0)
        most[group] = max(most[group], running[group])
        running[group] -= 1
        return []

    run = await run_of(reconcile, *(mirror("default", f"{group}{number}") for group in "cf" for number in range(3)))
    await run.settle()
    assert (most, len(run.roots())) == ({"c": 1, "f": 3}, 6)


async def test_a_skipped_root_waits_in_its_rendered_form():
    async def reconcile(root, reader):
        return [mirror("default", "child")] if root.metadata.name == "parent" else [config_map("default", "leaf")]

    run = await run_of(reconcile, mirror("default", "parent"))
    await run.settle(lambda root: root["metadata"]["name"] == "child")
    assert ([job.key.name for job in run.scheduler.due], [each.key.name for each in run.objects()]) == (
        ["child"],
        ["child"],
    )
    await run.settle()
    leaf = run.objects()[-1]
    assert (run.scheduler.due, leaf.key.name, leaf.owner.name, [key.name for key in leaf.via]) == (
        set(),
        "leaf",
        "child",
        ["parent"],
    )


async def test_roots_that_make_new_roots_for_ever_are_stopped():
    async def reconcile(root, reader):
        return Outcome([mirror("default", f"{root.metadata.name}x")])

    run = await run_of(reconcile, mirror("default"))
    await run.settle()
    (problem,) = run.problems
    assert "made by a chain of over 12 roots" in problem
