"""Faults that take roots away or bring them back: restores, and deletions that must leave the children."""

import contextlib
import shutil
import time

from kubebus.workers import built_in_workers
from kubebus_engine import ApiError, Conflict, dig, key_of, kind_of
from tests.chaos.inputs import DELIVERY
from tests.support.waiting import eventually, live

_ROOT_KINDS = [root.model.KIND for worker in built_in_workers() for root in worker.roots]
# A pipeline must keep its elements while its Stages are still to come.
_RESTORED_KINDS = list(dict.fromkeys([*_ROOT_KINDS, kind_of(DELIVERY.stage("any"))]))
_SET_BY_THE_SERVER = ("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields", "ownerReferences")
_LOST_SECONDS = 4  # between a snapshot and its restore
_PATIENCE = 90


@contextlib.contextmanager
def roots_restored(world, random):
    """As from a backup tool: new UIDs, any order, some without status, and no owner references."""
    cluster = world.cluster
    with world.traffic.paused():
        with world.down(*world.workers()):
            backup = [each for kind in _RESTORED_KINDS for each in cluster.list(kind)]
            uids = {each["metadata"]["uid"] for each in backup}
            for child in world.checks.live_objects().values():
                if any(owner["uid"] in uids for owner in dig(child, "metadata", "ownerReferences", default=())):
                    _patch(cluster, child, {"metadata": {"ownerReferences": None}})
            for each in backup:
                _patch(cluster, each, {"metadata": {"finalizers": None, "ownerReferences": None}})
            for each in backup:
                cluster.delete(kind_of(each), key_of(each).name, key_of(each).namespace)
        world.destroyed_kinds.update(kind.kind for kind in _RESTORED_KINDS)
        world.former_uids |= uids
        random.shuffle(backup)
        for each in backup:
            metadata = {name: value for name, value in each["metadata"].items() if name not in _SET_BY_THE_SERVER}
            with_status = random.random() < 0.5
            # A backup tool leaves what a worker has made again. It also goes on past a Promotion that was approved
            # and not yet finished, which the admission policy refuses.
            with contextlib.suppress(ApiError if each["kind"] == "Promotion" else Conflict):
                cluster.run(cluster.client.create(each | {"metadata": metadata}))
                if with_status and "status" in each:
                    _patch(cluster, each, {"status": each["status"]}, "status")
            time.sleep(0.3)
    yield


@contextlib.contextmanager
def orphaned_while_down(world, random):
    """One root of each kind is deleted with `--cascade=orphan`, and later applied again. Its children must stay."""
    cluster = world.cluster
    with world.traffic.paused():
        wanted = [[each for each in world.wanted.objects.values() if kind_of(each) == kind] for kind in _ROOT_KINDS]
        roots = [random.choice(of_kind) for of_kind in wanted if of_kind]

        def finalizers():
            return [name for root in roots for name in dig(live(cluster, root), "metadata", "finalizers", default=())]

        with world.down(*world.workers()):
            for root in [live(cluster, each) for each in roots]:
                cluster.run(cluster.client.delete(root, propagation="Orphan"))
                world.former_uids.add(root["metadata"]["uid"])
            eventually(lambda: "orphan" not in finalizers(), _PATIENCE)
        eventually(lambda: not any(live(cluster, root) for root in roots), _PATIENCE)
        time.sleep(2)  # for a wrong deletion to happen
        world.destroyed_kinds.update(kind.kind for kind in _ROOT_KINDS)
        cluster.apply(*roots)
    yield


def etcd_restored(*, restart_api_server):
    @contextlib.contextmanager
    def inject(world, _random):
        (etcd,), snapshot = world.stack.processes("etcd"), world.stack.folder / "snapshot.db"
        with world.traffic.paused():
            world.etcdctl("snapshot", "save", snapshot)
            inputs = world.traffic.snapshot()
        time.sleep(_LOST_SECONDS)
        servers = [world.api_server] if restart_api_server else []
        controllers = world.stack.processes("kube-controller-manager")
        with world.traffic.paused(), world.down(*controllers), world.down(*servers), world.down(etcd):
            flags = [flag for flag in map(str, etcd.command) if flag.startswith(("--data-dir=", "--initial-"))]
            shutil.rmtree(flags[0].partition("=")[2])
            world.etcdctl("snapshot", "restore", snapshot, *flags)
            world.traffic.restore(inputs)
            noticed = _restores_noticed(world)
        world.expect(lambda: _restores_noticed(world) > noticed, "no watcher has noticed the restore")
        yield

    return inject


def _restores_noticed(world):
    return sum(each.log.read_text().count("etcd seems to have been restored") for each in world.watchers())


def _patch(cluster, manifest, patch, subresource=""):
    key = key_of(manifest)
    cluster.patch(kind_of(manifest), key.name, key.namespace, patch, subresource)
