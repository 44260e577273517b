"""The rights in each built-in worker's shipped roles, for `kubebus rbac`. No one input makes a worker use them all."""

import itertools
from collections import defaultdict
from pathlib import Path

from kubebus.workers import BUILT_IN
from kubebus_engine import Manifest, read_manifests

FILE = Path(__file__).parents[1] / "cli" / "kubebus" / "rights.yaml"
_EVERY_VERB = ["create", "delete", "get", "list", "patch", "update"]
_WATCH = ["get", "list", "watch"]
# The application worker ships with every right, so this is what it needs besides the kinds that it deploys.
_APPLICATION_READS = ("/configmaps", "/namespaces", "/secrets", "apps/deployments", "apps/statefulsets")
_APPLICATION_OWNS = (
    *(f"argoproj.io/{each}" for each in ("applications", "applicationsets", "appprojects")),
    "apps/controllerrevisions",
)
_PROMOTIONS = "kubebus.dev/promotions"
_NOTIFICATIONS_READ = (_PROMOTIONS, "v2.edp.epam.com/cdpipelines", "v2.edp.epam.com/stages")
_APPLICATION = {
    "everywhere": dict.fromkeys(_APPLICATION_READS, ("get", "list"))
    | dict.fromkeys(_APPLICATION_OWNS, _EVERY_VERB)
    | dict.fromkeys(_NOTIFICATIONS_READ, ("get",))
    | {"argoproj.io/applicationsets/status": ["patch"], "/configmaps": _WATCH, _PROMOTIONS: ["get", "patch"]},
    "watcher": dict.fromkeys((*_APPLICATION_READS, *_APPLICATION_OWNS, *_NOTIFICATIONS_READ), _WATCH),
}


def rights_text() -> str:
    workers = {name: _shipped(name) for name in BUILT_IN} | {"application": _APPLICATION}
    lines = ["# Written by `make generate`, from k8s/rights.py."]
    for worker, scopes in workers.items():
        lines.append(f"{worker}:")
        for scope, rights in sorted(scopes.items()):
            lines += [
                f"  {scope}:",
                *(f"    {name}: [{', '.join(sorted(set(verbs)))}]" for name, verbs in sorted(rights.items())),
            ]
    return "\n".join(lines) + "\n"


def _shipped(worker: str) -> Manifest:
    scopes: Manifest = defaultdict(lambda: defaultdict(list))
    for role in read_manifests(Path(__file__).parent / "components" / worker / "rbac.yaml"):
        is_watchers = role["metadata"]["name"].startswith("kubebus-watch")
        scope = "watcher" if is_watchers else "home" if role["kind"] == "Role" else "everywhere"
        for rule in role.get("rules") or ():
            for group, resource in itertools.product(rule["apiGroups"], rule["resources"]):
                scopes[scope][" ".join([f"{group}/{resource}", *rule.get("resourceNames", ())])] += rule["verbs"]
    return scopes


if __name__ == "__main__":
    FILE.write_text(rights_text(), encoding="utf-8")
