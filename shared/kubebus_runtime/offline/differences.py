"""Two forms of an object, as text that is fit for a pull request."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from kubebus_engine import GroupKind, Key, Manifest, dig, key_of
from kubebus_engine.core.objects import merge_patch
from kubebus_engine.core.secrets import MASK
from kubebus_engine.ssa.diff import unified_diff
from kubebus_runtime.api.outcome import Apply, Write
from kubebus_runtime.offline.expansion import Place


class Difference(NamedTuple):
    key: Key
    action: Literal["create", "change", "delete"]
    text: str
    cluster: str = ""

    def as_json(self) -> dict[str, Any]:
        place = {"cluster": self.cluster} if self.cluster else {}
        return self.key.as_json() | place | {"action": self.action, "diff": self.text}


class Masker:
    """A field that is sensitive in one object is masked in all of its kind, where it may be about to go."""

    def __init__(self) -> None:
        self._sensitive: dict[GroupKind, set[tuple[str, ...]]] = defaultdict(set)

    def learn(self, writes: Iterable[Write]) -> None:
        for write in writes:
            if isinstance(write, Apply):
                self._sensitive[key_of(write.manifest).group_kind].update(map(tuple, write.sensitive))

    def difference(self, place: Place, before: Manifest | None, after: Manifest | None) -> Difference | None:
        cluster, key = place
        if dig(after, "metadata", "deletionTimestamp") and not dig(before, "metadata", "deletionTimestamp"):
            after = None  # finalizers only delay it
        text = unified_diff(self._shown(key, before, None), self._shown(key, after, before))
        action: Literal["create", "change", "delete"] = "create" if not before else "change" if after else "delete"
        heading = f"# on the cluster {cluster}\n" if cluster else ""
        return Difference(key, action, heading + text, cluster) if text else None

    def _shown(self, key: Key, manifest: Manifest | None, earlier: Manifest | None) -> Manifest | None:
        if manifest is None:
            return None
        manifest = merge_patch(manifest, {"metadata": {"finalizers": None}})  # the runtime's own bookkeeping
        masked: Manifest = _masked(manifest, earlier, (), self._sensitive[key.group_kind])
        return masked


def without_private_keys(manifest: Manifest) -> Manifest:
    masked: Manifest = _masked(manifest, None, (), set())
    return masked


def _masked(value: Any, earlier: Any, path: tuple[str, ...], sensitive: set[tuple[str, ...]]) -> Any:
    # A broken root's pass names no sensitive fields, so private keys are masked wherever they are.
    if path in sensitive or (isinstance(value, str) and "PRIVATE KEY-----" in value):
        return MASK if earlier in (None, value) else f"{MASK} (changed)"
    if isinstance(value, dict):
        return {name: _masked(each, dig(earlier, name), (*path, name), sensitive) for name, each in value.items()}
    return value
