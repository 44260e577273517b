"""Names what a profile uses that the worker does not support. Such a profile is refused whole."""

from collections.abc import Iterator, Mapping
from typing import Any

from kubebus_helm_template.fields.charts import Options
from kubebus_helm_template.fields.checks import HealthCheck
from kubebus_helm_template.fields.common import Part
from kubebus_helm_template.models import FIELD_OF_FEATURE, ProfileSpec

# These make Sveltos deploy with a tenant's rights, so ignoring them would deploy with more.
_TENANT_LABELS = ("projectsveltos.io/serviceaccount-name", "projectsveltos.io/serviceaccount-namespace")


def unsupported(value: Any, path: str = "spec") -> Iterator[str]:
    """The path of everything in use that the worker does not support."""
    if isinstance(value, tuple):
        for index, item in enumerate(value):
            yield from unsupported(item, f"{path}[{index}]")
    elif isinstance(value, Part):
        unknown = {name: given for name, given in (value.model_extra or {}).items() if given}
        if isinstance(value, Options) and value.install_options.create_namespace:
            # Sveltos's own examples misplace it here, and it asks for what happens anyway.
            unknown.pop("createNamespace", None)
        yield from (f"{path}.{name}" for name in unknown)
        match value:
            case ProfileSpec(reloader=True):
                yield f"{path}.reloader"
            case Options(post_render_strategy=strategy) if strategy != "combined":
                yield f"{path}.postRenderStrategy: {strategy}"
            case HealthCheck(feature_id=feature) if feature not in FIELD_OF_FEATURE:
                yield f"{path}.featureID: {feature}"
        for name, field in type(value).model_fields.items():
            yield from unsupported(getattr(value, name), f"{path}.{field.alias}")


def refusal(spec: ProfileSpec, labels: Mapping[str, str]) -> str | None:
    names = [*unsupported(spec), *(f"the label {each}" for each in _TENANT_LABELS if each in labels)]
    return f"not supported, so nothing is deployed: {', '.join(names)}" if names else None
