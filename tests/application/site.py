"""One Application with a repository of its own, on the tests' stack."""

from kubebus_engine import Kind, dig
from tests.application.manifests import APPLICATION, application
from tests.engine.apps import CONFIG_MAP, A
from tests.support.git import Repository
from tests.support.waiting import eventually

POD = Kind("v1", "Pod")


class Site:
    def __init__(self, cluster, home, namespace, folder):
        self.cluster, self.home, self.name = cluster, home, namespace
        self.repository = Repository(folder / "repository")

    def push(self, *manifests):
        return self.repository.commit({"app/all.yaml": manifests})

    def create(self, **spec):
        self.cluster.apply(application(self.name, self.repository.url, self.name, self.home, **spec))

    def patch(self, patch):
        return self.cluster.patch(APPLICATION, self.name, self.home, patch)

    def read(self):
        return self.cluster.get(APPLICATION, self.name, self.home)

    def refresh(self):
        self.patch({"metadata": {"annotations": {A + "refresh": "normal"}}})
        eventually(lambda: not dig(self.read(), "metadata", "annotations", A + "refresh"))
        return self.read()["status"]

    def ask_for(self, **sync):
        self.patch({"operation": {"sync": sync}, "status": {"operationState": None}})

    def shows(self, sync="Synced", health="Healthy", phase=None, revision=None):
        """Waits until no operation is under way, unless `phase` is Running. Returns the status."""

        def check():
            found = self.read()
            status = found.get("status")
            assert (dig(status, "sync", "status"), dig(status, "health", "status")) == (sync, health), status
            assert ("operation" in found) == (phase == "Running"), status
            assert phase in (None, dig(status, "operationState", "phase")), status
            assert revision in (None, dig(status, "sync", "revision")), status
            return status

        return eventually(check)

    def condition(self, name):
        def check():
            conditions = {
                each["type"]: each["message"] for each in dig(self.read(), "status", "conditions", default=())
            }
            assert name in conditions, self.read().get("status")
            return conditions[name]

        return eventually(check)

    def config_maps(self):
        found = {each["metadata"]["name"]: each.get("data") for each in self.cluster.list(CONFIG_MAP, self.name)}
        return {name: data for name, data in found.items() if name != "kube-root-ca.crt"}

    def end_pod(self, name, phase="Succeeded"):
        """Plays the kubelet. Returns the Pod's UID."""

        def pending():
            found = self.cluster.get(POD, name, self.name)
            return dig(found, "status", "phase") == "Pending" and found

        uid = eventually(pending)["metadata"]["uid"]
        self.cluster.patch(POD, name, self.name, {"status": {"phase": phase}}, "status")
        return uid

    def delete(self):
        self.cluster.delete(APPLICATION, self.name, self.home)
