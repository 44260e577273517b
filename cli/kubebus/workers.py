"""Finds workers by name. Each is imported only when it is asked for."""

import importlib
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from kubebus.errors import CommandError
from kubebus_engine import Manifest, kind_of
from kubebus_engine.core.argo_cd import APPLICATION

if TYPE_CHECKING:
    from kubebus_engine import Sources
    from kubebus_runtime import Worker


BUILT_IN = {
    "applicationset": "kubebus_applicationset:build_worker",
    "routes": "kubebus_routes:build_worker",
    "helm-template": "kubebus_helm_template:build_worker",
    "appserver": "kubebus_appserver:build_worker",
}
# It must never act beside a real Argo CD, so it runs only where it is named.
OPT_IN = {"application": "kubebus_application:build_worker"}
NAMES = BUILT_IN | OPT_IN
_RENDERING = ("application", "helm-template")


def load_worker(name: str, *arguments: object) -> "Worker":
    """`name` is a built-in worker's, or `module:attribute` for a Worker or a function that returns one."""
    from kubebus_runtime import Worker

    module_name, _, attribute = NAMES.get(name, name).partition(":")
    if not (module_name and attribute):
        raise CommandError(f"there is no worker {name!r}; choose from {', '.join(NAMES)}, or give module:attribute")
    if name not in NAMES and str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise CommandError(f"cannot import {module_name}: {error}; run from its folder, or set PYTHONPATH") from None
    found = getattr(module, attribute, None)
    worker = found(*arguments) if callable(found) else found
    if not isinstance(worker, Worker):
        raise CommandError(f"{module_name}:{attribute} is not a Worker, nor a function that returns one")
    return worker


def built_in_workers() -> "list[Worker]":
    return [load_worker(name) for name in BUILT_IN]


def offline_workers(names: Iterable[str] = NAMES, sources: "Sources | None" = None) -> "list[Worker]":
    """For a command that runs them itself. Those that fetch and render do so through its `sources`."""
    return [load_worker(name, *[sources] * (name in _RENDERING)) for name in dict.fromkeys(names)]


def is_application(manifest: Manifest) -> bool:
    return kind_of(manifest).group_kind == APPLICATION.group_kind
