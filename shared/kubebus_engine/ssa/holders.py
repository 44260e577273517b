"""Finds the outgoing objects that hold what a new one needs: a node port, a host name, a share of a quota."""

import re
from collections.abc import Iterable
from typing import Any

from kubebus_engine.client.protocol import Cluster
from kubebus_engine.core.errors import ApiError, NotFound
from kubebus_engine.core.objects import SERVICE, Manifest, dig, key_of, kind_of, maps_in, scalars_in
from kubebus_engine.ssa.apply import ApplyOptions, apply_object

_TAKEN = re.compile(r"\b(already|conflict\w*|in use|taken|claimed|duplicate\w*|unique|only one)\b", re.IGNORECASE)
_WORD = re.compile(r"[\w*]+(?:[-.]+\w+)*")


async def find_holders(
    cluster: Cluster,
    target: Manifest,
    live: Manifest | None,
    leaving: Iterable[Manifest],
    options: ApplyOptions = ApplyOptions(),
) -> list[Manifest]:
    """Those of the live objects in `leaving` that have to go before `target` can be applied. Writes nothing.

    If there are any, but the target would be refused even without them, it raises that ApiError.
    """
    key = key_of(target)
    rivals = [each for each in leaving if key_of(each).group_kind == key.group_kind and key_of(each) != key]
    if not rivals:
        return []
    holders = [each for each in rivals if shares_address(each, target)]
    try:
        # The server allocates before it validates, so a taken port would hide any other fault.
        await apply_object(cluster, without_addresses(target, holders), live, options, dry_run=True)
    except NotFound:
        pass  # its namespace is yet to be created
    except ApiError as refusal:
        blamed = [each for each in rivals if _is_blamed(each, target, refusal)]
        if holders and not blamed:
            raise
        holders += [each for each in blamed if each not in holders]
    return holders


def is_over_quota(refusal: ApiError) -> bool:
    return "exceeded quota" in str(refusal)


def is_taken(refusal: ApiError) -> bool:
    """Whether it says that another object has what this one asks for. A value repeated within itself does not count."""
    return bool(_TAKEN.search(str(refusal))) and "Duplicate value" not in str(refusal)


def shares_address(one: Manifest, other: Manifest) -> bool:
    """Whether two Services name the same node port or cluster IP."""
    return bool(addresses_of(one) & addresses_of(other))


def without_addresses(service: Manifest, holders: Iterable[Manifest]) -> Manifest:
    """Without the node ports and cluster IPs that `holders` have. Objects of other kinds pass through."""
    if not (taken := addresses_of(service) & {address for holder in holders for address in addresses_of(holder)}):
        return service

    def freed(parent: Manifest, *names: str) -> Manifest:
        return {name: value for name, value in parent.items() if name not in names or taken.isdisjoint(_texts(value))}

    spec = freed(service["spec"], "clusterIP", "clusterIPs", "healthCheckNodePort")
    return service | {"spec": spec | {"ports": [freed(port, "nodePort") for port in maps_in(spec.get("ports"))]}}


def addresses_of(manifest: Manifest) -> set[str]:
    if kind_of(manifest).group_kind != SERVICE:
        return set()
    values = [dig(manifest, "spec", name) for name in ("clusterIP", "clusterIPs", "healthCheckNodePort")]
    values += [port.get("nodePort") for port in maps_in(dig(manifest, "spec", "ports"))]
    return _texts(values) - {"None"}


def _is_blamed(rival: Manifest, target: Manifest, refusal: ApiError) -> bool:
    """Admission gives its reasons only as text: the rival's name, or the value that both objects claim."""
    if is_over_quota(refusal):
        return key_of(rival).namespace == key_of(target).namespace
    if "is already allocated" in str(refusal) or not is_taken(refusal):
        return False
    shared = _texts(rival.get("spec")) & _texts(target.get("spec"))
    claims = {key_of(rival).name, *shared} - {key_of(target).name}
    return not claims.isdisjoint(_WORD.findall(str(refusal)))


def _texts(value: Any) -> set[str]:
    return {str(each) for each in scalars_in(value) if each and each is not True}
