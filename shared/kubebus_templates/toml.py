"""Writes TOML in helm's layout, which no Python library has: indented tables, and arrays on one line."""

import json
import re
from typing import Any

from gotpl.runtime.gofmt import sprintf

from kubebus_templates.errors import SafeError
from kubebus_templates.values import kind_name


def to_toml(value: Any) -> str:
    """On failure, the error's text."""
    lines: list[str] = []
    try:
        if not isinstance(value, dict):
            return _inline(value)
        _write_table(value, [], lines)
    except SafeError as error:
        return f"toml: {error}"
    return "".join(f"{line}\n" for line in lines)


def _write_table(table: dict[str, Any], path: list[str], lines: list[str]) -> None:
    indent = "  " * len(path)
    for key, value in _entries(table):
        if not _is_table(value):
            lines.append(f"{indent}{key} = {_inline(value)}")
            continue
        header = f"[{'.'.join([*path, key])}]"
        many = isinstance(value, list)
        for each in value if many else [value]:
            if lines and (many or not path):
                lines.append("")
            lines.append(indent + (f"[{header}]" if many else header))
            _write_table(each, [*path, key], lines)


def _entries(table: dict[str, Any]) -> list[tuple[str, Any]]:
    """Plain values come first, because after a table's header they would belong to it. TOML has no nil."""
    keys = sorted((key for key in table if table[key] is not None), key=lambda key: (_is_table(table[key]), key))
    return [(key if re.fullmatch(r"[\w-]+", key, re.ASCII) else _inline(key), table[key]) for key in keys]


def _is_table(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and all(isinstance(item, dict) for item in value)
    return isinstance(value, dict)


def _inline(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_inline(item)}" for key, item in _entries(value)) + "}"
    if isinstance(value, float):
        text = sprintf("%v", value)
        return f"{text}.0" if text.lstrip("-").isdigit() else text
    if isinstance(value, str | int):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
    raise SafeError(f"cannot encode {kind_name(value)}")
