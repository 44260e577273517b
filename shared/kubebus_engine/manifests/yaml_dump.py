"""The one YAML dumper. kubectl, helm and PyYAML all read its output back unchanged."""

import json
import re
from typing import Any

import yaml

from kubebus_engine.manifests.scalars import resolve

_NEVER_FOLD = 2**31 - 1
_NOT_IN_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: Any, text: str) -> Any:
    plain = isinstance(resolve(text), str) and dumper.resolve(yaml.ScalarNode, text, (True, False)).endswith(":str")
    style = "|" if "\n" in text else None if plain else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style=style)


_Dumper.add_representer(str, _represent_text)
_Dumper.add_representer(tuple, lambda dumper, items: dumper.represent_list(items))


def dump_yaml(value: Any, *, sort_keys: bool = False, fold: bool = False) -> str:
    """`fold` breaks long lines where helm does."""
    width = 80 if fold else _NEVER_FOLD
    text: str = yaml.dump(value, Dumper=_Dumper, sort_keys=sort_keys, allow_unicode=True, width=width)
    return text


def dump_json_as_yaml(value: Any) -> str:
    """JSON for a reader of YAML, which refuses or folds some characters, and has no surrogate pairs for an emoji."""
    return _NOT_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))
