"""Lets a Tenant keep its claims through a restore, whichever Tenant comes back first.

A restore often drops status, but keeps annotations. So a Tenant's annotations say what it holds, and which Tenant
holds what it was refused. Each has the UID that it was written for, so another UID shows a restore.
"""

from collections.abc import Collection
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from kubebus_engine import Manifest, annotation, dig
from kubebus_routes.models import Tenant
from kubebus_runtime import Reader, Waiting

HOLDING = "kubebus.dev/claims"
REFUSAL = "kubebus.dev/refused-claim"
START_AFRESH = "kubebus.dev/start-afresh"


class _Record(BaseModel):
    tenant: str = ""  # so that a copy under another name inherits nothing
    uid: str = ""


class _Holding(_Record):
    claims: list[str]


class Refusal(_Record):
    claim: str
    holder: str


R = TypeVar("R", bound=_Record)


def held_before(tenant: Manifest | None) -> set[str]:
    """What a restored Tenant held when the backup was made. Empty once a pass has confirmed that."""
    holding = _from_backup(_Holding, HOLDING, tenant)
    return set(holding.claims) if holding else set()


async def wait_for_holder(tenant: Manifest, new_claims: Collection[str], reader: Reader) -> None:
    """Halts a restored Tenant that would take what it was refused, only because the holder is not back yet."""
    refusal = _from_backup(Refusal, REFUSAL, tenant)
    if refusal is None or refusal.claim not in new_claims or annotation(tenant, START_AFRESH) == "true":
        return
    if await reader.get(Tenant.KIND, refusal.holder) is None:
        raise Waiting(
            "HolderNotRestored",
            f"before the restore, the {refusal.claim.replace('/', ' ')} belonged to Tenant {refusal.holder}; "
            f"restore that Tenant, or annotate this one {START_AFRESH}=true if it is not coming back",
        )


def holding_annotations(tenant: Manifest, claims: list[str]) -> Manifest:
    return {HOLDING: _text(_Holding(claims=claims), tenant), REFUSAL: None, START_AFRESH: None}


def refusal_annotations(tenant: Manifest, refusal: Refusal) -> Manifest:
    return {REFUSAL: _text(refusal, tenant), START_AFRESH: None}


def _text(record: _Record, tenant: Manifest) -> str:
    return record.model_copy(update=_identity(tenant)).model_dump_json()


def _from_backup(model: type[R], name: str, tenant: Manifest | None) -> R | None:
    try:
        record = model.model_validate_json(annotation(tenant, name))
    except ValidationError:
        return None  # absent, or edited by hand; the next pass writes it again
    identity = _identity(tenant)
    return record if record.tenant == identity["tenant"] and record.uid != identity["uid"] else None


def _identity(tenant: Manifest | None) -> dict[str, str]:
    return {"tenant": dig(tenant, "metadata", "name"), "uid": dig(tenant, "metadata", "uid", default="")}
