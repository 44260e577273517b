"""Inputs for the applicationset worker, valid under our CRDs and under the upstream ones."""

from kubebus_applicationset.models import API_VERSION
from kubebus_applicationset.sets.elements import elements_of
from kubebus_engine.core.argo_cd import APPLICATION_SET
from kubebus_engine.core.objects import merge_patch

VALUES_LABELS = {"app.edp.epam.com/codebaseType": "system", "app.edp.epam.com/systemType": "gitops"}


class Inputs:
    def __init__(self, namespace):
        self.namespace = namespace

    def server(self, name="git", **spec):
        base = {"gitHost": f"{name}.example.com", "sshPort": 22, "httpsPort": 443, "nameSshKeySecret": "key"}
        return self._object("GitServer", name, base, spec)

    def codebase(self, name, labels=None, **spec):
        base = {"gitServer": "git", "gitUrlPath": f"/team/{name}", "defaultBranch": "main", "type": "application"}
        base |= {"lang": "go", "framework": "gin", "buildTool": "go", "strategy": "import", "emptyProject": False}
        return self._object("Codebase", name, base | {"versioning": {"type": "default"}}, spec, labels)

    def values_repository(self, name="gitops", **spec):
        return self.codebase(name, VALUES_LABELS, **{"type": "system"} | spec)

    def stream(self, codebase, name=None, labels=None, **spec):
        base = {"codebase": codebase, "imageName": f"registry.example.com/team/{codebase}"}
        return self._object("CodebaseImageStream", name or f"{codebase}-main", base, spec, labels)

    def application(self, name, **spec):
        return [self.codebase(name, **spec), self.stream(name)]

    def pipeline(self, *applications, name="demo", **spec):
        base = {"name": name, "deploymentType": "container", "applications": list(applications)}
        return self._object("CDPipeline", name, base | {"inputDockerStreams": ["unused"]}, spec)

    def stage(self, stage, pipeline="demo", object_name=None, **spec):
        base = {"name": stage, "cdPipeline": pipeline, "namespace": f"{self.namespace}-{stage}", "order": 0}
        base |= {"description": stage, "qualityGates": [{"qualityGateType": "manual", "stepName": "approve"}]}
        return self._object("Stage", object_name or f"{pipeline}-{stage}", base, spec)

    def whole(self):
        """Two applications in two stages."""
        applications = [*self.application("api"), *self.application("web", versioning={"type": "edp"})]
        return [self.server(), *applications, self.pipeline("api", "web"), self.stage("dev"), self.stage("qa")]

    def _object(self, kind, name, base, spec, labels=None):
        metadata = {"name": name, "namespace": self.namespace} | ({"labels": labels} if labels else {})
        return {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": merge_patch(base, spec)}


def elements(application_set):
    return {f"{slot.stage}/{slot.codebase}": element for slot, element in elements_of(application_set).items()}


def live_elements(cluster, namespace, name="demo"):
    return elements(cluster.get(APPLICATION_SET, name, namespace))


def deploy(cluster, namespace, slot, **keys):
    """As the deploy task does: read the set, edit one element, and send it all back with the version read."""
    application_set = cluster.get(APPLICATION_SET, "demo", namespace)
    for element in application_set["spec"]["generators"][0]["list"]["elements"]:
        if f"{element['stage']}/{element['codebase']}" == slot:
            element |= keys
    return cluster.patch(APPLICATION_SET, "demo", namespace, application_set)
