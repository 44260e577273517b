"""Writes YAML that passes through ERB twice, once in the image's entrypoint and once in Rails, and stays text."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

Tree = dict[str, Any]

# What ERB could take for a tag, and what YAML would fold or refuse. The tags below escape the same in Ruby.
_UNSAFE = re.compile("[<>&\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]")
_TO_JSON = r""".to_json.gsub(/[<>\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/) { |c| format('\u%04x', c.ord) }"""


class Raw(str):
    """Our own text, written as it is."""


class QuotedKey(str):
    """A key that a user chose."""


class ExtraIndent(Tree):
    """A block that is indented one level more than it needs. Any change to the file's bytes would roll every Pod."""


def secret_text(path: str) -> Raw:
    """A tag that gives the content of a file below /etc/gitlab as a string."""
    return Raw(f"<%= {_read(path, 'UTF-8')}.strip{_TO_JSON} %>")


def secret_map(path: str) -> Raw:
    """A tag that gives the YAML in a file below /etc/gitlab as a value."""
    loaded = f"YAML.safe_load({_read(path, 'BOM|UTF-8')}, permitted_classes: [Symbol, Date, Time], aliases: true)"
    return Raw(f'<%= (require "date"; {loaded}){_TO_JSON} %>')


def dump(tree: Tree) -> str:
    return "".join(f"{line}\n" for line in _lines(tree, ""))


def _read(path: str, encoding: str) -> str:
    return f'File.read("/etc/gitlab/{path}", encoding: "{encoding}")'


def _lines(tree: Tree, indent: str) -> Iterator[str]:
    for key, value in tree.items():
        head = f"{indent}{_scalar(key) if isinstance(key, QuotedKey) else key}:"
        if isinstance(value, dict) and value:
            yield head
            yield from _lines(value, indent + ("    " if isinstance(value, ExtraIndent) else "  "))
        else:
            yield f"{head} {_scalar(value)}"


def _scalar(value: Any) -> str:
    """Any value, on one line."""
    if isinstance(value, Raw):
        return value
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_scalar(str(key))}: {_scalar(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_scalar, value))}]"
    text = json.dumps(value, ensure_ascii=False)
    if isinstance(value, float) and "." not in text:
        return text.replace("e", ".0e")  # Ruby reads 1e-05 as a string
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
