"""The Applications that a set asks for, and what an existing one keeps of its own."""

import copy
from typing import Any, NamedTuple

from kubebus_application.models import PREFIX, RESOURCES_FINALIZER, Application, ApplicationSetSpec, InvalidSpec, naming
from kubebus_application.replica import Replica
from kubebus_application.sets.generators import Generators, kind_of_generator
from kubebus_application.sets.templating import Templates
from kubebus_engine import IgnoreRule, Manifest, dig, finalizers_of, key_of, load_yaml, merge_patch, with_live_values
from kubebus_runtime import Reader, owner_reference

_PRESERVED = (f"{PREFIX}refresh", f"{PREFIX}hydrate", "notified.notifications.argoproj.io")


class Generated(NamedTuple):
    """`poll` is how often a repository has to be looked at, if any is read."""

    applications: list[Manifest]
    poll: float | None


async def generate(application_set: Manifest, replica: Replica, reader: Reader, *, max_age: float = 0) -> Generated:
    """Raises InvalidSpec or SourceError."""
    spec = ApplicationSetSpec.of(application_set, "spec")
    if spec.strategy.get("type") == "RollingSync":
        raise InvalidSpec("the strategy RollingSync is not supported")
    templates, project = Templates(spec), str(dig(spec.template, "spec", "project", default=""))
    generators = Generators(replica, reader, templates, "" if "{{" in project else project, max_age)
    applications = []
    for entry in spec.generators:
        template = merge_patch(spec.template, _given(dig(entry, kind_of_generator(entry), "template", default={})))
        for parameters in await generators.generate(entry):
            rendered = _patched(
                await templates.render(template, parameters), await templates.render(spec.template_patch, parameters)
            )
            applications.append(_application(rendered, key_of(application_set).namespace, spec))
    return Generated(applications, min(generators.polls, default=None))


def updated(wanted: Manifest, live: Manifest | None, application_set: Manifest, spec: ApplicationSetSpec) -> Manifest:
    """The Application to store. Its status and operation, and some of its metadata, are not the set's."""
    owner = owner_reference(application_set, controller=True) | {"blockOwnerDeletion": True}
    others = [each for each in dig(live, "metadata", "ownerReferences", default=()) if not each.get("controller")]
    if live is None:
        return wanted | {"metadata": wanted["metadata"] | {"ownerReferences": [owner]}}
    wanted = _with_ignored_fields(wanted, live, spec)
    metadata: Manifest = {"ownerReferences": [*others, owner]}
    preserved = {
        "labels": spec.preserved_fields.labels,
        "annotations": (*spec.preserved_fields.annotations, *_PRESERVED),
    }
    for section, names in preserved.items():
        kept = {name: text for name, text in dig(live, "metadata", section, default={}).items() if name in names}
        metadata[section] = dig(wanted, "metadata", section, default={}) | kept
    hooks = [name for name in finalizers_of(live) if "-delete-finalizer.argocd.argoproj.io" in name]
    finalizers = list(dict.fromkeys([*finalizers_of(wanted), *hooks]))
    metadata["finalizers"] = finalizers_of(live) if set(finalizers) == set(finalizers_of(live)) else finalizers
    metadata = {name: value for name, value in (live["metadata"] | metadata).items() if value or name not in metadata}
    return live | {"metadata": metadata, "spec": wanted["spec"]}


def _with_ignored_fields(wanted: Manifest, live: Manifest, spec: ApplicationSetSpec) -> Manifest:
    for entry in spec.ignore_application_differences:
        with naming("spec.ignoreApplicationDifferences"):
            rule = IgnoreRule.parse(entry | {"group": "*", "kind": "*"})
        wanted = with_live_values(wanted, live, [rule], add=True)
    return wanted


def _patched(application: Manifest, text: str) -> Manifest:
    with naming("spec.templatePatch"):
        patch = load_yaml(text) or {}
    if not isinstance(patch, dict):
        raise InvalidSpec("spec.templatePatch must give a map")
    finalizers = list(dict.fromkeys([*finalizers_of(application), *finalizers_of(patch)]))
    kept = {"metadata": {"finalizers": finalizers}, "spec": {"project": dig(application, "spec", "project")}}
    return dict(merge_patch(merge_patch(application, _respelled(patch)), kept)) if patch else application


def _application(rendered: Manifest, namespace: str, set_spec: ApplicationSetSpec) -> Manifest:
    by_default = [] if set_spec.sync_policy.preserve_resources_on_deletion else [RESOURCES_FINALIZER]
    metadata = {name: dig(rendered, "metadata", name) for name in ("name", "labels", "annotations")}
    metadata |= {"namespace": namespace, "finalizers": finalizers_of(rendered) or by_default}
    spec = merge_patch(copy.deepcopy(rendered.get("spec")), {"project": dig(rendered, "spec", "project") or "default"})
    # Argo CD does not store an empty value, such as an image's digest before the first deploy.
    for source in (spec.get("source"), *(spec.get("sources") or ())):
        for parameter in dig(source, "helm", "parameters", default=()):
            if dig(parameter, "value") == "":
                del parameter["value"]
    identity = {"apiVersion": Application.KIND.api_version, "kind": Application.KIND.kind}
    return identity | {"metadata": {name: value for name, value in metadata.items() if value}, "spec": spec}


def _given(value: Any) -> Any:
    """A generator's template has to have some fields. Those that it leaves empty override nothing."""
    if not isinstance(value, dict):
        return value
    return {name: _given(each) for name, each in value.items() if each not in ("", None, [])}


def _respelled(value: Any) -> Any:
    """The EDP operator's patch says `RepoURL`, which Argo CD reads without regard to case."""
    if isinstance(value, dict):
        return {"repoURL" if key == "RepoURL" else key: _respelled(item) for key, item in value.items()}
    return [_respelled(item) for item in value] if isinstance(value, list) else value
