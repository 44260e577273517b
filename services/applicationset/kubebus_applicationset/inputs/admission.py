"""Whether a Promotion may run. The worker decides that, and the commands ask the same before they make one."""

import difflib
from collections.abc import Mapping, Sequence

from kubebus_applicationset.inputs.feeds import Feeds, tags_in
from kubebus_applicationset.models import API_VERSION, CDPipeline, Stage, Tag
from kubebus_applicationset.promotions.automation import is_deployable, latest_of
from kubebus_applicationset.promotions.gates import AUTOTESTS, CRON_JOB, check_gates
from kubebus_applicationset.promotions.ledger import stable_tag
from kubebus_applicationset.promotions.promotion import Promotion, PromotionSpec
from kubebus_applicationset.promotions.queue import successes
from kubebus_engine import key_of
from kubebus_engine.core.wording import listed
from kubebus_runtime import Kind, Manifest, Reader, Stalled, Waiting

_STAGE_DEPLOY = Kind(API_VERSION, "CDStageDeploy")
TEKTON_DRIVES = "this cluster serves CDStageDeploy, so EDP's codebase operator and Tekton deploy; use EDP's portal"


async def tekton_drives(reader: Reader) -> bool:
    """A cluster in memory serves every kind, so with only files to go by, it is we who drive."""
    return reader.sees_live_cluster and await reader.serves(_STAGE_DEPLOY)


def check_stage(stage: Stage, pipeline: CDPipeline) -> None:
    """Raises Stalled for a slip that would let a tag past a gate or a Stage."""
    check_gates(stage)
    spec = pipeline.spec
    unpromoted = sorted(set(spec.applications) - set(spec.applications_to_promote))
    for name in sorted(set(spec.applications_to_promote) - set(spec.applications)):
        # A name that resembles no application is one that has left the pipeline, which is harmless.
        if meant := difflib.get_close_matches(name.lower(), unpromoted, 1):
            problem = f"{pipeline.key}: spec.applicationsToPromote has {name}, which spec.applications lacks"
            raise Stalled("UnknownApplication", f"{problem}; did you mean {meant[0]}? If not, remove it")


async def require_autotests(stage: Stage, reader: Reader) -> None:
    for gate in stage.spec.quality_gates:
        if gate.quality_gate_type == AUTOTESTS and not await reader.get(CRON_JOB, gate.autotest_name):
            key = CRON_JOB.key(gate.autotest_name, stage.metadata.namespace)
            raise Waiting("AutotestMissing", f"a gate runs {key}, which does not exist; create it, with suspend: true")


async def admitted_tags(spec: PromotionSpec, feeds: Feeds, earlier: Sequence[Promotion]) -> dict[str, Tag]:
    """Each tag as its stream has it. Raises Stalled or Waiting with the reason to refuse."""
    applications = feeds.pipeline.spec.applications
    if unknown := sorted(spec.tags.keys() - set(applications)):
        problem = f"CDPipeline {spec.pipeline} has no application {unknown[0]}; it has {listed(applications, 8)}"
        raise Stalled("UnknownApplication", problem)
    if spec.rollback_to:
        return _rollback_tags(spec, earlier)
    if spec.force and not spec.reason.strip():
        raise Stalled("ReasonMissing", "a forced Promotion needs a reason; give --reason TEXT")
    check_stage(feeds.stage, feeds.pipeline)
    tags = await _known_tags(spec, feeds)
    for name, tag in tags.items():
        if not is_deployable(tag):
            raise Stalled("UnknownTag", f"{tag.name!r} of {name} cannot be an image's tag, or its digest is wrong")
        if tag.digest and spec.digests.get(name, tag.digest) != tag.digest:
            raise Stalled("UnknownTag", f"{name}={tag.name} has the digest {tag.digest}, not {spec.digests[name]}")
    return tags


def _rollback_tags(spec: PromotionSpec, earlier: Sequence[Promotion]) -> dict[str, Tag]:
    settled = next((each.status.settled for each in successes(earlier) if each.name == spec.rollback_to), {})
    for name, tag in spec.tags.items():
        if name not in settled or settled[name].name != tag:
            raise Stalled("UnknownTag", f"{name}={tag} is not a tag of a successful Promotion {spec.rollback_to}")
    return {name: settled[name] for name in spec.tags}


async def _known_tags(spec: PromotionSpec, feeds: Feeds) -> dict[str, Tag]:
    found: dict[str, Tag] = {}

    def take(streams: Mapping[str, Manifest]) -> None:
        for name, stream in streams.items():
            if tag := latest_of(each for each in tags_in(stream) if each.name == spec.tags[name]):
                found.setdefault(name, tag)

    def missing() -> list[str]:
        return [name for name in spec.tags if name not in found]

    stage, previous, passed = feeds.stage, None, set[str]()
    if promoted := [name for name in spec.tags if feeds.is_promoted(name)]:
        try:
            previous = await feeds.previous()
        except (Waiting, Stalled):
            if not spec.force:
                raise
        else:
            take(await feeds.verified(previous, promoted))
            passed = {name for name in promoted if name in found or stable_tag(previous, name) == spec.tags[name]}
    # What has passed this Stage before may come back, though the registry's clean-up has taken it off its branch.
    stable = [name for name in spec.tags if stable_tag(stage, name) == spec.tags[name]]
    take(branches := await feeds.branches(missing()))
    take(await feeds.verified(stage, missing()))
    for name in missing():
        if name not in passed and name not in stable:
            where = key_of(branches[name]) if name in branches else "its CodebaseImageStream"
            newest = sorted(tags_in(branches.get(name)), key=lambda tag: tag.time, reverse=True)
            known = listed(list(dict.fromkeys(tag.name for tag in newest)), 8) or "none yet"
            raise Stalled("UnknownTag", f"{name} has no tag {spec.tags[name]}; {where} has {known}")
        found[name] = Tag(name=spec.tags[name])
    if previous and not spec.force and (early := sorted(set(promoted) - passed - set(stable))):
        problem = f"{early[0]}={spec.tags[early[0]]} has not passed the Stage {previous.spec.name}"
        raise Stalled("OutOfOrder", f"{problem}; deploy it there first, or give --force --reason TEXT")
    return found
