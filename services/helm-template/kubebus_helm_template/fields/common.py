"""What the parts of a profile share."""

from typing import Literal

from pydantic import ConfigDict

from kubebus_runtime import Model


class Part(Model):
    """Remembers the fields that it does not know, so that mending one changes the spec's hash."""

    model_config = ConfigDict(extra="allow")


class Reference(Model):
    api_version: str = ""
    """The object's API version."""
    kind: str = ""
    """Its kind."""
    namespace: str = ""
    """Its namespace."""
    name: str = ""
    """Its name."""


class SecretRef(Part):
    name: str = ""
    """The Secret's name."""
    namespace: str = ""
    """The default is the cluster's. A Profile reads only its own."""


class DataRef(Part):
    kind: Literal["ConfigMap", "Secret"]
    """A Secret needs the type addons.projectsveltos.io/cluster-profile."""
    name: str
    """The object's name."""
    namespace: str = ""
    """The default is the cluster's. A Profile reads only its own."""
    optional: bool = False
    """The object need not exist."""
