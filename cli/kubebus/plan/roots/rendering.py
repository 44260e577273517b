"""The workers' run over one side, and the question of which of its files are roots in their own right."""

from kubebus.plan.comparison import Root, Wanted
from kubebus.plan.mentions import worker_of
from kubebus.plan.roots.footprints import Footprints, Paths
from kubebus.plan.roots.inputs import Inputs
from kubebus_engine import InputError, Key
from kubebus_runtime.offline.outputs import portable
from kubebus_runtime.offline.run import OfflineRun

# `kubebus render` prints these for a profile, but no cluster has them.
_NO_OBJECTS = (("kubebus.dev", "RenderedChart"), ("kubebus.dev", "RenderedManifests"))


class Rendering:
    def __init__(self, run: OfflineRun, footprints: Footprints, inputs: Inputs) -> None:
        self.run, self.footprints, self._inputs = run, footprints, inputs
        self.files = {(each.source, inputs.key_for(each.manifest)) for each in footprints.side.documents}
        self._refused: dict[Key, Root] = {}  # no API server would take them

    async def add_documents(self) -> None:
        inputs = self._inputs
        for document in inputs.documents(self.footprints.side):
            try:
                await self.run.add(document, inputs.namespace_for(document.manifest))
            except InputError as error:
                if worker_of(document.manifest):
                    refused = Root(document.manifest, (), str(error), (), document.source)
                    self._refused[inputs.key_for(document.manifest)] = refused

    def wanted(self) -> Wanted:
        objects, ran = [each for each in self.run.objects() if each.key[:2] not in _NO_OBJECTS], self.run.roots()
        # As they were given or rendered, without the finalizers and the status that a pass adds.
        home = {key: portable(each) for key, each in self.run.given.items()}
        home |= {each.key: each.volatile.hide(each.manifest) for each in objects if not each.cluster}
        roots = dict(self._refused)
        for key, via in self.run.lineage().items():
            file = self.run.origins[key].source if key in self.run.origins and not via else ""
            roots[key] = Root(home[key], via, *((ran[key].error, ran[key].notes) if key in ran else ("", ())), file)
        reads = {key for each in ran.values() if each.key.group != "argoproj.io" for key in each.reads}
        return Wanted(roots, objects, home, reads - home.keys())

    async def withdraw_raw_material(self, own: Wanted, other: Wanted, twin: "Rendering", *, is_base: bool) -> bool:
        """Takes out each root that is only another's input, and says whether there was one.

        A kustomization may give it another name. Or its parent deploys it on the other side, and leaves it out here.
        A new parent is different: it takes over what has been applied by hand.
        """
        found = {key: root for key, root in own.roots.items() if root.file and key not in self._refused}
        raw = set()
        for key, root in found.items():
            via = other.roots[key].via if key in other.roots and (root.file, key) in twin.files else ()
            is_left_out = via and (via[-1] in own.roots or not is_base)
            if is_left_out and not any(each in own.roots and own.roots[each].error for each in via):
                raw.add(key)
        renamed = [(key, root) for key, root in own.roots.items() if root.via and key not in self.run.origins]
        for child, root in renamed if found else ():
            if root.via[-1].kind == "Application":
                reads = await self.footprints.reads(own.roots[root.via[-1]].manifest)
                namesakes = (key for key in found if key.kind == child.kind and key.name in child.name)
                raw |= {key for key in namesakes if key not in root.via and Paths([found[key].file]).meet(reads)}
        for key in raw:
            self.run.withdraw(key)
        return bool(raw)
