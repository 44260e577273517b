"""What can be checked in a profile without a cluster: the syntax of its templates, and the fields that hold none."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from kubebus_engine import InputError, load_yaml
from kubebus_helm_template.fields.charts import HelmChart, Options
from kubebus_helm_template.inputs import fields
from kubebus_helm_template.inputs.exclusions import check_exclusion
from kubebus_helm_template.models import ProfileSpec
from kubebus_templates import Functions, TemplateError, render_isolated

_TEMPLATED = {"helm_charts", "patches", "patches_from", "template_resource_refs", "policy_refs", "kustomization_refs"}
_PARSED = "kubebus parsed the template"

_Check = tuple[str, Callable[[Any], object], Any]  # a field's path, its check and its value


async def mistakes_in(spec: ProfileSpec) -> list[str]:
    mistakes = []
    for path, check, value in _checks(spec):
        try:
            if not any("{{" in text for _, text in _texts(value, path)):
                check(value)
        except InputError as error:
            mistakes.append(f"{path}: {error}")
    for path, text in _texts(spec.model_dump(by_alias=True, include=_TEMPLATED), "spec"):
        if failure := await _syntax_error(text):
            mistakes.append(f"{path}, line {failure.line or 1}: {failure.problem}")
    return mistakes


def _checks(spec: ProfileSpec) -> Iterator[_Check]:
    for index, chart in enumerate(spec.helm_charts):
        yield from ((f"spec.helmCharts[{index}].{field}", check, value) for field, check, value in _chart_checks(chart))
    for index, patch in enumerate(spec.patches):
        yield f"spec.patches[{index}].patch", partial(_patch, has_target=patch.target is not None), patch.patch
    for index, exclusion in enumerate(spec.drift_exclusions):
        yield f"spec.driftExclusions[{index}]", check_exclusion, exclusion


def _chart_checks(chart: HelmChart) -> Iterator[_Check]:
    yield "releaseNamespace", fields.namespace, chart.release_namespace.strip()
    yield "releaseName", fields.release_name, chart.release_name.strip()
    yield "options.timeout", fields.seconds, chart.options.timeout.strip() or Options().timeout
    yield "options.labels", fields.release_labels, chart.options.labels
    if chart.helm_chart_action == "Install":
        url, alias = chart.repository_url.strip(), chart.repository_name.strip()
        yield "repositoryURL", fields.repository_url, url
        yield "values", _yaml_map, chart.values
        if url.lower().startswith(tuple(f"{each.lower()}:" for each in fields.FLUX_KINDS)):
            return  # the folder is the chart, so its name and version select nothing
        if "{{" not in url + alias:
            check_name = partial(fields.chart_name, alias=alias, oci=url.startswith("oci:"))
            yield "chartName", check_name, chart.chart_name.strip()
        yield "chartVersion", fields.version, chart.chart_version.strip()


def _yaml_map(text: str) -> None:
    if not isinstance(load_yaml(text), dict | None):
        raise InputError("must be a YAML map")


def _patch(text: str, *, has_target: bool) -> None:
    fields.patch_body(load_yaml(text), has_target=has_target)


def _texts(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict):
        for name, item in value.items():
            yield path, name
            yield from _texts(item, f"{path}.{name}")
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _texts(item, f"{path}[{index}]")


async def _syntax_error(text: str) -> TemplateError | None:
    """A template is parsed whole before it runs, so one that fails in its first action has only been parsed."""
    try:
        if "{{" in text:
            await render_isolated(f'{{{{ fail "{_PARSED}" }}}}{text}', {}, functions=Functions.SPRIG, resources={})
    except TemplateError as error:
        return None if _PARSED in error.problem else error
    return None
