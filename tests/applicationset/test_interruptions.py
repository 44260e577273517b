"""A conflict or a crash can end a pass before any of its writes. A delivery comes to the same end all the same."""

import itertools
from collections import Counter
from unittest import mock

import pytest

from kubebus_applicationset.models import Stage
from kubebus_applicationset.promotions.ledger import Ledger
from kubebus_applicationset.promotions.promotion import REJECTED_BY
from kubebus_applicationset.reconcile.run import Run
from kubebus_engine import Conflict
from kubebus_engine.core.argo_cd import APPLICATION_SET
from kubebus_runtime import Waiting
from tests.applicationset.delivery import MANUAL, World, inputs
from tests.support.interruptions import before_each_write

FATES = {"missing": "no such revision", "broken": "Degraded", "slow": "Running"}
DELIVERIES = {
    "approved": lambda world: (world.build(api="v2"), world.sign("dev")),
    "rejected": lambda world: (world.build(api="v2"), world.sign("dev", REJECTED_BY)),
    "never synced": lambda world: world.build(api="missing"),
    "a first tag never synced": lambda world: world.build(api="v2", web="missing"),
    "rolled back": lambda world: (world.build(api="broken"), world.roll_back("dev")),
    "superseded": lambda world: (world.build(api="slow"), world.ask("dev", {"api": "v1"})),
    "by hand": lambda world: world.write_by_hand("dev/api", imageTag="mine"),
}


def started():
    world = World(*inputs(("dev", {"triggerType": "Auto", "qualityGates": [MANUAL]})))
    world.fates |= FATES
    world.build(api="v1")
    world.sign("dev")
    return world


def ending(world):
    # One that automation made, and did not get to number, is set aside and made again.
    history = [each for each in world.history("dev") if each.status.started]
    ledger = Ledger.of(Stage.parse(world.get(Stage, "demo-dev")).metadata)
    return {
        "history": [(each.tags, each.by, each.status.phase, each.status.reason) for each in history],
        "tags": world.tags("dev"),
        "verified": (world.verified("dev"), world.stable("dev")),
        "automation": (ledger.shunned, ledger.recorded, ledger.hold and ledger.hold.tags),
        "syncs": Counter(world.syncs),
    }


def ending_without(write, deliver):
    """The write with this number meets a conflict."""
    world, numbers = started(), itertools.count()

    def refuse(_):
        if next(numbers) == write:
            raise Conflict(409, "Conflict", "it has changed since it was read")

    with before_each_write(refuse):
        deliver(world)
    return ending(world)


@pytest.mark.parametrize("deliver", DELIVERIES.values(), ids=DELIVERIES)
def test_a_conflict_at_any_write_changes_nothing(deliver):
    world, writes = started(), []
    with before_each_write(writes.append):
        deliver(world)
    assert writes
    for number, target in enumerate(writes):
        assert ending_without(number, deliver) == ending(world), f"at write {number}, of a {target['kind']}"


@pytest.mark.parametrize(
    ("meanwhile", "tag"),
    [
        (lambda world: world.write_by_hand("dev/api", imageTag="mine"), "mine"),
        (lambda world: (world.cluster.delete(APPLICATION_SET, "demo"), world.settle()), "v1"),
    ],
    ids=["a tag is written by hand", "the set is lost"],
)
def test_a_failure_that_has_yet_to_take_its_tag_back(meanwhile, tag):
    world = started()
    with mock.patch.object(Run, "_take_back", side_effect=Waiting("Interrupted", "the set is not written")):
        world.build(api="missing")
    assert world.tags("dev") == {"api": "missing"}
    meanwhile(world)
    assert (world.tags("dev"), world.history("dev")[1].status.phase) == ({"api": tag}, "Failed")
