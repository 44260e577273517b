"""Chooses the roots to render. Only three kinds can be costly; every other root always runs.

Both sides take each step together, because a root that differs between them shows only once its parent has run.
"""

import json
import re
from collections.abc import Iterator, Sequence

from kubebus.plan.comparison import Wanted
from kubebus.plan.git.side import is_argo_cd_input
from kubebus.plan.roots.footprints import Footprints, Paths, named_paths
from kubebus_engine import Key, Manifest, dig, key_of
from kubebus_engine.core.argo_cd import APPLICATION, APPLICATION_SET, project_of
from kubebus_engine.sources.render.tree import EVERYTHING

_APPLICATION, _SET = APPLICATION.group_kind, APPLICATION_SET.group_kind
_SUMMARY = ("config.projectsveltos.io", "ClusterSummary")
_PROFILE_LABELS = ("projectsveltos.io/cluster-profile-name", "projectsveltos.io/profile-name")
_TEMPLATED_NAME = re.compile(r'"name": "[^"]*\{\{')
_MAY_BE_DEPLOYED = re.compile(r"(?!\.).*\.(?:ya?ml|json|jsonnet|libsonnet|tpl)")  # a top folder such as .github is not


class Selection:
    """`chosen` are rendered. Of those, the change reaches `touched`, and `parents` may give further roots.

    No root reads the changed files that are `unread`. The `unopened` roots read other repositories, and are not chosen.
    """

    def __init__(self, changed: set[str], footprints: Sequence[Footprints], *, everything: bool) -> None:
        self.chosen: set[Key] = set()
        self.touched: set[Key] = set()
        self.parents: set[Key] = set()
        self.lookalikes: set[str] = set()  # other repositories, in which a source names a path that has changed here
        self.unread: list[str] = []
        self.unopened: list[Key] = []
        self._files = sorted(filter(_MAY_BE_DEPLOYED.fullmatch, changed))
        self._changed, self._footprints, self.everything = Paths(changed), footprints, everything
        self._judged: dict[Key, object] = {}
        self._looked_for: set[Key] = set()

    def skips(self, root: Manifest) -> bool:
        key = key_of(root)
        return key.group_kind in (_APPLICATION, _SET, _SUMMARY) and key not in self.chosen

    async def widen(self, base: Wanted, head: Wanted) -> bool:
        """Whether more roots have been chosen."""
        count, edits = len(self.chosen), _edited_inputs(base, head)
        for key in sorted(base.roots.keys() | head.roots.keys()):
            forms = [side.roots[key].manifest if key in side.roots else None for side in (base, head)]
            if self._judged.get(key) != (forms, edits):
                self._judged[key] = forms, edits
                await self._judge(key, forms, edits)
        if len(self.chosen) == count:
            await self._add_neighbours(base, head)
        if len(self.chosen) == count:
            await self._look_elsewhere(base, head)
        return len(self.chosen) > count

    async def _judge(self, key: Key, forms: list[Manifest | None], edits: list[Manifest]) -> None:
        root, files = forms[1] or forms[0] or {}, self._footprints[bool(forms[1])]
        is_touched = forms[0] != forms[1] or any(_concerns(each, root) for each in edits)
        is_parent = may_differ = False
        if key.group_kind == _APPLICATION:
            may_differ = self._changed.meet(await files.reads(root))
            is_parent = await files.may_give_roots(root)
        elif key.group_kind == _SET:
            spec = json.dumps(root.get("spec"))
            urls = re.findall(r'"repoURL": "([^"]*)"', spec)
            is_parent = '"git": {' not in spec or any("{{" in each or files.is_ours(each) for each in urls)
        if key.group_kind in (_APPLICATION, _SET):
            is_touched = is_touched or self._changed.meet(await files.own_paths(root))
            near = (source for source, path in named_paths(root) if path != EVERYTHING and self._changed.meet([path]))
            others = {str(each.get("repoURL")) for each in near if not files.is_ours(each.get("repoURL"))}
            self.lookalikes.update(url for url in others if "{{" not in url and not files.has_stand_in(url))
        (self.touched.add if is_touched else self.touched.discard)(key)
        self.parents |= {key} if is_parent else set()
        if is_touched or is_parent or may_differ or self.everything:
            self.chosen.add(key)

    async def _look_elsewhere(self, base: Wanted, head: Wanted) -> None:
        """If no root reads a changed file, its Application may be in another repository. That is worth a download."""
        unread = self._files
        for side, files in zip((base, head), self._footprints, strict=True):
            claimed: set[str] = set()
            for key, root in side.roots.items() if unread else ():
                claimed |= await files.claims(root.manifest) if key.group_kind in (_APPLICATION, _SET) else set()
            names = {(key.kind, key.name) for key in side.reads}
            unread = [
                path
                for path in unread
                if not (Paths([path]).meet(claimed) or files.mentions.meet([path]))
                and names.isdisjoint(key_of(each.manifest)[1::2] for each in files.side.documents_in(path))
            ]
        waiting = ((key, root) for key, root in head.roots.items() if key not in self.chosen)
        elsewhere = [key for key, root in waiting if self._footprints[1].reads_other_repository(root.manifest)]
        self.unread, self.unopened = unread, sorted(elsewhere)
        if unread and not self.lookalikes:  # or else the other repository is likely to be this one
            self.parents.update(elsewhere)
            self.chosen.update(elsewhere)

    async def _add_neighbours(self, base: Wanted, head: Wanted) -> None:
        """Untouched roots that a chosen one may meet: they want the same object, or give it an input."""
        waiting = {key: root.manifest for key, root in head.roots.items() if key not in self.chosen}
        summaries = [root.manifest for key, root in head.roots.items() if key in self.chosen and key[:2] == _SUMMARY]
        for key, manifest in waiting.items():
            if key.group_kind == _SUMMARY and any(_is_related(manifest, each) for each in summaries):
                self.chosen.add(key)
        moved = {place[1] for place in base.places.keys() ^ head.places.keys()}
        inputs = {key for side in (base, head) for key in side.reads}
        keys = {key for key in (moved | inputs) - self._looked_for if key.group_kind not in (_APPLICATION, _SUMMARY)}
        self._looked_for |= keys
        for key, manifest in waiting.items() if keys else ():
            if key.group_kind == _APPLICATION and await self._footprints[1].may_deploy(manifest, keys):
                self.chosen.add(key)


