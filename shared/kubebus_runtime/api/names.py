"""Field types for the names that Kubernetes accepts, with errors that say what is allowed."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"
DNS_NAME = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*"
_LONGEST = 4096


def matching(pattern: str, description: str) -> AfterValidator:
    """A validator for `Annotated[str, ...]` whose error is "must be <description>"."""
    compiled = re.compile(pattern, re.ASCII)

    def check(text: str) -> str:
        if len(text) > _LONGEST or not compiled.fullmatch(text):
            raise ValueError(f"must be {description}")
        return text

    return AfterValidator(check)


def is_dns_label(text: str) -> bool:
    return re.fullmatch(DNS_LABEL, text) is not None


def is_system_namespace(name: str) -> bool:
    """Whether Kubernetes or OpenShift reserves the name for itself."""
    return name == "openshift" or name.startswith(("kube-", "openshift-"))


DnsLabel = Annotated[str, matching(DNS_LABEL, "at most 63 lower-case letters, digits and dashes")]
DnsName = Annotated[str, Field(max_length=253), matching(DNS_NAME, "lower-case letters, digits, dashes and dots")]
