"""What a rendered field must look like. Nothing that passes can be a helm flag or a local path."""

import re
import urllib.parse

from kubebus_engine import InputError, Selector
from kubebus_runtime import DNS_NAME, is_dns_label

_SEGMENT = r"[A-Za-z0-9][-\w.+]*"
_VERSION = r"v?\d+\.\d+\.\d+(-[-.0-9A-Za-z]+)?(\+[-.0-9A-Za-z]+)?"
_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = rf"(\d+(?:\.\d*)?|\.\d+)({'|'.join(_UNITS)})"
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


def repository_url(text: str) -> str:
    if re.match(r"(gitrepository|ocirepository|bucket)://", text, re.IGNORECASE):
        raise InputError("is a Flux source, which is not supported; use an http, https or oci URL")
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
    _require(f"({_DURATION_PART})+", text, "a duration such as 90s or 5m")
    total = sum(float(count) * _UNITS[unit] for count, unit in re.findall(_DURATION_PART, text))
    if not 0 < total <= 24 * 3600:
        raise InputError("must be more than zero, and at most 24h")
    return total


def release_labels(labels: dict[str, str]) -> dict[str, str]:
    if reserved := labels.keys() & _HELMS_OWN_LABELS:
        raise InputError(f"the label {min(reserved)} is helm's own")
    Selector.of(labels)
    return labels
