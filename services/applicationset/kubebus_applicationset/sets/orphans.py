"""Which stages keep their elements although their Stage is gone, as after `--cascade=orphan`. Pure functions.

The Stage's last pass notes that on the set, and not on the pipeline. The set is written by compare-and-set, so a
pipeline's pass that has missed the note cannot remove the elements.
"""

from collections.abc import Mapping

from pydantic import TypeAdapter, ValidationError

from kubebus_engine import annotation, dig, with_metadata
from kubebus_runtime import Manifest

_ORPHANED = "kubebus.dev/orphaned-stages"
_UIDS_BY_STAGE = TypeAdapter(dict[str, str])


def orphans_of(application_set: Manifest | None) -> dict[str, str]:
    """By stage name, the UID of the Stage that was deleted."""
    try:
        return _UIDS_BY_STAGE.validate_json(annotation(application_set, _ORPHANED))
    except ValidationError:
        return {}  # absent, or edited by hand


def with_orphans(application_set: Manifest, orphans: Mapping[str, str]) -> Manifest:
    if orphans == orphans_of(application_set):
        return application_set
    annotations = dict(dig(application_set, "metadata", "annotations", default={}))
    if orphans:
        annotations[_ORPHANED] = _UIDS_BY_STAGE.dump_json(dict(orphans)).decode()
    else:
        del annotations[_ORPHANED]
    return with_metadata(application_set, annotations=annotations)
