"""helm values as plain data: merging, comparing and masking them."""

from collections.abc import Iterator
from typing import Any

from kubebus_engine import Manifest
from kubebus_engine.core.redaction import MASK

_ABSENT = object()


def merged(weaker: Manifest, stronger: Manifest) -> Manifest:
    """Null stays, because helm takes it as "delete the chart's default"."""
    return weaker | {
        name: merged(weaker[name], value) if isinstance(value, dict) and isinstance(weaker.get(name), dict) else value
        for name, value in stronger.items()
    }


def contains(stored: Any, wanted: Any) -> bool:
    """Whether a release's values have all of `wanted`. helm stores every number as a float."""
    if isinstance(wanted, dict):
        return isinstance(stored, dict) and all(contains(stored.get(name), value) for name, value in wanted.items())
    if isinstance(wanted, list):
        return isinstance(stored, list) and len(stored) == len(wanted) and all(map(same, stored, wanted))
    if type(stored) in (int, float) and type(wanted) in (int, float):
        return float(stored) == float(wanted)
    return type(stored) is type(wanted) and bool(stored == wanted)


def same(first: Any, second: Any) -> bool:
    return contains(first, second) and contains(second, first)


def masked(value: Any, public: Any = _ABSENT) -> Any:
    """`value`, with a mask wherever `public` does not say the same."""
    if isinstance(value, dict):
        known = public if isinstance(public, dict) else {}
        # A key that came from a Secret has another in its place.
        renamed = value.keys() - known.keys() if known.keys() - value.keys() else ()
        return {
            f"{MASK}{index}" if name in renamed else name: masked(each, known.get(name, _ABSENT))
            for index, (name, each) in enumerate(value.items())
        }
    if isinstance(value, list):
        items = public if isinstance(public, list) and len(public) == len(value) else [_ABSENT] * len(value)
        return [masked(each, other) for each, other in zip(value, items, strict=True)]
    return value if value == public else MASK


def hidden(value: Any, shown: Any) -> Iterator[str]:
    """The texts that `masked` took out."""
    if isinstance(value, dict):
        yield from value.keys() - shown.keys()
        yield from hidden(list(value.values()), list(shown.values()))
    elif isinstance(value, list):
        for each, other in zip(value, shown, strict=True):
            yield from hidden(each, other)
    elif shown == MASK and not isinstance(value, bool | None):
        yield str(value)


def changed_paths(old: Any, new: Any, path: str = "") -> list[str]:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if same(old, new) else [path.removeprefix(".")]
    return [
        each for name in sorted(old | new) for each in changed_paths(old.get(name), new.get(name), f"{path}.{name}")
    ]
