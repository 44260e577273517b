"""Evaluates jsonnet in a child process, because a program may loop or take all memory."""

import asyncio
import importlib.util
import json
import posixpath
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from kubebus_engine.core.errors import RunFailed, UnsupportedSource
from kubebus_engine.manifests.files import Document, parse_text, read_text
from kubebus_engine.sources.fetch.archives import path_inside
from kubebus_engine.sources.processes import scratch
from kubebus_engine.sources.render.job import Job
from kubebus_engine.sources.render.tree import EVERYTHING, Inputs
from kubebus_engine.sources.spec import Jsonnet

_CHILD = Path(__file__).with_name("jsonnet_child.py")
# An import takes only a literal, so this finds each one, and some more in comments.
_IMPORT = re.compile(r"""\bimport(str|bin)?(?=(?:\s|(?:#|//)[^\n]*\n|(?>/\*.*?\*/))*+@?(["'])([^\n]*?)\2)""", re.DOTALL)


def add_imports(inputs: Inputs, path: str, options: Jsonnet, files: Sequence[str]) -> None:
    """Adds each place where an import is looked for."""
    tree, seen = inputs.tree, set[str]()
    search = [path, *(inputs.reach(each) for each in options.libs)] if files else []
    waiting = [(posixpath.dirname(each), inputs.add(each)) for each in files]
    texts = [("", each.value) for each in (*options.ext_vars, *options.tlas) if each.code]
    while waiting or texts:
        if waiting and (file := tree.root / (last := waiting.pop())[1]).is_file():
            texts.append((last[0], read_text(file, last[1])))
        folder, text = texts.pop() if texts else ("", "")
        for raw, _, name in _IMPORT.findall(text):
            if "\\" in name:
                inputs.add(EVERYTHING)
            for found in (inputs.look_for(name, start) for start in (folder, *search)):
                if found and not raw and found not in seen:
                    seen.add(found)
                    waiting.append((posixpath.dirname(found), found))


async def render_jsonnet(job: Job, options: Jsonnet, files: Sequence[Path]) -> list[Document]:
    if not files:
        return []
    if "jsonnet" in job.context.disabled:
        raise UnsupportedSource(f"{job.name_of(files[0])} is jsonnet, and jsonnet.enable in argocd-cm is false")
    module = importlib.util.find_spec("_jsonnet")
    assert module and module.origin, "the jsonnet package is a dependency"
    request = {
        "module_folder": str(Path(module.origin).parent),
        "root": str(job.root),
        "search": [str(path_inside(job.root, each)) for each in reversed(options.libs)] + [str(job.folder)],
        "files": {str(each): read_text(each, job.name_of(each)) for each in files},
        "variables": {
            "ext_vars": {each.name: each.value for each in options.ext_vars if not each.code},
            "ext_codes": {each.name: each.value for each in options.ext_vars if each.code},
            "tla_vars": {each.name: each.value for each in options.tlas if not each.code},
            "tla_codes": {each.name: each.value for each in options.tlas if each.code},
        },
    }
    with scratch() as folder:
        (folder / "request.json").write_text(json.dumps(request))
        command = [str(Path(sys.executable).resolve()), "-I", "-S", str(_CHILD), str(folder / "request.json")]
        reads = [job.root, _CHILD, Path(module.origin).parent, Path(sys.base_prefix)]
        try:
            outputs = json.loads((await job.programs.render(command, folder, {}, reads)).read_bytes())
        except RunFailed as error:
            raise job.failure("jsonnet", error) from None
    named = zip(map(job.name_of, files), outputs, strict=True)
    return await asyncio.to_thread(lambda: [each for name, text in named for each in parse_text(text, name, job.warn)])
