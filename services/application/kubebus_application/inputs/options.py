"""The sync options that an Application, an operation or a deployed object asks for."""

from collections.abc import Iterable

from kubebus_application.coverage import SYNC_OPTIONS
from kubebus_application.models import require_none

_KEEP_OPTIONS = {
    f"{name}={value}".lower(): f"{name}={value}" for name in ("Prune", "Delete") for value in ("false", "confirm")
}


def require_supported(texts: Iterable[str], place: str) -> None:
    """Argo CD passes over an option that it does not know. So do we, unless it was clearly meant to keep an object."""
    for text in map(str.strip, texts):
        name, _, value = text.partition("=")
        problems = SYNC_OPTIONS.refusals({name: value})
        meant = _KEEP_OPTIONS.get(text.lower().replace(":", "=").replace(" ", ""), text)
        if meant != text:
            problems.append(f"the sync option {text} would protect nothing; write {meant}")
        require_none(problems, place)
