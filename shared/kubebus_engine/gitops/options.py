"""The options of one sync or deletion."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import cast

from kubebus_engine.client.protocol import Propagation
from kubebus_engine.core.annotations import object_option
from kubebus_engine.core.errors import InputError
from kubebus_engine.core.objects import Key, Manifest
from kubebus_engine.ssa.takeover import ARGO_CD, CLIENT_SIDE_APPLY

_OFF, _ON = ("false", "true"), ("true", "false")
# Each option's values, the default first.
_OPTIONS = {
    "ApplyOutOfSyncOnly": ("true",),
    "ClientSideApplyMigration": _ON,
    "CreateNamespace": _OFF,
    "Delete": (*_ON, "confirm"),
    "FailOnSharedResource": _OFF,
    "Force": _OFF,
    "IgnoreAggregatedRoles": _OFF,
    "IncludeMutationWebhook": _OFF,
    "Prune": (*_ON, "confirm"),
    "PruneLast": _OFF,
    "PrunePropagationPolicy": ("foreground", "background", "orphan"),
    "Replace": _OFF,
    "RespectIgnoreDifferences": _ON,
    "ServerSideApply": ("true",),
    "SkipDryRunOnMissingResource": _OFF,
    "Validate": _ON,
}


@dataclass(frozen=True)
class SyncOptions:
    """`settings` holds Argo CD's sync options for the whole app, such as `{"PruneLast": "true"}`.

    `confirmed` answers `Prune=confirm` and `Delete=confirm`. A sync asks a function until it agrees or time is up.
    `take_over` names field managers whose fields become ours, besides Argo CD's and kubectl's client-side one.
    With `wait`, a sync succeeds only once everything is healthy. With `run_hooks`, hooks run even if nothing differs;
    a sync that goes step by step ignores that, and runs them whenever its manifests have changed.

    `selects` narrows a sync to some objects. Without `hooks` it runs none, and without `waves` it waits for nothing.
    `namespace_metadata` has labels and annotations for the namespace that `CreateNamespace=true` provides.
    """

    prune: bool = False
    allow_empty: bool = False
    dry_run: bool = False
    timeout: float = 300.0
    wave_delay: float = 0.0
    confirmed: bool | Callable[[], bool] = False
    take_over: tuple[str, ...] = ()
    settings: Mapping[str, str] = field(default_factory=dict)
    wait: bool = False
    run_hooks: bool = False
    selects: Callable[[Key], bool] | None = None
    hooks: bool = True
    waves: bool = True
    namespace_metadata: Manifest | None = None

    def __post_init__(self) -> None:
        for name, value in self.settings.items():
            if name not in _OPTIONS:
                raise InputError(f"there is no sync option {name!r}; choose from {', '.join(_OPTIONS)}")
            if value not in _OPTIONS[name]:
                raise InputError(f"the sync option {name} must be {' or '.join(_OPTIONS[name])}, not {value!r}")

    @staticmethod
    def known_settings(texts: Iterable[str]) -> dict[str, str]:
        """From an Application's `syncOptions`. As in Argo CD, an option that means nothing here is passed over."""
        given = (text.strip().partition("=")[::2] for text in texts)
        return {name: value for name, value in given if value in _OPTIONS.get(name, ())}

    def value(self, name: str, manifest: Manifest | None = None) -> str:
        """The object's own setting comes first."""
        return object_option(manifest, name) or self.settings.get(name) or _OPTIONS[name][0]

    def is_on(self, name: str, manifest: Manifest | None = None) -> bool:
        return self.value(name, manifest) == "true"

    def is_confirmed(self) -> bool:
        return self.confirmed() if callable(self.confirmed) else self.confirmed

    def earlier_managers(self, target: Manifest) -> tuple[str, ...]:
        by_default = (CLIENT_SIDE_APPLY, ARGO_CD) if self.is_on("ClientSideApplyMigration", target) else ()
        return (*self.take_over, *by_default)

    @property
    def propagation(self) -> Propagation:
        return cast(Propagation, self.value("PrunePropagationPolicy").capitalize())
