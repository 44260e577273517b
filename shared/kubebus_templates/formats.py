"""YAML, JSON and TOML converters."""

from typing import Any


def to_yaml(value: Any) -> str:
    from kubebus_engine import dump_yaml

    return dump_yaml(value, sort_keys=True).removesuffix("...\n").removesuffix("\n")


def from_yaml(text: str) -> Any:
    from kubebus_engine import InputError, load_yaml

    try:
        return load_yaml(text) or {}
    except InputError as error:
        return {"Error": str(error)}
