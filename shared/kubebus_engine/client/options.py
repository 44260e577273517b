"""Which cluster to connect to, and as whom: kubectl's connection flags, as one value."""

import os
from dataclasses import dataclass, field

from kubebus_engine.core.objects import Manifest

Kubeconfig = str | os.PathLike[str] | Manifest | None


@dataclass(frozen=True, slots=True, kw_only=True)
class ConnectionOptions:
    """`kubeconfig` is a path or a parsed kubeconfig. A `request_timeout` of 0 means none.

    `interactive` says that a person is waiting. A credential plugin may then use the terminal, and take any time.
    """

    kubeconfig: Kubeconfig = field(default=None, repr=False)
    context: str | None = None
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()
    as_uid: str | None = None
    request_timeout: float | None = None
    interactive: bool = False
