"""Keeps a service from loading what its libraries import unasked: about 11 MiB in each process."""

import importlib
import importlib.util
import sys


def import_leanly() -> None:
    """To be called before anything imports these libraries. Whatever is left out still loads on first use."""
    _import_without("structlog", "rich")  # for coloured tracebacks, and our logs are JSON
    _defer_initialization("kubernetes")  # it imports the whole blocking client, and we use only `kubernetes.aio`


def _import_without(name: str, optional: str) -> None:
    if optional not in sys.modules:
        sys.modules[optional] = None  # type: ignore[assignment]
        try:
            importlib.import_module(name)
        finally:
            del sys.modules[optional]


def _defer_initialization(name: str) -> None:
    """Unlike importlib's LazyLoader, this lets a subpackage be imported without running the package's own code."""
    if name in sys.modules or (spec := importlib.util.find_spec(name)) is None or (loader := spec.loader) is None:
        return
    package = sys.modules[name] = importlib.util.module_from_spec(spec)

    def initialize(attribute: str) -> object:
        if subpackage := sys.modules.get(f"{name}.{attribute}"):  # not bound to its parent yet
            return subpackage
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = initialize
