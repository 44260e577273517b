"""A cluster in memory, with a router and a Gateway that answer between passes."""

from kubebus_engine import dig, key_of, kind_of, merge_patch
from kubebus_engine.core.argo_cd import APPLICATION
from kubebus_routes import build_worker
from kubebus_routes.models import GATEWAY, HTTP_ROUTE, ROUTE, TLS_ROUTE, Tenant
from kubebus_runtime.testing import Harness
from tests.routes.router import judge, status_of
from tests.routes.tenants import DIRECT, Site, config, public_secret

OWN, ARGOCD = "kubebus-system", "openshift-gitops"
SITE = Site(name="t1")
HOSTS = [SITE.data_host, SITE.ui_host]
TRACKED = {"annotations": {"argocd.argoproj.io/tracking-id": "tenant-t1"}}


class World:
    """Each method lets everything settle. `run` is then the last run, and `history` has them all."""

    def __init__(self, *objects, values=DIRECT, answers=True):
        inputs = [config(values, namespace=OWN), public_secret(namespace=OWN), SITE.ca_secret(), SITE.service()]
        self.harness, self.answers, self.history = Harness(build_worker(), *inputs), answers, []
        self._births = {}
        self.apply(SITE.tenant(), *objects)

    def apply(self, *objects):
        self.harness.apply(*objects)
        return self.settle()

    def configure(self, values):
        return self.apply(config(values, namespace=OWN))

    def patch(self, kind, name, patch, namespace=SITE.namespace):
        self.harness.patch(kind, name, patch, namespace)
        return self.settle()

    def delete(self, kind, name, namespace=SITE.namespace):
        self.harness.delete(kind, name, namespace)
        return self.settle()

    def restart(self):
        """The worker reads its settings again."""
        self.harness = Harness(build_worker(), *self.run.objects.values())
        return self.settle()

    def settle(self):
        while True:
            self.run = self.harness.run()
            self.history.append(self.run)
            changes = [(each, patch) for each, patch in self._answers() if patch["status"] != each.get("status")]
            if not (self.answers and changes):
                return self
            for each, patch in changes:
                self.harness.patch(kind_of(each), key_of(each).name, patch, key_of(each).namespace)

    def _answers(self):
        routes = []
        for each in self.run.list(ROUTE):
            born = self._births.setdefault(each["metadata"]["uid"], len(self.history))
            routes.append(merge_patch(each, {"metadata": {"creationTimestamp": born}}))
        for route, verdict in judge(routes):
            yield route, {"status": status_of(route, verdict)}
        for each in self.run.list(GATEWAY):
            yield each, {"status": {"addresses": [{"type": "Hostname", "value": f"{key_of(each).name}.example.net"}]}}
        for route in (*self.run.list(HTTP_ROUTE), *self.run.list(TLS_ROUTE)):
            accepted = [{"type": "Accepted", "status": "True", "observedGeneration": route["metadata"]["generation"]}]
            refs = route["spec"].get("parentRefs", ())
            yield route, {"status": {"parents": [{"parentRef": ref, "conditions": accepted} for ref in refs]}}

    @property
    def condition(self):
        return self.run.conditions[Tenant.KIND.key(SITE.name)]

    def status(self, *path):
        return dig(self.run.get(Tenant, SITE.name), "status", *path)

    def get(self, kind, name, *path):
        return dig(self.run.get(kind, name, SITE.namespace), *path)

    def names(self, *kinds):
        found = [key_of(each) for kind in kinds or [ROUTE] for each in self.run.list(kind)]
        return {key.name for key in found if key.namespace == SITE.namespace}

    @property
    def switch(self):
        application = self.run.get(APPLICATION, SITE.namespace, ARGOCD)
        return application["spec"]["source"]["helm"]["valuesObject"]["centralIngressEnabled"]

    def has_always_had_dns(self):
        """From the first time that it had any."""
        lists = [dig(run.get(Tenant, SITE.name), "status", "routes", default=[]) for run in self.history]
        lengths = "".join(str(len(each)) for each in lists)
        return set(lengths.lstrip("0")) == {"2"}
