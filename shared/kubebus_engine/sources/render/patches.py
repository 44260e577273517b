"""Applies kustomize patches to objects that are rendered already."""

import asyncio
from collections import Counter, defaultdict

from kubebus_engine.core.errors import RunFailed
from kubebus_engine.core.objects import Key, Manifest, dig, key_of, merge_patch
from kubebus_engine.manifests.files import read_text
from kubebus_engine.manifests.yaml_dump import dump_yaml
from kubebus_engine.manifests.yaml_load import load_documents
from kubebus_engine.sources.processes import scratch
from kubebus_engine.sources.render.kustomize import run_kustomize
from kubebus_engine.sources.settings import Programs


async def patched(
    programs: Programs, objects: list[Manifest], patches: list[Manifest], in_order: bool
) -> list[Manifest]:
    kustomization: Manifest = {"resources": ["manifests.yaml"], "patches": patches}
    kustomization |= {"sortOptions": {"order": "fifo"}} if in_order else {}
    batches = _batches([_with_name(each) for each in objects])
    return [_without_stand_in_name(each) for batch in batches for each in await _built(programs, batch, kustomization)]


async def _built(programs: Programs, batch: list[Manifest], kustomization: Manifest) -> list[Manifest]:
    with scratch() as folder:
        text = await asyncio.to_thread("---\n".join, map(dump_yaml, batch))
        (folder / "manifests.yaml").write_text(text, encoding="utf-8")
        (folder / "kustomization.yaml").write_text(dump_yaml(kustomization), encoding="utf-8")
        try:
            output = read_text(await run_kustomize(programs, folder, folder), "the patched objects")
        except RunFailed as error:
            raise RunFailed(f"cannot apply the patches: {str(error).removeprefix('error: ')}") from None
    return await asyncio.to_thread(lambda: [each for _, each in load_documents(output, "the patched objects")])


def _batches(rendered: list[Manifest]) -> list[list[Manifest]]:
    """kustomize refuses two objects of one name, but a hook may share its name with another hook or an object."""
    seen, batches = Counter[Key](), defaultdict[int, list[Manifest]](list)
    for manifest in rendered:
        key = key_of(manifest)
        key = key._replace(namespace=key.namespace or "default")
        batches[seen[key]].append(manifest)
        seen[key] += 1
    return list(batches.values())


def _with_name(manifest: Manifest) -> Manifest:
    """kustomize needs a name, so an object's `generateName` stands in for one."""
    prefix = dig(manifest, "metadata", "generateName")
    return merge_patch(manifest, {"metadata": {"name": prefix}}) if prefix and not key_of(manifest).name else manifest


def _without_stand_in_name(manifest: Manifest) -> Manifest:
    stands_in = key_of(manifest).name == dig(manifest, "metadata", "generateName")
    return merge_patch(manifest, {"metadata": {"name": None}}) if stands_in else manifest
