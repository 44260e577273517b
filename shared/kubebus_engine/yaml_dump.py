"""The one YAML dumper. kubectl, helm and PyYAML all read its output back unchanged."""

from typing import Any

import yaml

from kubebus_engine.scalars import resolve

_NEVER_FOLD = 2**31 - 1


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
