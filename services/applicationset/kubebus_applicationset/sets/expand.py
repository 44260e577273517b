"""The Applications that Argo CD would generate from a set, for `kubebus render --expand`."""

from typing import Any

from kubebus_applicationset.models import APPLICATION_SET
from kubebus_engine import InputError, dig, kind_of, load_yaml, merge_patch
from kubebus_runtime import Manifest, Stalled
from kubebus_templates import TemplateError, render


def expand(application_set: Manifest) -> list[Manifest]:
    """Raises Stalled for anything that would halt the set, or that only a live Argo CD could answer."""
    if kind_of(application_set) != APPLICATION_SET:
        return []
    applications: dict[str, Manifest] = {}
    for generator in application_set["spec"]["generators"]:
        if set(generator) != {"list"} or "elementsYaml" in generator["list"]:
            raise Stalled("CannotExpand", f"only plain list generators can be expanded, not {', '.join(generator)}")
        for element in generator["list"].get("elements") or ():
            try:
                application = _application(application_set, element)
            except (TemplateError, InputError) as error:
                raise Stalled("CannotExpand", f"Argo CD would halt the set: {error}") from None
            applications.setdefault(application["metadata"]["name"], application)
    return list(applications.values())


def _application(application_set: Manifest, element: Manifest) -> Manifest:
    spec = application_set["spec"]
    application = _rendered(spec["template"], element)
    if patch := load_yaml(render(spec.get("templatePatch") or "", element), "templatePatch"):
        project = dig(application, "spec", "project")
        application = merge_patch(merge_patch(application, _respelled(patch)), {"spec": {"project": project}})
    metadata = application["metadata"] | {"namespace": application_set["metadata"]["namespace"]}
    spec = _without_empty_parameter_values(application["spec"])
    return {
        "apiVersion": APPLICATION_SET.api_version,
        "kind": "Application",
        "metadata": metadata,
        "spec": spec,
    }


def _rendered(value: Any, element: Manifest) -> Any:
    if isinstance(value, dict):
        return {render(key, element): _rendered(item, element) for key, item in value.items()}
    if isinstance(value, list):
        return [_rendered(item, element) for item in value]
    return render(value, element) if isinstance(value, str) else value


def _respelled(value: Any) -> Any:
    """Upstream's patch says `RepoURL`, which Argo CD reads without regard to case."""
    if isinstance(value, dict):
        return {"repoURL" if key == "RepoURL" else key: _respelled(item) for key, item in value.items()}
    return [_respelled(item) for item in value] if isinstance(value, list) else value


def _without_empty_parameter_values(spec: Manifest) -> Manifest:
    """Argo CD does not store an empty value, such as the digest before the first deploy."""
    for source in (spec.get("source"), *spec.get("sources", ())):
        for parameter in dig(source, "helm", "parameters", default=()):
            if parameter.get("value") == "":
                del parameter["value"]
    return spec
