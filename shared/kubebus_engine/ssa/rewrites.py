"""Leaves alone an immutable field that admission rewrote when the object was created, such as a Job's image.

Applying the original value again is refused, exactly as a real change would be. A dry run of creating the object
tells the two apart: if admission makes the live value out of the target's, then nothing has changed.
"""

from collections.abc import Iterator

from cachetools import LRUCache

from kubebus_engine.client.protocol import Cluster
from kubebus_engine.core import fields
from kubebus_engine.core.annotations import with_metadata
from kubebus_engine.core.errors import ApiError
from kubebus_engine.core.fields import ABSENT, Difference
from kubebus_engine.core.objects import Manifest, dig, key_of, same_json
from kubebus_engine.ssa.refusals import causes_of, names_of

# By the object's uid. It saves requests only: whatever is forgotten is found out again.
_KNOWN: LRUCache[str, list[Difference]] = LRUCache(4096)
_LONGEST_PREFIX = 40


def with_known_rewrites(target: Manifest, live: Manifest) -> Manifest:
    """The target, with the live value of each field that is known to have been rewritten."""
    for path, wanted, found in _KNOWN.get(dig(live, "metadata", "uid"), ()):
        if same_json(fields.lookup(target, path), wanted) and same_json(fields.lookup(live, path), found):
            target = fields.replaced(target, path, found)
    return target


async def learn_rewrites(cluster: Cluster, target: Manifest, live: Manifest, refusal: ApiError) -> None:
    """Finds out which of the refused fields were rewritten, for `with_known_rewrites`. Writes nothing."""
    if not (changes := list(_refused_changes(target, live, refusal))):
        return
    # Under its own name the server would answer only that it exists.
    prefix = key_of(target).name[:_LONGEST_PREFIX].rstrip("-.") + "-"
    try:
        created = await cluster.create(with_metadata(target, name=None, generateName=prefix), dry_run=True)
    except ApiError:
        return
    if rewrites := [each for each in changes if same_json(fields.lookup(created, each.path), each.found)]:
        uid, paths = live["metadata"]["uid"], {each.path for each in rewrites}
        _KNOWN[uid] = [each for each in _KNOWN.get(uid, ()) if each.path not in paths] + rewrites


def _refused_changes(target: Manifest, live: Manifest, refusal: ApiError) -> Iterator[Difference]:
    """What the apply would change in the fields that the server has named."""
    refused = {cause.names for cause in causes_of(refusal)}
    owned = fields.union(dig(live, "metadata", "managedFields", default=[]))
    for change in fields.differences(target, live, owned) if refused else ():
        # An apply leaves other fields in place, except in a map that is owned as a whole, such as `nodeSelector`.
        is_changed = change.wanted is not ABSENT or fields.subset(owned, change.path[:-1]) == {}
        if is_changed and any(names_of(change.path)[: len(names)] == names for names in refused):
            yield change
