"""How a profile chooses its clusters."""

from kubebus_engine import InputError, Selector
from kubebus_helm_template.fields.common import Part, Reference
from kubebus_runtime import Model


class Expression(Model):
    key: str
    """The label's name."""
    operator: str
    """In, NotIn, Exists or DoesNotExist."""
    values: tuple[str, ...] = ()
    """For In and NotIn."""


class LabelSelector(Part):
    match_labels: dict[str, str] = {}
    """Labels that must have these values."""
    match_expressions: tuple[Expression, ...] = ()
    """Further conditions, which must all hold."""

    def selector(self) -> Selector | None:
        """None when it is empty, which here matches nothing."""
        selector = Selector.from_spec(self.model_dump(by_alias=True))
        return selector if selector.requirements else None


def usable(selector: LabelSelector) -> LabelSelector:
    # A misspelt field would change which clusters match.
    if selector.model_extra:
        raise ValueError(f"has no field {min(selector.model_extra)}; use matchLabels or matchExpressions")
    try:
        selector.selector()
    except InputError as error:
        raise ValueError(f"is not valid: {error}") from None
    return selector


def names_a_cluster(reference: Reference) -> Reference:
    if reference.kind not in ("Cluster", "SveltosCluster") or not reference.name:
        raise ValueError("must have a name, and the kind Cluster or SveltosCluster")
    return reference
