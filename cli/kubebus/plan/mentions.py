"""Tells from a text, without parsing or rendering it, which workers it may concern."""

import re

from kubebus_engine import Manifest, kind_of
from kubebus_engine.core.argo_cd import SECRET_TYPE

# Each worker's API group and roots, so that a worker with nothing to do is not even imported.
ROOTS = {
    "applicationset": ("v2.edp.epam.com", "CDPipeline Stage"),
    "routes": ("kubebus.dev", "Tenant"),
    "helm-template": ("config.projectsveltos.io", "ClusterProfile Profile ClusterSummary"),
    "appserver": ("gitlab.com", "GitLab"),
    "application": ("argoproj.io", "Application ApplicationSet AppProject"),
}
_PATTERNS = {
    worker: (group, re.compile(rf"{re.escape(group)}\\?/v\d"), re.compile(rf"\b(?:{kinds.replace(' ', '|')})\b"))
    for worker, (group, kinds) in ROOTS.items()
}
# Argo CD's settings, its clusters, and the values that make a chart give those, or give Applications.
_ARGO_CD_WORDS = ("argocd-cm", SECRET_TYPE, "kustomize.buildOptions", "repoURL")


def workers_in(text: str) -> frozenset[str]:
    """Those whose roots or settings it may hold, or may give when it is rendered."""
    found = [name for name, (group, *both) in _PATTERNS.items() if group in text and all(p.search(text) for p in both)]
    return frozenset(found + ["application"] * any(word in text for word in _ARGO_CD_WORDS))


def worker_of(manifest: Manifest) -> str | None:
    """None for an object that is no root."""
    group, kind = kind_of(manifest).group_kind
    return next((name for name, (own, kinds) in ROOTS.items() if group == own and kind in kinds.split()), None)
