"""GitOps repositories, made from a seed, and edits to them. The benchmark uses the same apps."""

import random

from kubebus_engine import dump_yaml
from tests.plan.objects import FINALIZER, thing, workload

URL = "https://git.example.com/acme/gitops.git"
ARGO = "argoproj.io/v1alpha1"
KINDS = ("plain", "jsonnet", "chart", "overlay")

_DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}, team: {{ .Values.team }}}
    spec:
      containers:
        - name: main
          image: shop:{{ .Values.tag }}
"""
_SERVICE = """\
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {app: {{ .Release.Name }}}
  ports: [{port: 80}]
"""


def spec(name, source, **more):
    return {
        "project": "default",
        "source": {"repoURL": URL, "targetRevision": "HEAD", "path": f"apps/{name}"} | source,
        "destination": {"server": "https://kubernetes.default.svc", "namespace": name},
        "syncPolicy": {"automated": {"prune": True}},
    } | more


def application(name, source=None, **more):
    metadata = {"namespace": "argocd", "finalizers": [FINALIZER]}
    return thing("Application", name, ARGO, metadata=metadata, spec=spec(name, source or {}, **more))


def config(name, value):
    return thing("ConfigMap", name, data={"value": str(value)})


def shared_files(team):
    """What every app of a kind reads from outside its own folder."""
    patch = {"patch": dump_yaml([{"op": "add", "path": "/spec/template/metadata/labels/team", "value": team}])}
    component = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component"}
    return {
        "shared/values.yaml": f"team: {team}\n",
        "shared/team.libsonnet": f"'{team}'\n",
        "shared/component/kustomization.yaml": dump_yaml(
            component | {"patches": [patch | {"target": {"kind": "Deployment"}}]}
        ),
    }


def app_files(kind, name, tag=1):
    """The files of one app, by their path, and what its source needs besides that path."""
    source = {}
    if kind == "chart":
        source = {"helm": {"valueFiles": ["/shared/values.yaml", "more.yaml"], "ignoreMissingValueFiles": True}}
        files = {
            "Chart.yaml": f"apiVersion: v2\nname: {name}\nversion: 1.0.0\n",
            "values.yaml": f"tag: {tag}\nreplicas: 1\nteam: none\n",
            "templates/deployment.yaml": _DEPLOYMENT,
            "templates/service.yaml": _SERVICE,
        }
    elif kind == "overlay":
        kustomization = {"resources": ["deployment.yaml", "service.yaml"], "components": ["../../shared/component"]}
        files = {
            "kustomization.yaml": dump_yaml(kustomization | {"images": [{"name": "shop", "newTag": str(tag)}]}),
            "deployment.yaml": [workload(name=name)],
            "service.yaml": [thing("Service", name, spec={"selector": {"app": name}, "ports": [{"port": 80}]})],
        }
    elif kind == "jsonnet":
        data = f"{{tag: '{tag}', team: import '../../shared/team.libsonnet'}}"
        files = {"main.jsonnet": f"{{apiVersion: 'v1', kind: 'ConfigMap', metadata: {{name: '{name}'}}, data: {data}}}"}
    else:
        files = {"all.yaml": [workload(name=name, image=f"shop:{tag}")]}
    return {f"apps/{name}/{path}": content for path, content in files.items()}, source


def fleet(count):
    """Half charts and half kustomizations, each with an Application in a file of its own."""
    files = shared_files("red")
    for number in range(count):
        own, source = app_files(("chart", "overlay")[number % 2], name := f"app-{number}")
        files |= own | {f"argocd/{name}.yaml": [application(name, source)]}
    return files


class Generated:
    """A repository whose apps come from files of their own, from an app of apps, and from two sets."""

    def __init__(self, seed, kinds=KINDS):
        self._random, self._kinds = random.Random(seed), kinds
        self._apps, self._made = {}, 0
        self._team, self._clusters = "red", ["eu"]
        self._notes = 0
        for place in ("alone", "child", "folder", "listed", "child"):
            self._add(place)

    def files(self):
        files = shared_files(self._team) | {"README.md": f"{self._notes}\n", ".github/ci.yml": "on: push\n"}
        for name, app in self._apps.items():
            own, source = app_files(app["kind"], name, app["tag"])
            if app["extra"]:
                where = {"chart": "more.yaml", "overlay": "unused.yaml"}.get(app["kind"], "extra.yaml")
                content = f"replicas: {app['extra']}\n" if app["kind"] == "chart" else [config("extra", app["extra"])]
                own[f"apps/{name}/{where}"] = content
            files |= own | self._roots(name, app, source)
        parent = application("parent", {"path": "children"}, destination={"name": "in-cluster", "namespace": "argocd"})
        found = {"git": {"repoURL": URL, "revision": "HEAD", "files": [{"path": "found/*.yaml"}]}}
        return files | {
            "roots/parent.yaml": [parent],
            "children/keep.yaml": [config("keep", 1)],
            "children/found.yaml": [_set("found", found, "{{name}}", spec("{{name}}", {}))],
        }

    def edit(self):
        for _ in range(self._random.randint(1, 3)):
            name = self._random.choice(sorted(self._apps))
            app, choice = self._apps[name], self._random.randrange(10)
            if choice < 2:
                app["tag"] += 1
            elif choice == 2:
                app["extra"] = self._random.choice([each for each in (0, 2, 3) if each != app["extra"]])
            elif choice == 3:
                self._team += "er"
            elif choice == 4:
                self._add(self._random.choice(["alone", "child", "folder", "listed"]))
            elif choice == 5 and len(self._apps) > 2:
                del self._apps[name]
            elif choice == 6:
                app["namespace"] = self._random.choice(sorted(self._apps))
            elif choice == 7:
                self._clusters = self._random.sample(["eu", "us", "asia"], self._random.randint(1, 2))
            elif choice == 8:
                app["kind"] = self._random.choice(self._kinds)
            else:
                self._notes += 1

    def _add(self, place):
        self._made += 1
        name = f"app-{self._made}"
        kind, extra = self._random.choice(self._kinds), self._random.choice([0, 2])
        self._apps[name] = {"kind": kind, "tag": 1, "extra": extra, "place": place, "namespace": name}

    def _roots(self, name, app, source):
        if app["place"] == "folder":
            return {f"found/{name}.yaml": f"name: {name}\n"}
        if app["place"] == "listed":
            listed = {"list": {"elements": [{"cluster": each} for each in self._clusters]}}
            template = spec(name, source, destination={"name": "{{cluster}}", "namespace": app["namespace"]})
            return {f"roots/{name}.yaml": [_set(name, listed, name + "-{{cluster}}", template)]}
        root = application(name, source, destination={"name": "in-cluster", "namespace": app["namespace"]})
        return {f"{'children' if app['place'] == 'child' else 'roots'}/{name}.yaml": [root]}


def _set(name, generator, application_name, template):
    body = {"generators": [generator], "template": {"metadata": {"name": application_name}, "spec": template}}
    return thing("ApplicationSet", name, ARGO, metadata={"namespace": "argocd"}, spec=body)
