"""The installer, in four steps: look up Secrets, digest, render the inventory, apply."""

from dataclasses import dataclass

from kubebus_appserver.manifests.config import config_maps
from kubebus_appserver.manifests.deployment import deployment
from kubebus_appserver.manifests.ingress import ingress
from kubebus_appserver.manifests.job import job
from kubebus_appserver.manifests.pod import PodInputs
from kubebus_appserver.manifests.service import service
from kubebus_appserver.models import GitLab
from kubebus_appserver.reconcile.migrations import History, read_history, stop_idle
from kubebus_appserver.reconcile.status import condition_of
from kubebus_appserver.secrets.credentials import SecretFile, look_up_credentials
from kubebus_appserver.secrets.generated import generate_missing, has_placeholders, look_up_generated
from kubebus_appserver.settings import Settings
from kubebus_engine import kind_of
from kubebus_runtime import Condition, Manifest, Outcome, Reader, config_digest


@dataclass(frozen=True)
class Inventory:
    config_maps: list[Manifest]
    job: Manifest
    deployment: Manifest
    service: Manifest
    ingress: Manifest


async def install(gitlab: GitLab, reader: Reader, settings: Settings) -> Outcome:
    history = await read_history(gitlab, reader)
    status = {"migratedVersion": str(history.migrated) if history.migrated else None}
    if objection := history.objection_to(gitlab):
        return Outcome(condition=Condition.stalled("VersionRefused", objection), status=status)
    credentials = await look_up_credentials(gitlab, reader)

    async def with_all_secrets() -> Outcome:
        files = credentials + await look_up_generated(gitlab, reader)
        config = config_maps(gitlab, [file.path for file in files], history.record(gitlab))
        inputs = PodInputs(gitlab, files, digest(config, files), settings.image_repository)
        return apply(render_inventory(inputs, config), gitlab, history, reader, settings)

    return Outcome(await generate_missing(gitlab, reader), status=status, then=with_all_secrets)


def digest(config: list[Manifest], files: list[SecretFile]) -> str:
    # GitLab's random keys are what stops a password being guessed from the digest. Placeholders would not.
    return config_digest(config, [] if has_placeholders(files) else [(file.secret, file.key) for file in files])


def render_inventory(inputs: PodInputs, config: list[Manifest]) -> Inventory:
    appserver = deployment(inputs)
    migrations = job(inputs, appserver["spec"]["template"]["spec"])
    return Inventory(config, migrations, appserver, service(inputs.gitlab), ingress(inputs.gitlab))


def apply(inventory: Inventory, gitlab: GitLab, history: History, reader: Reader, settings: Settings) -> Outcome:
    """It is rehearsed, so that a Pod template that the server refuses leaves the config files as they are too."""
    serving = [*inventory.config_maps, inventory.deployment, inventory.service, inventory.ingress]
    if earlier := history.in_the_way_of(inventory.job):
        name = earlier[0]["metadata"]["name"]
        waiting = Condition.waiting("EarlierMigration", f"Job {name} must end before the next migration starts")
        return Outcome([*serving, *stop_idle(earlier)], waiting, rehearse=True)

    async def report() -> Outcome:
        watched = [inventory.job, inventory.deployment, *([inventory.ingress] if settings.wait_for_ingress else [])]
        stored = [await reader.require(kind_of(each), each["metadata"]["name"]) for each in watched]
        return Outcome(condition=condition_of(stored, gitlab.spec.external_url))

    return Outcome([*serving, inventory.job, *history.resume(inventory.job)], rehearse=True, then=report)