def _edited_inputs(base: Wanted, head: Wanted) -> list[Manifest]:
    """Each form of the objects in our own cluster that differ between the sides, but for those that we choose among."""
    keys = (key for key in base.home.keys() | head.home.keys() if key.group_kind not in (_APPLICATION, _SET, _SUMMARY))
    edited = sorted(key for key in keys if base.home.get(key) != head.home.get(key))
    forms = [side.home[key] for key in edited for side in (base, head) if key in side.home]
    if any(each["kind"] == "AppProject" for each in forms):  # a global project's rules go to every other
        forms += [each for each in head.home.values() if dig(each, "data", "globalProjects")]
    has_profiles = any(key.group_kind == _SUMMARY for key in head.roots)
    return [each for each in forms if has_profiles or each["kind"] == "AppProject" or is_argo_cd_input(each)]


def _concerns(edited: Manifest, root: Manifest) -> bool:
    name = key_of(edited).name
    if key_of(root).group_kind == _SUMMARY:
        spec = json.dumps(root.get("spec"))
        return json.dumps(name) in spec or bool(_TEMPLATED_NAME.search(spec))
    if key_of(root).group != _APPLICATION[0]:
        return False
    if edited["kind"] == "AppProject":
        return name == project_of(root.get("spec"))
    return is_argo_cd_input(edited)


def _is_related(summary: Manifest, chosen: Manifest) -> bool:
    """On one cluster, a profile may wait for another, or want the same release or objects."""

    def cluster(each: Manifest) -> tuple[object, ...]:
        return dig(each, "spec", "clusterNamespace"), dig(each, "spec", "clusterName")

    def releases(each: Manifest) -> Iterator[object]:
        charts = dig(each, "spec", "clusterProfileSpec", "helmCharts", default=())
        return ((dig(chart, "releaseNamespace"), dig(chart, "releaseName")) for chart in charts)

    def has_manifests(each: Manifest) -> bool:
        return any(dig(each, "spec", "clusterProfileSpec", field) for field in ("policyRefs", "kustomizationRefs"))

    if cluster(summary) != cluster(chosen):
        return False
    names = [dig(summary, "metadata", "labels", label) for label in _PROFILE_LABELS]
    awaited = dig(chosen, "spec", "clusterProfileSpec", "dependsOn", default=())
    own = list(releases(summary))
    may_share = not own or (has_manifests(summary) and has_manifests(chosen))
    return may_share or any(each in names for each in awaited) or any(each in own for each in releases(chosen))
