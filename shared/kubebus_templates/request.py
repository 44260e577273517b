"""The input of one rendering, and its limits."""

from collections.abc import Mapping
from contextvars import ContextVar
from enum import StrEnum
from typing import Any, NamedTuple

MIB = 2**20
MAX_SOURCE = 1 * MIB
MAX_OUTPUT = 4 * MIB
MAX_ITERATIONS = 100_000
MAX_DEPTH = 1_000
MAX_MEMORY = 200 * MIB
MAX_CPU_SECONDS = 1.0

OUT_OF_TIME = f"the template ran past the limit of {MAX_CPU_SECONDS:g} s of processor time"
OUT_OF_MEMORY = f"the template needs more than the limit of {MAX_MEMORY // MIB} MiB of memory"


# Compiled templates are shared between renderings, so functions such as getResource find their objects here.
current_resources: ContextVar[Mapping[str, Any]] = ContextVar("current_resources")
current_variant: ContextVar[int] = ContextVar("current_variant", default=0)


class Functions(StrEnum):
    BUILTIN = "builtin"
    """Go's own functions."""
    SPRIG = "sprig"
    """Those, Sprig v3 without `env`, `expandenv` and `getHostByName`, and the YAML, JSON and TOML converters."""
    ARGO_CD = "argo-cd"
    """Those, with `normalize` and `slugify`."""


class TextMap(dict[str, str]):
    """Stands for Go's `map[string]string`, in which `index` finds an empty text for a missing key, and not nil."""


class _ZeroMap(TextMap):
    """Under `missingkey=zero`, a field that is missing is an empty text too."""

    def __gotemplate_lookup__(self, name: str) -> str:  # gotpl's way to look up a field
        return self.get(name, "")


_TEXT_MAP = "\0TextMap"


def tagged(data: Any, zero: bool) -> Any:
    """Marks each TextMap, for its way through JSON. `untagged` is the object hook that reads it back."""
    if isinstance(data, TextMap):
        return {_TEXT_MAP: list(data.items()), "zero": zero}
    if isinstance(data, dict):
        return {name: tagged(each, zero) for name, each in data.items()}
    return [tagged(each, zero) for each in data] if isinstance(data, list) else data


def untagged(data: dict[str, Any]) -> dict[str, Any]:
    return (_ZeroMap if data["zero"] else TextMap)(data[_TEXT_MAP]) if _TEXT_MAP in data else data


class Request(NamedTuple):
    source: str
    data: Any
    functions: Functions
    resources: Mapping[str, Any] | None
    strict: bool = True
    variant: int = 0
