"""Writes what has another source: the CRDs, their policies, the namespace, the PrometheusRule and the image's tag."""

import re
import tomllib
from pathlib import Path

from kubebus.crds import crds_of, delivery_policies
from kubebus.installation import own_namespace
from kubebus.workers import built_in_workers
from kubebus_engine import Manifest, dump_yaml, load_yaml

_HERE = Path(__file__).parent
VERSION = tomllib.loads((_HERE.parent / "pyproject.toml").read_text())["project"]["version"]
_NAME_THE_IMAGE = (_HERE / "components" / "service" / "pod.yaml", _HERE.parent / "docker-compose.yml")


def generated() -> dict[Path, str]:
    documents: dict[str, list[Manifest]] = {
        f"crds/{worker.name}.yaml": crds_of([worker], stand_ins=False) for worker in built_in_workers()
    }
    documents["crds/policies.yaml"] = delivery_policies()
    documents["crds/kustomization.yaml"] = [_kustomization([Path(name).name for name in documents])]
    documents["namespace/namespace.yaml"] = [own_namespace("kubebus-system")]
    documents["namespace/kustomization.yaml"] = [_kustomization(["namespace.yaml"])]
    documents["components/monitoring/rules.yaml"] = [
        {
            "apiVersion": "monitoring.coreos.com/v1",
            "kind": "PrometheusRule",
            "metadata": {"name": "kubebus", "namespace": "kubebus-system"},
            "spec": load_yaml((_HERE.parent / "dashboards" / "alerts.yaml").read_text()),
        }
    ]
    tagged = {path: re.sub(r"(?<=image: kubebus:)\S+", VERSION, path.read_text()) for path in _NAME_THE_IMAGE}
    return tagged | {
        _HERE / name: "# Written by `make generate`.\n" + "---\n".join(map(dump_yaml, objects))
        for name, objects in documents.items()
    }


def _kustomization(resources: list[str]) -> Manifest:
    return {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": resources}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
