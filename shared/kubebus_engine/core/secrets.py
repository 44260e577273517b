"""Keeps Secret values out of what is shown, logged or stored."""

import base64
import contextlib
import json
import re
from collections.abc import Iterable
from typing import Any

from kubebus_engine.core.annotations import LAST_APPLIED
from kubebus_engine.core.argo_cd import SECRET_TYPE
from kubebus_engine.core.fields import ABSENT, lookup, replaced
from kubebus_engine.core.objects import Manifest, dig, kind_of, scalars_in
from kubebus_engine.core.redaction import MASK as MASK

_PUBLIC_FIELDS = ("apiVersion", "kind", "metadata", "type", "immutable")
# Argo CD registers clusters and repositories in Secrets, and Applications show these keys of them.
_ADDRESS_KEYS = ("name", "server", "url", "type", "project")


def is_secret(manifest: Manifest) -> bool:
    return kind_of(manifest).group_kind == ("", "Secret")


def with_data_only(manifest: Manifest) -> Manifest:
    """A Secret as the server stores it, with `stringData` folded into `data`. Other objects pass through."""
    plain, data = manifest.get("stringData"), manifest.get("data") or {}
    if not (is_secret(manifest) and isinstance(plain, dict) and isinstance(data, dict)):
        return manifest
    if not all(isinstance(value, str | None) for value in plain.values()):
        return manifest  # the server names the fault
    encoded = {key: base64.b64encode((value or "").encode()).decode() for key, value in plain.items()}
    return {field: value for field, value in manifest.items() if field != "stringData"} | {"data": data | encoded}


def secret_values(manifest: Manifest) -> set[str]:
    """Each value of a Secret, both encoded and plain. Empty for any other object."""
    values: set[str] = set()
    for field in ("data", "stringData") if is_secret(manifest) else ():
        # The server quotes an invalid value in Go's notation, so only the scalars inside it can be found again.
        for value in scalars_in(_without_addresses(manifest, field)):
            text = value if isinstance(value, str) else json.dumps(value)
            values |= {text, base64.b64encode(text.encode()).decode()}
            if field == "data":
                with contextlib.suppress(ValueError):
                    values.add(base64.b64decode(text).decode())
    return values - {""}


def _without_addresses(secret: Manifest, field: str) -> Any:
    section = secret.get(field)
    if not (isinstance(section, dict) and dig(secret, "metadata", "labels", SECRET_TYPE)):
        return section

    def may_have_login(value: Any) -> bool:
        try:
            return re.search(r"://.*[@?]", base64.b64decode(value).decode() if field == "data" else value) is not None
        except (ValueError, TypeError):
            return True

    return {key: value for key, value in section.items() if key not in _ADDRESS_KEYS or may_have_login(value)}


def mask_secret(manifest: Manifest) -> Manifest:
    """A Secret with every value masked. Other objects pass through."""
    if not is_secret(manifest):
        return manifest
    masked = dict(manifest)
    # Any other field may be a misspelt `stringData`, which is shown before the server refuses it.
    for field, section in manifest.items():
        if section and field not in _PUBLIC_FIELDS:
            masked[field] = dict.fromkeys(section, MASK) if isinstance(section, dict) else MASK
    metadata = manifest.get("metadata") or {}
    if LAST_APPLIED in (annotations := metadata.get("annotations") or {}):
        masked["metadata"] = metadata | {"annotations": annotations | {LAST_APPLIED: MASK}}
    return masked


def mask_pair(
    target: Manifest | None, live: Manifest | None, annotations: Iterable[str] = ()
) -> tuple[Manifest | None, Manifest | None]:
    """Two forms of a Secret, masked so that equal values stay equal and a change stays visible."""
    if not is_secret(target or live or {}):
        return target, live
    masked_target, masked_live = (side and mask_secret(side) for side in (target, live))
    paths: list[tuple[str, ...]] = [("f:metadata", "f:annotations", f"f:{name}") for name in annotations]
    for field in ("data", "stringData"):
        if live and isinstance(live.get(field), dict):
            paths += [(f"f:{field}", f"f:{name}") for name in live[field]]
    for path in paths:
        wanted, present = lookup(target, path), lookup(live, path)
        if wanted is not ABSENT:
            masked_target = replaced(masked_target, path, MASK)
        if present is not ABSENT:
            masked_live = replaced(masked_live, path, MASK if wanted in (ABSENT, present) else MASK + "++++")
    return masked_target, masked_live
