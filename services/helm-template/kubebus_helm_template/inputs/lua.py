"""A profile's Lua scripts, in the engine's sandbox: health checks, and sources that compute their manifests."""

import asyncio
import base64
import json
from functools import cache
from pathlib import Path
from typing import Any

from kubebus_engine import Manifest, run_lua
from kubebus_engine.lua.sandbox import LuaError, LuaModule
from kubebus_helm_template.inputs.scope import Rendered, Scope


async def unhealthy(script: str, manifest: Manifest) -> str | None:
    """Why the object is not healthy. Raises LuaError."""
    verdict = await _evaluate(script, manifest, {"obj": manifest, "metrics": {}})
    return None if verdict.get("healthy") is True else str(verdict.get("message") or "its script says so")


async def manifest_text(scope: Scope, script: str, path: str, *, from_secret: bool) -> Rendered:
    resources, decoys = await scope.resources()
    try:
        text = await _text(script, resources)
    except LuaError as error:
        problem = "the script fails; the cause could quote the Secret" if from_secret else str(error)
        raise scope.invalid(path, problem, "InvalidSource") from None
    try:
        return Rendered(text, text if resources == decoys else await _text(script, decoys))
    except LuaError:
        return Rendered(text, "")


async def _text(script: str, resources: Manifest) -> str:
    text = (await _evaluate(script, resources, {"resources": resources})).get("resources")
    if not isinstance(text, str):
        raise LuaError("evaluate must return a table whose `resources` is text")
    return text


async def _evaluate(script: str, argument: Manifest, names: Manifest) -> Manifest:
    source = f'require("sveltos"); {script}'  # on the first line, so that errors keep their line numbers
    result: Any = await asyncio.to_thread(
        run_lua, source, globals=names, call="evaluate", args=[argument], modules=_modules()
    )
    if not isinstance(result, dict):
        raise LuaError("evaluate must return a table")
    return result


@cache
def _modules() -> dict[str, LuaModule]:
    return {
        "sveltos": Path(__file__).with_name("sveltos.lua").read_text(encoding="utf-8"),
        "json": {"encode": json.dumps, "decode": json.loads},
        "base64": {"decode": base64.b64decode},
    }
