"""Health scripts in Lua, as Argo CD takes them: from a folder, or from the data of `argocd-cm`."""

import time
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, cast

from kubebus_engine.core.errors import InputError
from kubebus_engine.core.globs import compile_glob
from kubebus_engine.core.objects import GroupKind, Manifest
from kubebus_engine.health.status import Health, HealthRule, HealthStatus, unknown
from kubebus_engine.lua.sandbox import LuaError, LuaLimits, LuaTimeout, run_lua
from kubebus_engine.manifests.yaml_load import load_yaml

_FILE = "health.lua"
_KEY = "resource.customizations"
_LIMITS = LuaLimits(output_bytes=2**20)
_TRUE = {"1", "t", "true"}
# Health is judged on the caller's event loop, so a script that keeps running out of time is left alone for a while.
_MOST_TIMEOUTS = 3
_REST_SECONDS = 60


@dataclass
class Script:
    name: str
    source: str = field(repr=False)
    open_libs: bool = True
    _timeouts: list[float] = field(default_factory=list, compare=False, repr=False)  # when each was

    def __call__(self, manifest: Manifest) -> Health | None:
        """None if the script gives the object no health. A script that fails gives Unknown."""
        self._timeouts = [moment for moment in self._timeouts if time.monotonic() - moment < _REST_SECONDS]
        if len(self._timeouts) >= _MOST_TIMEOUTS:
            return unknown(f"{self.name}: it keeps running out of time, and is tried again within a minute")
        try:
            answer = run_lua(
                self.source, name=self.name, globals={"obj": manifest}, open_libs=self.open_libs, limits=_LIMITS
            )
        except LuaError as error:
            if isinstance(error, LuaTimeout):
                self._timeouts.append(time.monotonic())
            return unknown(error)
        return self._health(answer)

    def _health(self, answer: Any) -> Health | None:
        if answer is None or answer == {}:
            return None
        if not isinstance(answer, dict):
            return unknown(f"{self.name}: it must return a table of status and message")
        if answer.get("status") not in list(HealthStatus):
            return unknown(f"{self.name}: the status must be one of {', '.join(HealthStatus)}")
        if not isinstance(message := answer.get("message", ""), str):
            return unknown(f"{self.name}: the message must be a string")
        return Health(HealthStatus(answer["status"]), message)


class HealthScripts(Mapping[GroupKind, Script]):
    """Scripts by kind. It goes wherever overrides do: `App(health=...)`, `health_of` and `read_tree`.

    A key may be a glob, so more kinds are `in` it than it lists.
    """

    def __init__(self, scripts: Sequence[tuple[str, Script]] = ()) -> None:
        """Each script comes with a glob for `group/Kind`, or `Kind` in the core group. The first match wins."""
        self._scripts = [(glob, compile_glob(glob, braces=True), script) for glob, script in scripts]
        self._found: dict[GroupKind, Script | None] = {}

    @classmethod
    def from_folder(cls, folder: str | Path) -> Self:
        """`GROUP/KIND/health.lua`, or `KIND/health.lua` for the core group. A `_` in a name is a wildcard."""
        folder = Path(folder)
        if not folder.is_dir():
            raise InputError("there is no such folder", str(folder))
        files = [*folder.glob(f"*/{_FILE}"), *folder.glob(f"*/*/{_FILE}")]
        # A mounted ConfigMap has hidden copies of its files.
        keys = [key for file in files if not (key := file.parent.relative_to(folder).as_posix()).startswith(".")]
        if not keys:
            raise InputError(f"holds no health script; lay them out as GROUP/KIND/{_FILE}", str(folder))
        keys.sort(key=lambda key: ("_" in key, key))
        sources = {key: source for key in keys if (source := _read(folder / key / _FILE))}  # an empty one is none
        return cls([(key.replace("_", "*"), Script(f"{key}/{_FILE}", source)) for key, source in sources.items()])

    @classmethod
    def from_config(cls, data: Mapping[str, str], fallback: "HealthScripts | None" = None) -> Self:
        """From the `data` of `argocd-cm`. Exact keys come first, then globs from the longest, then `fallback`."""
        entries = _older_entries(data.get(_KEY) or "")
        for what, name in (("health", _FILE), ("useOpenLibs", f"{_FILE}.useOpenLibs")):
            for key, value in data.items():
                if (kind := key.removeprefix(f"{_KEY}.{what}.")) != key:
                    entries.setdefault("*/*" if kind == "all" else kind.replace("_", "/"), {})[name] = value
        scripts = []
        for glob in sorted(entries, key=lambda glob: (not set(glob).isdisjoint("*?[{"), -len(glob), glob)):
            source, open_libs = entries[glob].get(_FILE), entries[glob].get(f"{_FILE}.useOpenLibs")
            if source and not isinstance(source, str):
                raise InputError(f"the {_FILE} of {glob} must be text", _KEY)
            if source:
                scripts.append(
                    (glob, Script(f"the script for {glob}", source, str(open_libs).strip().lower() in _TRUE))
                )
        return cls([*scripts, *((glob, script) for glob, _, script in (fallback._scripts if fallback else ()))])

    def under(self, rules: Mapping[GroupKind, HealthRule]) -> Mapping[GroupKind, HealthRule]:
        """These scripts, for the kinds that `rules` lacks. Merging the two as dicts would lose the globs."""
        return ChainMap(dict(rules), cast(dict[GroupKind, HealthRule], self))  # a ChainMap writes only to its first

    def __getitem__(self, kind: GroupKind) -> Script:
        if kind not in self._found:
            key = "/".join(filter(None, kind))
            matching = (script for glob, pattern, script in self._scripts if glob == key or pattern.fullmatch(key))
            self._found[kind] = next(matching, None)
        if (script := self._found[kind]) is None:
            raise KeyError(kind)
        return script

    def __iter__(self) -> Iterator[GroupKind]:
        return iter(dict.fromkeys(GroupKind(*glob.rpartition("/")[::2]) for glob, _, _ in self._scripts))

    def __len__(self) -> int:
        return len(list(iter(self)))


def _read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig", errors="surrogateescape")  # Lua's strings are bytes
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", str(file)) from None


def _older_entries(text: str) -> dict[str, dict[str, Any]]:
    """The YAML map that came before the split keys. Only it can hold a glob, as a ConfigMap's key has no `*`."""
    entries = load_yaml(text, _KEY) or {}
    if not (isinstance(entries, dict) and all(isinstance(entry, dict | None) for entry in entries.values())):
        raise InputError("must map each group/Kind to its settings", _KEY)
    return {str(glob): dict(entry or {}) for glob, entry in entries.items()}
