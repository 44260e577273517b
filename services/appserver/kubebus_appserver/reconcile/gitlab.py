"""One pass over a GitLab: check the version, look up the Secrets, build the objects, apply them and report."""

from dataclasses import dataclass

from kubebus_appserver.components.appserver import deployment
from kubebus_appserver.components.migrations import job
from kubebus_appserver.manifests.config import config_maps
from kubebus_appserver.manifests.ingress import ingress
from kubebus_appserver.manifests.pod import PodInputs
from kubebus_appserver.manifests.service import service
from kubebus_appserver.models import GitLab
from kubebus_appserver.reconcile.migrations import History, read_history, suspend_idle
from kubebus_appserver.reconcile.restore import record_on_root, wait_for_restored_secrets
from kubebus_appserver.reconcile.status import condition_of
from kubebus_appserver.secrets.credentials import SecretFile, look_up_credentials
from kubebus_appserver.secrets.generated import generate_missing, has_placeholders, look_up_generated
from kubebus_appserver.settings import Settings
from kubebus_engine import kind_of
from kubebus_runtime import Manifest, Outcome, Reader, Stalled, Steps, Waiting, config_digest


@dataclass(frozen=True)
class Inventory:
    config_maps: list[Manifest]
    job: Manifest
    deployment: Manifest
    service: Manifest
    ingress: Manifest


async def reconcile(gitlab: GitLab, reader: Reader, settings: Settings) -> Steps:
    history = await read_history(gitlab, reader)
    yield Outcome(status={"migratedVersion": str(history.migrated) if history.migrated else None})
    if problem := history.version_problem(gitlab):
        raise Stalled("VersionRefused", problem)

    credentials = await look_up_credentials(gitlab, reader)
    await wait_for_restored_secrets(gitlab, history, reader)
    yield Outcome(await generate_missing(gitlab, reader))
    files = credentials + await look_up_generated(gitlab, reader)

    # The dry run keeps the config files as they are if the API server refuses the Pod template.
    inventory = render_inventory(gitlab, files, history, settings)
    serving = [*inventory.config_maps, inventory.deployment, inventory.service, inventory.ingress]
    earlier_jobs = history.unfinished_jobs_before(inventory.job)
    migration = suspend_idle(earlier_jobs) if earlier_jobs else [inventory.job, *history.resume(inventory.job)]
    yield Outcome([*serving, *migration], dry_run_first=True)
    if not reader.offline:
        yield record_on_root(await reader.require(GitLab.KIND, gitlab.metadata.name), gitlab, history)
    if earlier_jobs:
        name = earlier_jobs[0]["metadata"]["name"]
        raise Waiting("EarlierMigration", f"Job {name} must end before the next migration starts")

    watched = [inventory.job, inventory.deployment, *([inventory.ingress] if settings.wait_for_ingress else [])]
    live = [await reader.require(kind_of(child), child["metadata"]["name"]) for child in watched]
    yield Outcome(condition=condition_of(live, gitlab.spec.external_url))


def render_inventory(gitlab: GitLab, files: list[SecretFile], history: History, settings: Settings) -> Inventory:
    config = config_maps(gitlab, [file.path for file in files], history.annotations(gitlab))
    inputs = PodInputs(gitlab, files, digest(config, files), settings.image_repository)
    appserver = deployment(inputs)
    migrations = job(inputs, appserver["spec"]["template"]["spec"])
    return Inventory(config, migrations, appserver, service(gitlab), ingress(gitlab))


def digest(config: list[Manifest], files: list[SecretFile]) -> str:
    """Secret values count only beside GitLab's random keys, which stop a password being guessed from the digest."""
    return config_digest(config, [] if has_placeholders(files) else [(file.secret, file.key) for file in files])
