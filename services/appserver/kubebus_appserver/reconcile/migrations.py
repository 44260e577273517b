"""How far the database has been migrated, and when the next Job may start."""

from dataclasses import dataclass

from kubebus_appserver.fields.versions import Version, refusal
from kubebus_appserver.models import GitLab
from kubebus_appserver.objects import APPSERVER, CONFIG_MAP, DEPLOYMENT, JOB, MIGRATIONS, VERSION_LABEL, selector
from kubebus_engine import Selector, dig
from kubebus_runtime import ROOT_ANNOTATION, Manifest, Patch, Reader

ALLOW_VERSION = "kubebus.dev/allow-version"
_MIGRATED = "gitlab.com/migrated-version"
_OLDEST = "gitlab.com/oldest-deployed-version"
HISTORY_ANNOTATIONS = (_MIGRATED, _OLDEST)
_SUPERSEDED = "kubebus.dev/superseded"  # marks a Job that this worker suspended, and may resume


@dataclass(frozen=True)
class History:
    jobs: list[Manifest]
    migrated: Version | None
    deployed: Version | None  # the oldest version deployed so far; used until a migration has finished
    has_deployment: bool

    @property
    def was_deployed(self) -> bool:
        """Whether the database may hold data that was encrypted with this GitLab's keys."""
        return bool(self.jobs or self.migrated or self.deployed or self.has_deployment)

    def annotations(self, gitlab: GitLab) -> dict[str, str]:
        """The history as annotations, which still say how far the database is once the Job or the status is gone."""
        if self.migrated:
            return {_MIGRATED: str(self.migrated)}
        return {_OLDEST: str(min(self.deployed or gitlab.version, gitlab.version))}

    def version_problem(self, gitlab: GitLab) -> str | None:
        if gitlab.metadata.annotations.get(ALLOW_VERSION) == gitlab.spec.version:
            return None
        problem = refusal(gitlab.version, self.migrated, self.deployed)
        override = f"{ALLOW_VERSION}={gitlab.version}"
        return problem and f"spec.version: {problem}; if the database does suit it, annotate this GitLab {override}"

    def unfinished_jobs_before(self, job: Manifest) -> list[Manifest]:
        """Earlier Jobs that have, or may yet start, a Pod."""
        name = job["metadata"]["name"]
        return [other for other in self.jobs if other["metadata"]["name"] != name and _may_run(other)]

    def resume(self, job: Manifest) -> list[Patch]:
        """Resumes a Job that we suspended, if the change that replaced it has been undone."""
        name = job["metadata"]["name"]
        return [
            Patch(live, {"metadata": {"annotations": {_SUPERSEDED: None}}, "spec": {"suspend": False}})
            for live in self.jobs
            if live["metadata"]["name"] == name and dig(live, "metadata", "annotations", _SUPERSEDED)
        ]


async def read_history(gitlab: GitLab, reader: Reader) -> History:
    listed = await reader.list(JOB, Selector.of(selector(gitlab, MIGRATIONS)))
    jobs = [job for job in listed if dig(job, "metadata", "annotations", ROOT_ANNOTATION) == gitlab.key.path]
    done = [job for job in jobs if "Complete" in _conditions(job)]
    latest = max(done, key=lambda job: dig(job, "status", "completionTime", default=""), default=None)
    config_map = await reader.get(CONFIG_MAP, gitlab.name_of("rails"))
    deployment = await reader.get(DEPLOYMENT, gitlab.name_of(APPSERVER))
    # After a restore, any of these sources may be missing. The most direct one that is there counts.
    on_config_map, on_root = dig(config_map, "metadata", "annotations", default={}), gitlab.metadata.annotations
    migrated = (
        _version_of(latest)
        or Version.read(on_config_map.get(_MIGRATED))
        or Version.read(gitlab.status.get("migratedVersion"))
        or Version.read(on_root.get(_MIGRATED))
    )
    deployed = _version_of(deployment), Version.read(on_config_map.get(_OLDEST) or on_root.get(_OLDEST))
    return History(jobs, migrated, min(filter(None, deployed), default=None), deployment is not None)


def suspend_idle(jobs: list[Manifest]) -> list[Patch]:
    """A Job whose Pod runs is left to finish. One that is pending or crashing may never do so, and is stopped.

    It is suspended and not deleted, so that its status tells when its Pod has gone.
    """
    stop = {"metadata": {"annotations": {_SUPERSEDED: "true"}}, "spec": {"suspend": True}}
    return [Patch(job, stop) for job in jobs if not dig(job, "status", "ready")]


def _may_run(job: Manifest) -> bool:
    if _conditions(job) & {"Complete", "Failed"}:
        return False
    suspended = dig(job, "spec", "suspend") and "Suspended" in _conditions(job)
    return bool(not suspended or dig(job, "status", "active") or dig(job, "status", "terminating"))


def _conditions(job: Manifest) -> set[str]:
    """The types of those that are true."""
    return {each.get("type") for each in dig(job, "status", "conditions", default=()) if each.get("status") == "True"}


def _version_of(manifest: Manifest | None) -> Version | None:
    return Version.read(dig(manifest, "metadata", "labels", VERSION_LABEL))
