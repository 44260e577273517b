"""Go's built-in template functions. They are gotpl's, with corrections that are mostly about nil."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gotpl import GoFormatSpec
from gotpl.runtime.gofmt import sprintf
from gotpl.runtime.values import UNTYPED_NIL

from kubebus_templates.errors import SafeError
from kubebus_templates.gotpl_adapter import GO_BUILTINS
from kubebus_templates.request import TextMap
from kubebus_templates.values import kind_name, to_bytes


def _eq(first: Any, second: Any, *others: Any) -> bool:
    return any(_equal(first, other) for other in (second, *others))


def _ne(left: Any, right: Any) -> bool:
    return not _equal(left, right)


def _equal(left: Any, right: Any) -> bool:
    if left is None or right is None:
        return left is right
    if isinstance(left, dict | list) or kind_name(left) != kind_name(right):
        raise SafeError(f"cannot compare {kind_name(left)} with {kind_name(right)}")
    return bool(left == right)


def _index(value: Any, *keys: Any) -> Any:
    """A missing key gives nil. gotpl gives a marker that a pipeline drops, so the next call lacks an argument."""
    if value is None:
        raise SafeError("cannot index nil")
    for key in keys:
        if isinstance(value, dict) and isinstance(key, str):
            value = value.get(key, "" if isinstance(value, TextMap) else None)
        elif isinstance(value, list | tuple | str) and kind_name(key) == "int":
            items = to_bytes(value) if isinstance(value, str) else value
            if not 0 <= key < len(items):
                raise SafeError("out of range")
            value = items[key]
        else:
            raise SafeError(f"cannot index {kind_name(value)} with {kind_name(key)}")
    return value


def _printing(name: str) -> Callable[..., Any]:
    def write(*values: Any) -> Any:
        return GO_BUILTINS[name](*(UNTYPED_NIL if value is None else value for value in values))

    return write


def _printf(layout: str, *values: Any) -> str:
    return sprintf(layout, *map(_Formatted.around, values))


@dataclass(frozen=True, slots=True)
class _Formatted:
    """Formats what gotpl's printf gets wrong: nil, times, versions, and a verb applied to each item of a list."""

    value: Any

    @classmethod
    def around(cls, value: Any) -> Any:
        return value if isinstance(value, str | int | float | complex) else cls(value)

    def __go_format__(self, spec: GoFormatSpec) -> str:
        directive = f"%{spec.flags}{spec.width or ''}{'' if spec.precision is None else f'.{spec.precision}'}"
        if self.value is None:
            return sprintf(f"{directive}s", "<nil>") if spec.verb in "vT" else f"%!{spec.verb}(<nil>)"
        if spec.verb == "T" or (spec.verb == "v" and "#" in spec.flags):
            return sprintf(directive + spec.verb, self.value)
        return _format_items(directive + spec.verb, self.value)

    def __go_format_value__(self, kind: str, mode: str, *, nested: bool) -> str:
        """For an argument that no verb takes."""
        return _printf("%T" if kind == "type" else "%v", self.value)


def _format_items(directive: str, value: Any) -> str:
    if value is None:
        return "<nil>"
    if isinstance(value, dict):
        pairs = (f"{sprintf(directive, key)}:{_format_items(directive, value[key])}" for key in sorted(value))
        return f"map[{' '.join(pairs)}]"
    if isinstance(value, list | tuple):
        return f"[{' '.join(_format_items(directive, item) for item in value)}]"
    return sprintf(directive, str(value) if kind_name(value) == "struct" else value)


def _js(*values: Any) -> str:
    text = str(GO_BUILTINS["js"](*values))
    return "".join(each if each.isascii() or each.isprintable() else f"\\u{ord(each):04X}" for each in text)


def _len(value: Any) -> int:
    return len(to_bytes(value) if isinstance(value, str) else value)


BUILTINS: dict[str, Callable[..., Any]] = {
    **GO_BUILTINS,
    **{name: _printing(name) for name in ("print", "println")},
    "eq": _eq,
    "ne": _ne,
    "index": _index,
    "js": _js,
    "len": _len,
    "printf": _printf,
}
