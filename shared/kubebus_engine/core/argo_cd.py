"""Argo CD's kinds, and the parts of their specs that several programs read. A spec may be malformed."""

from collections.abc import Iterator

from kubebus_engine.core.objects import Kind, Manifest, dig, maps_in

APPLICATION = Kind("argoproj.io/v1alpha1", "Application")
APPLICATION_SET = Kind(APPLICATION.api_version, "ApplicationSet")
APP_PROJECT = Kind(APPLICATION.api_version, "AppProject")
RESOURCES_FINALIZER = "resources-finalizer.argocd.argoproj.io"
SECRET_TYPE = "argocd.argoproj.io/secret-type"  # the label of a Secret that registers a repository or a cluster


def sources_of(spec: object) -> list[Manifest]:
    """Also of a comparison, or of a sync's result. Argo CD ignores `source` beside `sources`."""
    return maps_in(dig(spec, "sources")) or maps_in([dig(spec, "source")])


def project_of(spec: object) -> str:
    return str(dig(spec, "project") or "default")


def is_automated(spec: object) -> bool:
    automated = dig(spec, "syncPolicy", "automated")
    return automated is not None and dig(automated, "enabled") is not False


def git_generators(spec: object) -> Iterator[Manifest]:
    """Of a set, with those inside a matrix or a merge."""
    for generator in maps_in(dig(spec, "generators")):
        yield from maps_in([generator.get("git")])
        for name in ("matrix", "merge"):
            yield from git_generators(generator.get(name))
