"""How far the database has been migrated, and when the next Job may start."""

from dataclasses import dataclass

from kubebus_appserver.fields.versions import Version, refusal
from kubebus_appserver.models import GitLab
from kubebus_appserver.objects import APPSERVER, CONFIG_MAP, DEPLOYMENT, JOB, MIGRATIONS, VERSION_LABEL, selector
from kubebus_engine import dig
from kubebus_runtime import ROOT_ANNOTATION, Manifest, Patch, Reader

ALLOW_VERSION = "kubebus.dev/allow-version"
_MIGRATED = "gitlab.com/migrated-version"
_OLDEST = "gitlab.com/oldest-deployed-version"
_SUPERSEDED = "kubebus.dev/superseded"  # tells our suspension of a Job from anyone else's


@dataclass(frozen=True)
class History:
    jobs: list[Manifest]
    migrated: Version | None
    deployed: Version | None  # the oldest, for as long as no migration has finished

    def record(self, gitlab: GitLab) -> dict[str, str]:
        """Annotations that are written before a Job is pruned, and outlast a lost status."""
        if self.migrated:
            return {_MIGRATED: str(self.migrated)}
        return {_OLDEST: str(min(self.deployed or gitlab.version, gitlab.version))}

    def objection_to(self, gitlab: GitLab) -> str | None:
        if gitlab.metadata.annotations.get(ALLOW_VERSION) == gitlab.spec.version:
            return None
        problem = refusal(gitlab.version, self.migrated, self.deployed)
        override = f"{ALLOW_VERSION}={gitlab.version}"
        return problem and f"spec.version: {problem}; if the database does suit it, annotate this GitLab {override}"

    def in_the_way_of(self, job: Manifest) -> list[Manifest]:
        """Earlier Jobs that have, or may yet start, a Pod."""
        return [each for each in self.jobs if each["metadata"]["name"] != job["metadata"]["name"] and _is_live(each)]

    def resume(self, job: Manifest) -> list[Patch]:
        """For a Job that is wanted again, because the change that replaced it was undone."""
        return [
            Patch(each, {"metadata": {"annotations": {_SUPERSEDED: None}}, "spec": {"suspend": False}})
            for each in self.jobs
            if each["metadata"]["name"] == job["metadata"]["name"] and dig(each, "metadata", "annotations", _SUPERSEDED)
        ]


async def read_history(gitlab: GitLab, reader: Reader) -> History:
    listed = await reader.list(JOB, ",".join(map("=".join, selector(gitlab, MIGRATIONS).items())))
    jobs = [job for job in listed if dig(job, "metadata", "annotations", ROOT_ANNOTATION) == gitlab.key.path]
    done = [job for job in jobs if _has(job, "Complete")]
    latest = max(done, key=lambda job: dig(job, "status", "completionTime", default=""), default=None)
    record = dig(await reader.get(CONFIG_MAP, gitlab.name_of("rails")), "metadata", "annotations", default={})
    recorded, oldest = record.get(_MIGRATED), Version.read(record.get(_OLDEST))
    migrated = _version_of(latest) or Version.read(recorded) or Version.read(gitlab.status.get("migratedVersion"))
    deployed = _version_of(await reader.get(DEPLOYMENT, gitlab.name_of(APPSERVER)))
    return History(jobs, migrated, deployed and min(deployed, oldest or deployed))


def stop_idle(jobs: list[Manifest]) -> list[Patch]:
    """A Job whose Pod runs is left to finish. One that is pending or crashing may never do so, and is stopped.

    It is suspended and not deleted, so that its status tells when its Pod has gone.
    """
    stop = {"metadata": {"annotations": {_SUPERSEDED: "true"}}, "spec": {"suspend": True}}
    return [Patch(job, stop) for job in jobs if not dig(job, "status", "ready")]


def _is_live(job: Manifest) -> bool:
    if _has(job, "Complete") or _has(job, "Failed"):
        return False
    suspended = dig(job, "spec", "suspend") and _has(job, "Suspended")
    return bool(not suspended or dig(job, "status", "active") or dig(job, "status", "terminating"))


def _has(job: Manifest, condition: str) -> bool:
    conditions = dig(job, "status", "conditions", default=())
    return any((each.get("type"), each.get("status")) == (condition, "True") for each in conditions)


def _version_of(manifest: Manifest | None) -> Version | None:
    return Version.read(dig(manifest, "metadata", "labels", VERSION_LABEL))
