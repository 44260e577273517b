"""Evaluates jsonnet in a child process, because a program may loop or take all memory."""

import asyncio
import importlib.util
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from kubebus_engine.core.errors import RunFailed
from kubebus_engine.manifests.files import Document, parse_text
from kubebus_engine.sources.fetch.archives import path_inside
from kubebus_engine.sources.processes import scratch
from kubebus_engine.sources.render.job import Job
from kubebus_engine.sources.spec import Jsonnet

_CHILD = Path(__file__).with_name("jsonnet_child.py")


async def render_jsonnet(job: Job, options: Jsonnet, files: Sequence[Path]) -> list[Document]:
    if not files:
        return []
    module = importlib.util.find_spec("_jsonnet")
    assert module and module.origin, "the jsonnet package is a dependency"
    request = {
        "module_folder": str(Path(module.origin).parent),
        "root": str(job.root),
        "search": [str(path_inside(job.root, each)) for each in reversed(options.libs)] + [str(job.folder)],
        "files": list(map(str, files)),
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
