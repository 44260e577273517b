"""A profile's four lists of checks: objects on the managed cluster that must satisfy a CEL rule or a Lua script."""

import asyncio
import contextlib
import json
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from kubebus_engine import Cluster, InputError, Manifest, Selector, UnknownKind, key_of, redact
from kubebus_engine.core.errors import RunFailed
from kubebus_engine.core.objects import epoch
from kubebus_engine.core.secrets import secret_values
from kubebus_engine.core.selectors import Requirement
from kubebus_engine.lua.sandbox import LuaError
from kubebus_engine.sources.processes import run_process, scratch
from kubebus_helm_template.fields.checks import HealthCheck, LabelFilter
from kubebus_helm_template.helm.managed import ManagedCluster
from kubebus_helm_template.inputs import lua
from kubebus_helm_template.models import Feature
from kubebus_runtime import Condition, Halt, Kind, Stalled, Watch

_RULE_SECONDS = 20
_RETRY_AGE = 20  # the other lists are retried as a health check of this age is
_AT_ONCE = asyncio.Semaphore(2)


async def require_checks(cluster: ManagedCluster, field: str, feature: Feature, entry: Manifest) -> None:
    """Raises Halt unless the feature's checks in the list `field` pass. `entry` is the feature's status."""
    scope, remote = cluster.scope, cluster.client.watching(Watch.ALL)
    for check in scope.spec.checks(field, feature):
        name = f"{'health check' if field == 'validateHealths' else field} {check.name}"
        try:
            if not (check.version and check.kind):
                raise InputError("it needs a version and a kind")
            problem = None if scope.reader.is_preview else await _problem(remote, check, field)
        except InputError as error:
            raise Stalled("InvalidSpec", f"{name}: {error}") from None
        if problem:
            # Most things come up soon after they are installed, so the first polls are close together.
            age = time.time() - epoch(entry.get("lastAppliedTime")) if field == "validateHealths" else _RETRY_AGE
            longest = cluster.clusters.settings.recheck_seconds
            delay = longest if remote.is_watched else min(max(2.0, age / 2), longest)
            raise Halt(Condition.failed("Unhealthy", f"{name}: {problem}"), delay)


async def _problem(client: Cluster, check: HealthCheck, field: str) -> str | None:
    kind = Kind(f"{check.group}/{check.version}".lstrip("/"), check.kind)
    try:
        await client.is_namespaced(kind)
        objects = await client.list(kind, check.namespace, selector=selector_of(check.label_filters))
    except UnknownKind as unknown:
        with contextlib.suppress(UnknownKind):
            served = await client.served_kind(kind.group_kind)
            return f"the cluster serves {kind.kind} as {served.api_version}, and not as {kind.api_version}"
        return None if field == "postDeleteChecks" else str(unknown)  # the kind may have gone with its chart
    if not objects:
        return None if "Delete" in field else f"no {check.kind} matches"
    for each in objects if check.script else ():
        try:
            why = await lua.unhealthy(check.script, each)
        except LuaError as error:  # often over a status that is not there yet, so it is tried again
            why = f"its script failed: {error}"
        if why:
            return f"{key_of(each)} is not healthy: {redact(why, secret_values(each))}"
    return await failing_object(check, objects) if check.evaluate_cel else None


def selector_of(filters: Sequence[LabelFilter]) -> Selector:
    def requirement(each: LabelFilter) -> Requirement:
        values = frozenset([each.value]) if each.operation in ("Equal", "Different") else None
        return Requirement(each.key, values, negated=each.operation in ("Different", "DoesNotHave"))

    return Selector(tuple(map(requirement, filters)))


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
