"""Kustomizations of roots, which a team applies with `kubectl apply -k`. Their patches change what the roots say."""

import asyncio
import re
from collections.abc import Sequence

from kubebus.plan.git.side import file_key, folders_of, is_below
from kubebus.plan.result import Failure
from kubebus.plan.roots.footprints import Footprints, Paths
from kubebus.plan.roots.inputs import Inputs
from kubebus_engine import SourceError
from kubebus_engine.manifests.files import Document
from kubebus_engine.sources.spec import KUSTOMIZATION_FILES

# A line that starts with any other field than these.
_CHANGES_OBJECTS = re.compile(r"^(?!(?:apiVersion|kind|metadata|resources|bases)\b)[\"'{a-zA-Z]", re.MULTILINE)


async def build_kustomizations(inputs: Inputs, sides: Sequence[Footprints]) -> None:
    """Puts what each gives in place of the documents that it reads. One that would download is left as its files."""
    tops = [await _tops(each, inputs.folders) for each in sides]
    built = await asyncio.gather(*(_build(side, own) for side, own in zip(sides, tops, strict=True)))
    changed = Paths(inputs.changed)
    for file in sorted({*tops[0], *tops[1]}):
        is_touched = any(changed.meet(each.get(file, ())) for each in tops)
        before, after = (str(each[file]) if isinstance(each.get(file), SourceError) else "" for each in built)
        if before or after:
            inputs.errors += [Failure.of(file_key(file), before, after)] * is_touched
            for side, own in zip(sides, tops, strict=True):
                raw = (each for each in side.side.documents if _is_read(each.source, own.get(file, frozenset())))
                inputs.unknown.update(inputs.key_for(each.manifest) for each in raw if is_touched)
            continue
        inputs.preferred.update([file] * is_touched)
        for side, own, outputs in zip(sides, tops, built, strict=True):
            if isinstance(documents := outputs.get(file), list):
                kept = [each for each in side.side.documents if each.line == 0 or not _is_read(each.source, own[file])]
                side.side.documents = kept + documents


async def _tops(side: Footprints, folders: Sequence[str]) -> dict[str, frozenset[str]]:
    """Each kustomization that changes roots and is no other's base, with what it reads."""
    files = {
        path.rpartition("/")[0]: path for path in side.side.tree.files if path.rpartition("/")[2] in KUSTOMIZATION_FILES
    }
    if not any(folder in files for path in side.side.mentions() for folder in folders_of(path)):
        return {}
    found = {}
    for folder, file in files.items():
        if is_below(file, folders) and side.mentions.meet(reads := await side.folder_reads(folder)):
            found[file] = reads
    return {
        file: reads
        for file, reads in found.items()
        if not any(other != file and _is_read(file, theirs) for other, theirs in found.items())
        and not side.downloads(reads)
        and any(_CHANGES_OBJECTS.search(side.text(each)) for each in side.files_in(reads) if each in files.values())
    }


async def _build(side: Footprints, tops: dict[str, frozenset[str]]) -> dict[str, list[Document] | SourceError]:
    async def one(file: str) -> list[Document] | SourceError:
        try:
            return [Document(each, file, 0) for each in await side.render(file.rpartition("/")[0])]
        except SourceError as error:
            return error

    return dict(zip(tops, await asyncio.gather(*map(one, tops)), strict=True))


def _is_read(file: str, reads: frozenset[str]) -> bool:
    return file in reads or not reads.isdisjoint(folders_of(file))
