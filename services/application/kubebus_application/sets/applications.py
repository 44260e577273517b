"""The Applications that a set asks for, and what an existing one keeps of its own."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from kubebus_application.coverage import APPLICATION_SET
from kubebus_application.models import PREFIX, Application, ApplicationSetSpec, InvalidSpec, naming, require_none
from kubebus_application.sets.findings import Findings
from kubebus_application.sets.generators import Generators, kind_of_generator
from kubebus_application.sets.stored_form import normalized, stored_form
from kubebus_application.sets.surroundings import Surroundings
from kubebus_application.sets.templating import Templates
from kubebus_engine import IgnoreRule, Manifest, dig, finalizers_of, key_of, load_yaml, merge_patch
from kubebus_engine.core.annotations import PAUSED
from kubebus_engine.core.argo_cd import RESOURCES_FINALIZER
from kubebus_engine.ssa.ignore import with_live_values
from kubebus_runtime import owner_reference

_PRESERVED = (PAUSED, f"{PREFIX}refresh", f"{PREFIX}hydrate", "notified.notifications.argoproj.io")


class Generated(NamedTuple):
    applications: list[Manifest]
    findings: Findings


async def generate(application_set: Manifest, surroundings: Surroundings, *, max_age: float = 0) -> Generated:
    """Raises InvalidSpec or SourceError."""
    require_none(APPLICATION_SET.refusals(application_set))
    spec = ApplicationSetSpec.of(application_set, "spec")
    templates, project = Templates(spec), str(dig(spec.template, "spec", "project", default=""))
    reads_version = f"{PREFIX}kubernetes-version" in json.dumps(application_set["spec"])
    generators = Generators(surroundings, templates, "" if "{{" in project else project, max_age, reads_version)
    by_default = [] if spec.sync_policy.preserve_resources_on_deletion else [RESOURCES_FINALIZER]
    applications = []
    for entry in spec.generators:
        template = _overridden(spec.template, dig(entry, kind_of_generator(entry), "template", default={}))
        for parameters in await generators.generate(entry, {}):
            application = stored_form(await templates.render(template, parameters) if parameters else template)
            if parameters and not finalizers_of(application):
                application = merge_patch(application, {"metadata": {"finalizers": by_default}})
            application = _patched(application, await templates.render(spec.template_patch, parameters))
            applications.append(_application(application, key_of(application_set).namespace))
    return Generated(applications, generators.findings)


def updated(
    wanted: Manifest, live: Manifest | None, application_set: Manifest, everywhere: Mapping[str, list[str]]
) -> Manifest:
    """The Application to store. Its status and operation, and some of its metadata, are not the set's.

    `everywhere` has the labels and annotations that every set preserves.
    """
    owner = owner_reference(application_set, controller=True) | {"blockOwnerDeletion": True}
    others = [each for each in dig(live, "metadata", "ownerReferences", default=()) if not each.get("controller")]
    if live is None:
        return wanted | {"metadata": wanted["metadata"] | {"ownerReferences": [owner]}}
    wanted = _with_ignored_fields(wanted, live, application_set)
    metadata: Manifest = {"ownerReferences": [*others, owner]}
    for section, always in (("labels", ()), ("annotations", _PRESERVED)):
        names = (*dig(application_set, "spec", "preservedFields", section, default=()), *everywhere[section], *always)
        kept = {name: text for name, text in dig(live, "metadata", section, default={}).items() if name in names}
        metadata[section] = dig(wanted, "metadata", section, default={}) | kept
    hooks = [name for name in finalizers_of(live) if "-delete-finalizer.argocd.argoproj.io" in name]
    finalizers = list(dict.fromkeys([*finalizers_of(wanted), *hooks]))
    metadata["finalizers"] = finalizers_of(live) if set(finalizers) == set(finalizers_of(live)) else finalizers
    metadata = {name: value for name, value in (live["metadata"] | metadata).items() if value or name not in metadata}
    is_same = normalized(stored_form(live).get("spec", {})) == wanted["spec"]
    return live | {"metadata": metadata, "spec": live["spec"] if is_same else wanted["spec"]}


def _with_ignored_fields(wanted: Manifest, live: Manifest, application_set: Manifest) -> Manifest:
    for entry in dig(application_set, "spec", "ignoreApplicationDifferences", default=()):
        with naming("spec.ignoreApplicationDifferences"):
            rule = IgnoreRule.parse(entry | {"group": "*", "kind": "*"})
        wanted = with_live_values(wanted, live, [rule], add=True)
    return wanted


def _patched(application: Manifest, text: str) -> Manifest:
    with naming("spec.templatePatch"):
        patch = load_yaml(text) or {}
    if not isinstance(patch, dict):
        raise InvalidSpec("spec.templatePatch must give a map")
    if not patch:
        return application
    patched = stored_form(merge_patch(application, patch))
    if "operation" in patched:
        raise InvalidSpec("spec.templatePatch: operation is not supported; use syncPolicy.automated")
    # The lists of finalizers are joined, unless the patch takes the list away.
    is_removed = dig(patch, "metadata") is not None and patch["metadata"].get("finalizers", ()) is None
    finalizers = [] if is_removed else list(dict.fromkeys([*finalizers_of(patched), *finalizers_of(application)]))
    kept = {"metadata": {"finalizers": finalizers}, "spec": {"project": dig(application, "spec", "project")}}
    return dict(merge_patch(patched, kept))


def _application(rendered: Manifest, namespace: str) -> Manifest:
    if not all(isinstance(rendered.get(name, {}), dict) for name in ("metadata", "spec")):
        raise InvalidSpec("spec.template: metadata and spec must be maps")
    metadata = {name: value for name, value in rendered.get("metadata", {}).items() if value}
    identity = {"apiVersion": Application.KIND.api_version, "kind": Application.KIND.kind}
    return identity | {"metadata": metadata | {"namespace": namespace}, "spec": normalized(rendered.get("spec", {}))}


def _overridden(base: Any, given: Any) -> Any:
    """The set's template under a generator's. That has to have some fields, so its zero values override nothing."""
    if not (isinstance(base, dict) and isinstance(given, dict)):
        return given or (given if base is None else base)
    merged = {name: _overridden(base.get(name), each) for name, each in given.items()}
    return base | merged | ({"valuesObject": given["valuesObject"]} if given.get("valuesObject") else {})
