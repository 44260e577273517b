"""The config management plugins that a plan may run: those that its caller's environment names, and no others."""

import os
from pathlib import Path

from kubebus_engine import InputError
from kubebus_engine.sources.plugins import Plugins

_SETTING = "KUBEBUS_APPLICATION_PLUGINS"


def trusted_plugins(repository: Path) -> Plugins:
    """A definition that lies in the repository is refused, because the change under review may have rewritten it."""
    paths = os.environ.get(_SETTING, "").replace(",", " ").split()
    for path in map(Path, paths):
        if any(each.resolve().is_relative_to(repository.resolve()) for each in (path, *path.absolute().parents)):
            raise InputError(f"{_SETTING} names {path}, which a pull request can change; copy it out of the repository")
    return Plugins.load(paths)
