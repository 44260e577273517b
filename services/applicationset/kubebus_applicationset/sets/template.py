"""The set's Application template, in the basic shape and in the extended one."""

from typing import Any

from kubebus_engine import dig, merge_patch
from kubebus_engine.core.argo_cd import RESOURCES_FINALIZER
from kubebus_runtime import Manifest

PIPELINE_LABEL, STAGE_LABEL = "app.edp.epam.com/pipeline", "app.edp.epam.com/stage"
APPLICATION_LABEL = "app.edp.epam.com/app-name"
_OWN_URL = "{{ .repoURL }}"
_BUILD_TAG = "build/{{ .imageTag }}{{ else }}{{ .imageTag }}{{ end }}"
_BASIC_REVISION = '{{ if eq .versionType "edp" }}' + _BUILD_TAG
_EXTENDED_REVISION = '{{ if or (eq .versionType "edp") (eq .versionType "semver") }}' + _BUILD_TAG
_PARAMETERS = {"image.tag": "{{ .imageTag }}", "image.repository": "{{ .imageRepository }}"}
_EXTENDED_PARAMETERS = _PARAMETERS | {"image.digest": "{{ .imageDigest }}"}

# Everything is inside the `if`: a patch that renders to a bare `spec:` wipes the Application's spec.
_VALUES_PATCH = """\
{{- if .customValues }}
spec:
  sources:
    - ref: values
      repoURL: '%(values_url)s'
      targetRevision: main
    - repoURL: '{{ .repoURL }}'
      path: deploy-templates
      targetRevision: '%(revision)s'
      helm:
        releaseName: '{{ .codebase }}'
        valueFiles:
          - '$values/%(pipeline)s/{{ .stage }}/{{ .codebase }}-values.yaml'
        parameters:
%(parameters)s
{{- end }}"""


def has_extended_template(spec: Manifest) -> bool:
    return bool(dig(spec, "template", "spec", "source", "repoURL") == _OWN_URL)


def is_template_of(template: object, pipeline: str) -> bool:
    """Whether it was written for this pipeline, by this worker or by the upstream operator."""
    name, label = dig(template, "metadata", "name"), dig(template, "metadata", "labels", PIPELINE_LABEL)
    return bool(name == _application_name(pipeline) and label == pipeline)


def template(existing: object, pipeline: str, project: str, git_server_url: str | None) -> Manifest:
    """`existing` with our fields set. Without one GitServer's URL for all, it has the extended shape."""
    basic = git_server_url is not None
    finalizers = _items(dig(existing, "metadata", "finalizers"))
    parameters = _items(dig(existing, "spec", "source", "helm", "parameters"))
    ours = {
        "metadata": {
            "name": _application_name(pipeline),
            "finalizers": finalizers if RESOURCES_FINALIZER in finalizers else [*finalizers, RESOURCES_FINALIZER],
            "labels": {
                APPLICATION_LABEL: "{{ .codebase }}",
                PIPELINE_LABEL: pipeline,
                STAGE_LABEL: "{{ .stage }}",
            },
        },
        "spec": {
            "project": project,
            "destination": {"name": "{{ .cluster }}", "namespace": "{{ .namespace }}"},
            "source": {
                "repoURL": f"{git_server_url}/{{{{ .gitUrlPath }}}}" if basic else _OWN_URL,
                "path": "deploy-templates",
                "targetRevision": _BASIC_REVISION if basic else _EXTENDED_REVISION,
                "helm": {
                    "releaseName": "{{ .codebase }}",
                    "parameters": _with_parameters(parameters, _PARAMETERS if basic else _EXTENDED_PARAMETERS),
                },
            },
        },
    }
    merged: Manifest = merge_patch(existing, ours)
    return merged


def values_patch(pipeline: str, values_url: str) -> str:
    """The `templatePatch` that adds the values repository for an element with `customValues`."""
    parameters = "\n".join(
        f"          - name: {name}\n            value: '{value}'" for name, value in _EXTENDED_PARAMETERS.items()
    )
    literals = {"values_url": values_url, "pipeline": pipeline, "revision": _EXTENDED_REVISION}
    return _VALUES_PATCH % (literals | {"parameters": parameters})


def _application_name(pipeline: str) -> str:
    return f"{pipeline}-{{{{ .stage }}}}-{{{{ .codebase }}}}"


def _with_parameters(existing: list[Any], ours: dict[str, str]) -> list[Any]:
    names = [dig(parameter, "name") for parameter in existing]
    kept = [
        parameter | {"value": ours[name]} if name in list(ours) else parameter
        for parameter, name in zip(existing, names, strict=True)
    ]
    return kept + [{"name": name, "value": value} for name, value in ours.items() if name not in names]


def _items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
