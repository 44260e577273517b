"""The one way to delete: a sync's pruning, an app's deletion and the workers all come through here."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple

from kubebus_engine.client.protocol import Cluster, Propagation
from kubebus_engine.core.annotations import HELM_RESOURCE_POLICY, annotation, is_terminating, object_option
from kubebus_engine.core.objects import CRD, Key, Manifest, key_of


class Fate(StrEnum):
    DELETED = "Deleted"
    TERMINATING = "Terminating"  # it was on its way out already
    KEPT = "Kept"
    UNCONFIRMED = "Unconfirmed"  # kept until someone approves


class Removal(NamedTuple):
    """`live` is what is left: the object while it is kept or finalizers hold it, and None once it is gone."""

    key: Key
    fate: Fate
    reason: str
    live: Manifest | None


@dataclass(frozen=True)
class DeletionRules:
    """`option` names the sync option that protects an object, and `default` is its value for the whole app.

    `refusal` gives any other reason to keep an object, such as its project's.
    """

    option: Literal["Prune", "Delete"] = "Prune"
    default: str = "true"
    confirmed: bool = False
    refusal: Callable[[Key], str | None] = lambda _: None

    def objection(self, live: Manifest) -> Removal | None:
        key, setting = key_of(live), object_option(live, self.option) or self.default
        if reason := self.refusal(key):
            return Removal(key, Fate.KEPT, reason, live)
        if key.group_kind == CRD:
            return Removal(key, Fate.KEPT, "a CustomResourceDefinition would take all its objects with it", live)
        if setting == "false":
            return Removal(key, Fate.KEPT, f"the sync option {self.option}=false protects it", live)
        if self.option == "Delete" and annotation(live, HELM_RESOURCE_POLICY) == "keep":
            return Removal(key, Fate.KEPT, f"{HELM_RESOURCE_POLICY} is keep", live)
        if setting == "confirm" and not (self.confirmed or is_terminating(live)):
            return Removal(key, Fate.UNCONFIRMED, f"the sync option {self.option}=confirm asks for approval", live)
        return None


async def delete_permitted(
    cluster: Cluster,
    live: Manifest,
    rules: DeletionRules | None = DeletionRules(),
    *,
    if_unchanged: bool = False,
    propagation: Propagation = "Background",
) -> Removal:
    """Deletes an object that was just read, unless the rules keep it. With no rules, nothing does.

    Raises Conflict if another object has taken its name or, with `if_unchanged`, if it has changed at all.
    """
    if rules and (objection := rules.objection(live)):
        return objection
    if is_terminating(live):
        return Removal(key_of(live), Fate.TERMINATING, "it is being deleted already", live)
    left = await cluster.delete(live, if_unchanged=if_unchanged, propagation=propagation)
    return Removal(key_of(live), Fate.DELETED, "", left)
