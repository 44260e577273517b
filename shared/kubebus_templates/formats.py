"""The YAML, JSON and TOML converters that helm and Sveltos add to Sprig. Bad input never fails the template."""

import json
import re
import tomllib
from collections.abc import Callable
from typing import Any

from gotpl.funcs.sprig.defaults import to_json

from kubebus_engine import InputError, dump_yaml
from kubebus_engine.manifests.yaml_load import load_documents
from kubebus_templates.gotpl_adapter import load_json
from kubebus_templates.toml import to_toml
from kubebus_templates.values import copy_tree, kind_name

_KEY_PARTS = re.compile(r"([0-9]+)|(.)", re.DOTALL)


def to_yaml(value: Any) -> str:
    # Through JSON, as in Go: 2.0 becomes 2, and what JSON cannot hold gives "".
    if not (text := to_json(copy_tree(value, for_json=True))):
        return ""
    plain = json.loads(text, object_pairs_hook=lambda pairs: dict(sorted(pairs, key=lambda pair: _key_order(pair[0]))))
    # libyaml ends some documents with a ... line, which would cut short the one that this text is pasted into.
    return re.sub(r"\n\.\.\.\Z", "", dump_yaml(plain, fold=True).removesuffix("\n"))


def _key_order(key: str) -> list[tuple[int, int, int]]:
    """go-yaml's: punctuation, then numbers by their value, then letters."""
    return [
        (1, int(digits), len(digits)) if digits else (2 if other.isalpha() else 0, ord(other), 0)
        for digits, other in _KEY_PARTS.findall(key)
    ]


def _read_yaml(text: str) -> Any:
    # Through JSON too, so every number is a float.
    _, first_document = next(load_documents(text), (1, None))
    return load_json(json.dumps(first_document))


def _reader(read: Callable[[str], Any], language: str, shape: type) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            value = read(text)
        except InputError as error:
            problem = str(error)
        except ValueError:
            problem = f"not valid {language}"
        else:
            if value is None or isinstance(value, shape):
                return value or shape()
            problem = f"expected a {kind_name(shape())}, got {kind_name(value)}"
        return {"Error": problem} if shape is dict else [problem]

    return convert


_from_yaml = _reader(_read_yaml, "YAML", dict)

CONVERTERS: dict[str, Callable[..., Any]] = {
    "toYaml": to_yaml,
    "toYAML": to_yaml,
    "toToml": to_toml,
    "fromYaml": _from_yaml,
    "fromYAML": _from_yaml,
    "fromYamlArray": _reader(_read_yaml, "YAML", list),
    "fromJson": _reader(load_json, "JSON", dict),
    "fromJsonArray": _reader(load_json, "JSON", list),
    "fromToml": _reader(tomllib.loads, "TOML", dict),
}
