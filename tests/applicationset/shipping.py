"""A pipeline whose charts come from a real git server, on a real stack."""

import contextlib
import json

from kubebus_applicationset.models import CodebaseImageStream
from kubebus_engine import Kind, dig
from tests.applicationset.delivery import built, inputs
from tests.applicationset.pipelines import Inputs
from tests.support.git import Repository, over_ssh
from tests.support.services import kubebus
from tests.support.waiting import PATIENCE

CONFIG_MAP = Kind("v1", "ConfigMap")
# A ConfigMap is healthy at once, and this cluster has no nodes.
CHART = {
    "deploy-templates/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}",
    "deploy-templates/templates/image.yaml": """
apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}"}
data: {tag: "{{ .Values.image.tag }}"}
""",
}


class Shipping:
    """Every application has the one repository. `home` is Argo CD's namespace."""

    def __init__(self, stack, cluster, namespace, home):
        self.stack, self.cluster, self.namespace, self.home = stack, cluster, namespace, home
        self.inputs = Inputs(namespace)
        self._builds = 0

    @contextlib.contextmanager
    def git_server(self, folder):
        self.repository = Repository(folder / "app")
        self.repository.commit(CHART)
        server = over_ssh(folder)
        self._url, self._key, self._known_host = self.cluster.run(server.__aenter__())
        try:
            yield self
        finally:
            self.cluster.run(server.__aexit__(None, None, None))

    def pipeline(self, *stages, **options):
        objects = inputs(*stages, of=self.inputs, **options)
        objects[0] = self.inputs.server(gitHost="127.0.0.1", sshPort=int(self._url.rpartition(":")[2]))
        for each in objects:
            each["spec"] |= {"gitUrlPath": "/app"} if each["kind"] == "Codebase" else {}
        return objects

    def project(self):
        spec = {"sourceRepos": ["*"], "sourceNamespaces": [self.namespace]}
        spec["destinations"] = [{"server": "*", "namespace": f"{self.namespace}-*"}]
        metadata = {"name": self.namespace, "namespace": self.home}
        return {"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": metadata, "spec": spec}

    def login(self):
        labels = {"argocd.argoproj.io/secret-type": "repository"}
        data = {"url": f"{self._url}/app", "sshPrivateKey": self._key, "insecure": "true"}
        metadata = {"name": f"git-{self.namespace}", "namespace": self.home, "labels": labels}
        return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}

    def build(self, application, tag, *, in_git=True):
        if in_git:
            self.repository.git("tag", "-f", tag)
        self._builds += 1
        name = f"{application}-main"
        known = self.cluster.get(CodebaseImageStream.KIND, name, self.namespace)["spec"].get("tags", [])
        patch = {"spec": {"tags": [*known, built(tag, self._builds)]}}
        self.cluster.patch(CodebaseImageStream.KIND, name, self.namespace, patch)

    def running(self, stage, application="api"):
        return dig(self.cluster.get(CONFIG_MAP, application, f"{self.namespace}-{stage}"), "data", "tag")

    def command(self, *arguments, code=0):
        patience = [] if arguments[0] in ("status", "history", "resume") else [f"--timeout={PATIENCE}"]
        done = kubebus("pipeline", *arguments, *patience, "-n", self.namespace, "--kubeconfig", self.stack.kubeconfig)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr if code or "json" not in arguments else json.loads(done.stdout)

    def history(self, *stage):
        return self.command("history", "demo", *stage, "-o", "json")

    def phases(self, stage):
        return [each["phase"] for each in self.history(stage)]
