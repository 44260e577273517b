"""Upstream's CRDs, beside ours."""

import functools

from kubebus.crds import crds_of
from kubebus.workers import built_in_workers
from kubebus_engine import GroupKind, read_manifests
from tests.support.upstream_files import upstream_folder


def _by_kind(crds):
    return {GroupKind(crd["spec"]["group"], crd["spec"]["names"]["kind"]): crd for crd in crds}


@functools.cache
def upstream_crds():
    return _by_kind(read_manifests(*sorted(upstream_folder("crds").glob("*.yaml"))))


@functools.cache
def our_crds():
    return _by_kind(crds_of(built_in_workers(), stand_ins=False))


def schema_in(crd):
    (version,) = (each for each in crd["spec"]["versions"] if each["storage"])
    return version["schema"]["openAPIV3Schema"]
