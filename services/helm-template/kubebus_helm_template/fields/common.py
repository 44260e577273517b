"""What the parts of a profile share."""

from typing import Literal

from pydantic import ConfigDict

from kubebus_runtime import Model


class Part(Model):
    """Remembers the fields that it does not know, so that mending one changes the spec's hash."""

    model_config = ConfigDict(extra="allow")


class Reference(Model):
    api_version: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""


class SecretRef(Part):
    name: str = ""
    namespace: str = ""


class DataRef(Part):
    kind: Literal["ConfigMap", "Secret"]
    name: str
    namespace: str = ""
    optional: bool = False
