"""The upstream projects' own CRDs, in place of ours."""

import contextlib

from kubebus.crds import install_crds
from kubebus_engine import ApiError, Kind, dig, read_manifests
from kubebus_runtime.api.crds import CRD, OURS
from tests.support.upstream_files import upstream_folder
from tests.support.waiting import eventually


@contextlib.contextmanager
def upstream_crds_installed(cluster, *patterns):
    """Swaps them for ours in the running API server, and swaps back afterwards."""
    files = [file for pattern in patterns for file in sorted(upstream_folder("crds").glob(f"{pattern}.yaml"))]
    assert files, patterns
    theirs = read_manifests(*files)
    installed = [cluster.get(CRD, crd["metadata"]["name"]) for crd in theirs]
    ours = [
        crd | {"metadata": {name: crd["metadata"].get(name) for name in ("name", "labels")}, "status": None}
        for crd in installed
        if dig(crd, "metadata", "labels", OURS)  # one of theirs may be left from an earlier module
    ]
    _swap(cluster, theirs, strict=True)
    try:
        yield
    finally:
        _swap(cluster, ours, strict=False)


def _swap(cluster, crds, *, strict):
    cluster.run(install_crds(cluster.client, [], crds))
    for crd in crds:
        eventually(lambda crd=crd: _refuses_unknown_status(cluster, crd) == strict)


def _refuses_unknown_status(cluster, crd):
    """Ours keep unknown fields in status and theirs do not, which shows when the server has taken up a schema."""
    spec = crd["spec"]
    version = next(each["name"] for each in spec["versions"] if each["storage"])
    kind = Kind(f"{spec['group']}/{version}", spec["names"]["kind"])
    metadata = {"name": "probe"} | ({"namespace": "default"} if spec["scope"] == "Namespaced" else {})
    probe = {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "status": {"unheardOf": 1}}
    try:
        cluster.run(cluster.client.create(probe, dry_run=True))
    except ApiError as error:
        return "unheardOf" in str(error)
    return False
