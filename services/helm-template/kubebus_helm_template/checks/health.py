"""`validateHealths`: objects on the managed cluster that must exist, and satisfy a CEL rule."""

import asyncio
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from kubebus_engine import (
    Client,
    InputError,
    Manifest,
    Requirement,
    RunFailed,
    Selector,
    UnknownKind,
    key_of,
    run_process,
    scratch,
)
from kubebus_helm_template.models import HealthCheck, LabelFilter
from kubebus_runtime import Kind, Stalled

_RULE_SECONDS = 20
_AT_ONCE = asyncio.Semaphore(2)


async def first_unhealthy(client: Client, checks: Sequence[HealthCheck]) -> str | None:
    for check in checks:
        try:
            problem = await _problem(client, check)
        except InputError as error:
            raise Stalled("InvalidSpec", f"health check {check.name}: {error}") from None
        if problem:
            return f"health check {check.name}: {problem}"
    return None


async def _problem(client: Client, check: HealthCheck) -> str | None:
    if not (check.version and check.kind):
        raise InputError("it needs a version and a kind")
    kind = Kind(f"{check.group}/{check.version}".lstrip("/"), check.kind)
    try:
        objects = await client.list(kind, check.namespace, selector=selector_of(check.label_filters))
    except UnknownKind:
        return None  # as in Sveltos
    if not objects:
        return f"no {check.kind} matches"
    return await failing_object(check, objects) if check.evaluate_cel else None


def selector_of(filters: Sequence[LabelFilter]) -> Selector:
    return Selector(
        tuple(
            Requirement(
                each.key,
                frozenset([each.value]) if each.operation in ("Equal", "Different") else None,
                negated=each.operation in ("Different", "DoesNotHave"),
            )
            for each in filters
        )
    )


async def failing_object(check: HealthCheck, objects: list[Manifest]) -> str | None:
    with scratch() as folder:
        job = {"rules": [rule.model_dump() for rule in check.evaluate_cel], "objects": objects}
        (folder / "job.json").write_text(json.dumps(job))
        command = [sys.executable, "-P", str(Path(__file__).with_name("cel_rules.py")), str(folder / "job.json")]
        env = {name: value for name, value in os.environ.items() if name.startswith("PYTHON")}
        try:
            async with _AT_ONCE:
                verdict = json.loads((await run_process(command, folder, env, _RULE_SECONDS)).read_bytes())
        except RunFailed:
            return f"its rules did not finish within {_RULE_SECONDS} s and 1 GiB"
    if "invalid" in verdict:
        raise InputError(verdict["invalid"])
    return f"{key_of(objects[verdict['index']])} is not healthy: {verdict['why']}" if verdict else None
