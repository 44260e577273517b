"""The two ways to render: here, or in a child process that has limits."""

import copy
from collections.abc import Mapping
from typing import Any

from kubebus_templates import pool
from kubebus_templates.request import Functions, Request, tagged


def render(
    source: str, data: Any, *, functions: Functions = Functions.BUILTIN, resources: Mapping[str, Any] | None = None
) -> str:
    """Renders one of our own templates in this process, where neither time nor memory is bounded.

    `data` is JSON data, and is never changed. A missing key is an error. `resources` maps identifiers to objects, and
    turns on `getResource` and its family.
    """
    if "{{" not in source:
        return source
    # Imported late, so that a worker that only renders users' templates never holds gotpl.
    from kubebus_templates.interpreter import execute

    if functions is not Functions.BUILTIN or resources is not None:
        data, resources = copy.deepcopy(data), copy.deepcopy(resources)
    return execute(Request(source, data, functions, resources))


async def render_isolated(
    source: str,
    data: Any,
    *,
    functions: Functions = Functions.BUILTIN,
    resources: Mapping[str, Any] | None = None,
    strict: bool = True,
    zero: bool = False,
    variant: int = 0,
) -> str:
    """Like `render`, for a user's template: one that loops or allocates without bound is a `TemplateError`.

    Unless it is `strict`, a missing key gives `<no value>`, as it does by default in Go. `zero` is Go's
    `missingkey=zero`, which differs from that only in a TextMap.
    Renderings with the `variant` 1 and 2 are for comparing: `now`, `ago` and `randInt` are sure to differ in them.
    """
    if "{{" not in source:
        return source
    if functions is Functions.ARGO_CD:
        data = tagged(data, zero and not strict)
    return await pool.run(Request(source, data, functions, resources, strict, variant))
