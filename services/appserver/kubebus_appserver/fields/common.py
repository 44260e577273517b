"""Field types and references that several parts of the resource use."""

from typing import Annotated

from pydantic import AfterValidator, Field, StrictInt

from kubebus_runtime import DnsName, Model, matching

_ENDPOINT = r"https?://([-.\w]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?(/[^?# ]*)?"


def _plain(text: str) -> str:
    # The images render config files as ERB or gomplate templates, which would run such text as code.
    if not text.isprintable() or set(text) & set("<>{}"):
        raise ValueError("must have no <, >, {, } or control character")
    return text


Text = Annotated[str, Field(min_length=1, max_length=1024), AfterValidator(_plain)]
Bucket = Annotated[Text, matching(r"[^/ :]+(/.*)?", "a bucket's name, or bucket/prefix")]
Endpoint = Annotated[Text, matching(_ENDPOINT, "like http(s)://host[:port][/path], with no user or query")]
SecretKey = Annotated[str, matching(r"[-.\w]{1,253}", "a Secret's key: letters, digits, dashes, dots and underscores")]
Count = Annotated[StrictInt, Field(ge=0, lt=2**31)]
Port = Annotated[StrictInt, Field(ge=1, le=65535)]


class SecretName(Model):
    name: DnsName
    """A Secret in the same namespace."""


class SecretKeyRef(SecretName):
    key: SecretKey
    """The key in that Secret."""
