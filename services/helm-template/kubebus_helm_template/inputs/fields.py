"""What a rendered field must look like. Nothing that passes can be a helm flag or a local path."""

import re
import urllib.parse
from typing import Any

import durationpy

from kubebus_engine import InputError, Selector, dig
from kubebus_runtime import DNS_NAME, is_dns_label

FLUX_KINDS = ("GitRepository", "OCIRepository", "Bucket")
_SEGMENT = r"[A-Za-z0-9][-\w.+]*"
_VERSION = r"v?\d+\.\d+\.\d+(-[-.0-9A-Za-z]+)?(\+[-.0-9A-Za-z]+)?"
_HELMS_OWN_LABELS = {"name", "owner", "status", "version", "createdAt", "modifiedAt"}
_LONGEST = 2048


def _require(pattern: str, text: str, wanted: str) -> str:
    if len(text) > _LONGEST or not re.fullmatch(pattern, text, re.ASCII):
        raise InputError(f"must be {wanted}, and is {text[:80]!r}" if text else f"is empty, and must be {wanted}")
    return text


def release_name(text: str) -> str:
    return _require(rf"(?=.{{1,53}}$){DNS_NAME}", text, "at most 53 lower-case letters, digits, dashes and dots")


def namespace(text: str) -> str:
    if not is_dns_label(text):
        raise InputError(f"must be at most 63 lower-case letters, digits and dashes, and is {text[:80]!r}")
    return text


def version(text: str) -> str:
    return _require(_VERSION, text, "one exact version, such as 1.2.3")


def flux_source(url: str) -> tuple[str, str, str, str] | None:
    """The kind, namespace, name and path in `gitrepository://flux-system/charts/web`. None for another scheme."""
    scheme, _, rest = url.partition("://")
    if (kind := next((each for each in FLUX_KINDS if each.lower() == scheme.lower()), None)) is None:
        return None
    if not (found := re.fullmatch(r"([^/]+)/([^/]+)/?(.*)", rest)):
        raise InputError(f"must be written as {scheme}://<namespace>/<name>/<path>")
    return kind, found[1], found[2], found[3]


def repository_url(text: str) -> str:
    if flux_source(text):
        return text.rstrip("/")
    if re.match(r"[^/]*//[^/]*@", text):
        raise InputError("must hold no user or password; use registryCredentialsConfig")
    _require(r"(https?|oci)://[\w\[][!-~]*", text, "an http, https or oci URL")
    try:
        urllib.parse.urlsplit(text)
    except ValueError:
        raise InputError("is not a URL") from None
    return text.rstrip("/")


def chart_name(text: str, *, alias: str, oci: bool) -> str:
    name = text.removeprefix(f"{alias}/") if alias else text
    if oci:
        return _require(rf"{_SEGMENT}(/{_SEGMENT})*", name, "a chart's name or path in the registry")
    return _require(_SEGMENT, name, "a chart's name, with nothing before it but <repositoryName>/")


def seconds(text: str) -> float:
    """A Go duration."""
    try:
        if re.search("[dwy]|mm", text):  # units that durationpy knows and helm does not
            raise durationpy.DurationError
        total: float = durationpy.from_str(text).total_seconds()
    except durationpy.DurationError:
        raise InputError(f"must be a duration such as 90s or 5m, and is {text[:80]!r}") from None
    if not 0 < total <= 24 * 3600:
        raise InputError("must be more than zero, and at most 24h")
    return total


def patch_body(body: Any, *, has_target: bool) -> None:
    if isinstance(body, list) and not has_target:
        raise InputError("a JSON patch needs a target")
    if not isinstance(body, list) and not dig(body, "metadata", "name"):
        raise InputError("must be a JSON patch, or a strategic merge patch with metadata.name")


def release_labels(labels: dict[str, str]) -> dict[str, str]:
    if reserved := labels.keys() & _HELMS_OWN_LABELS:
        raise InputError(f"the label {min(reserved)} is helm's own")
    Selector.of(labels)
    return labels
