"""The inputs of all five workers, and the edits that are made to them."""

import copy
import itertools

from kubebus.demo.tour import example
from kubebus_engine import dump_yaml, key_of
from tests.application.manifests import APPLICATION, SELF_HEAL, application, project
from tests.applicationset.pipelines import Inputs
from tests.chaos import delivery

MARKER = "planted-7f3a9c51e2b8-in-every-secret"
PIPELINES = ("alpha", "beta", "gamma")
TENANTS = ("one", "two", "three")
CLUSTERS = ("east", "west")
REPOSITORY = "https://git.example.com/signpost.git"
DELIVERY = Inputs("delivery")


def _namespace(name):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}


def _stage(name, pipeline):
    return DELIVERY.stage(name, pipeline, namespace=f"{pipeline}-{name}")


def _secret(namespace, name, data, **fields):
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data} | fields


class Wanted:
    """`objects` is what the cluster's inputs should be. Each edit returns the keys that it touched."""

    def __init__(self, chart_url, managed_kubeconfig, random):
        self.objects = {}
        self._random = random
        self._serial = itertools.count()
        self._delegated = set()
        self._has_extra_policy = False
        self._put(*map(_namespace, ("delivery", "clusters", "openshift-gitops", "argocd", "synced")), project())
        self._edit_application("first")
        self._pipelines()
        self._put(*delivery.objects())
        self._tenants()
        self._fleet(chart_url, managed_kubeconfig)
        for manifest in example("gitlab.yaml"):
            if manifest["kind"] == "Secret":
                manifest["stringData"] = {key: f"{MARKER}-{key}" for key in manifest["stringData"]}
            self._put(manifest)

    @property
    def synced_value(self):
        return self.objects[APPLICATION.key("synced", "argocd")]["spec"]["source"]["helm"]["parameters"][0]["value"]

    def edit_a_value(self):
        """An edit after which every object that was wanted is still wanted."""
        edits = {self._move_image: 8, self._rotate_certificate: 3, self._rotate_ca: 3}
        edits |= {self._rotate_password: 1, self._relabel_cluster: 1, self._edit_chart_values: 0.5}
        edits |= {self._edit_policy: 1, self._edit_application: 1}
        return self._random.choices(list(edits), list(edits.values()))[0](f"{next(self._serial)}")

    def reshape(self):
        """Adds or removes a Stage and a policy, and flips a tenant. Once a round, so nothing comes back unseen."""
        stage = _stage("extra", self._random.choice(PIPELINES))
        touched = [key_of(stage)] if self.objects.pop(key_of(stage), None) else self._put(stage)
        self._delegated ^= {self._random.choice(TENANTS)}
        self._has_extra_policy ^= True
        return touched + self._put_config() + self._edit_policy(f"{next(self._serial)}")

    def _put(self, *manifests):
        self.objects |= {key_of(each): each for each in manifests}
        return [key_of(each) for each in manifests]

    def _pipelines(self):
        self._put(DELIVERY.server(), *DELIVERY.application("api"), *DELIVERY.application("web"))
        for name in PIPELINES:
            self._put(DELIVERY.pipeline("api", "web", name=name), _stage("dev", name))

    def _move_image(self, serial):
        return self._put(DELIVERY.stream(self._random.choice(["api", "web"]), imageName=f"example.com/i{serial}"))

    def _tenants(self):
        self._put_config()
        self._rotate_certificate("first")
        for name in TENANTS:
            tenant = example("tenant.yaml")[-1] | {"metadata": {"name": name}}
            tenant["spec"] |= {"namespace": f"tenant-{name}", "dataEndpoint": {"host": f"{name}-data.example.com"}}
            tenant["spec"]["uiEndpoint"]["host"] = f"{name}.example.com"
            self._put(_namespace(f"tenant-{name}"), tenant)
            self._rotate_ca("first", name)

    def _put_config(self):
        overrides = [{"instanceIds": sorted(self._delegated), "values": "centralIngressEnabled: true"}]
        config = {"tenantResources": {"default": "owner: '{{ .ID }}'", "overrides": overrides}}
        metadata = {"name": "gitops-config", "namespace": "kubebus-system"}
        data = {"config.yaml": dump_yaml(config)}
        return self._put({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})

    def _rotate_certificate(self, serial):
        pair = {"tls.crt": f"{MARKER}-certificate-{serial}", "tls.key": f"{MARKER}-key-{serial}"}
        return self._put(_secret("kubebus-system", "wildcard-tls", pair, type="kubernetes.io/tls"))

    def _rotate_ca(self, serial, tenant=None):
        namespace = f"tenant-{tenant or self._random.choice(TENANTS)}"
        return self._put(_secret(namespace, "central-tls", {"ca.pem": f"{MARKER}-ca-{serial}"}))

    def _rotate_password(self, serial):
        return self._put(_secret("code", "database-login", {"password": f"{MARKER}-password-{serial}"}))

    def _fleet(self, chart_url, kubeconfig):
        _, self._cluster, self._profile = example("profile.yaml")
        self._profile["spec"]["helmCharts"][0] |= {
            "repositoryURL": chart_url,
            "releaseName": "{{ .Cluster.metadata.name }}",
            "valuesFrom": [{"kind": "Secret", "name": "chart-values"}],
            "options": {"timeout": "10s"},
        }
        self._profile["spec"]["policyRefs"] = [{"kind": "ConfigMap", "name": "policies"}]
        self._edit_policy("first")
        values = {"values": f"password: {MARKER}-chart"}
        self._put(_secret("clusters", "chart-values", values, type="addons.projectsveltos.io/cluster-profile"))
        for name in CLUSTERS:
            self._put(_secret("clusters", f"{name}-kubeconfig", {"value": f"{kubeconfig.read_text()}# {MARKER}\n"}))
            self._relabel_cluster("first", name)
        self._edit_chart_values("first")

    def _relabel_cluster(self, _serial, name=None):
        labels = {"env": "staging", "k8s-version": self._random.choice(["v1.29.0", "v1.30.0"])}
        metadata = {"name": name or self._random.choice(CLUSTERS), "namespace": "clusters", "labels": labels}
        return self._put(self._cluster | {"metadata": metadata})

    def _edit_application(self, serial):
        source = {"path": ".", "helm": {"parameters": [{"name": "cluster", "value": f"s{serial}"}]}}
        return self._put(application("synced", REPOSITORY, "synced", source=source, syncPolicy=SELF_HEAL))

    def _edit_policy(self, serial):
        """Both clusters are one API server, so each has a namespace of its own there."""
        place = {"namespace": "policies-{{ .Cluster.metadata.name }}"}
        policy = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"serial": f"s{serial}"}}
        names = ["always", *["extra"] * self._has_extra_policy]
        data = {name: dump_yaml(policy | {"metadata": place | {"name": name}}) for name in names}
        metadata = {"name": "policies", "namespace": "clusters", "annotations": {"projectsveltos.io/template": "ok"}}
        return self._put({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})

    def _edit_chart_values(self, serial):
        profile = copy.deepcopy(self._profile)
        profile["spec"]["helmCharts"][0]["values"] = f"cluster: '{{{{ .Cluster.metadata.name }}}}-{serial}'"
        return self._put(profile)
