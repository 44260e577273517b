"""One pass over a GitLab: check the version, look up the Secrets, build the objects, apply them and report."""

from kubebus_appserver.manifests.config import config_maps
from kubebus_appserver.manifests.pod import PodInputs
from kubebus_appserver.manifests.workload import keeping_replicas
from kubebus_appserver.models import GitLab
from kubebus_appserver.objects import DEPLOYMENT
from kubebus_appserver.reconcile.inventory import render_inventory
from kubebus_appserver.reconcile.ldap import with_encryption
from kubebus_appserver.reconcile.migrations import read_history, suspend_idle
from kubebus_appserver.reconcile.restore import record_on_root, wait_for_host_keys, wait_for_restored_secrets
from kubebus_appserver.reconcile.status import condition_of
from kubebus_appserver.secrets.authorities import look_up_authorities
from kubebus_appserver.secrets.credentials import look_up_credentials
from kubebus_appserver.secrets.generated import generate_missing, look_up_generated
from kubebus_appserver.secrets.host_keys import generate_host_keys, look_up_host_keys
from kubebus_appserver.settings import Settings
from kubebus_engine import kind_of
from kubebus_runtime import Outcome, Reader, Stalled, Steps, Waiting

_NO_SIDEKIQ = "there is no Sidekiq, so pipelines, merges, imports and mail wait; set spec.sidekiq, or run your own"


async def reconcile(gitlab: GitLab, reader: Reader, settings: Settings) -> Steps:
    gitlab = await with_encryption(gitlab, reader)
    yield Outcome(status={"warnings": _warnings(gitlab) or None})
    history = await read_history(gitlab, reader)
    yield Outcome(status={"migratedVersion": str(history.migrated) if history.migrated else None})
    if problem := history.version_problem(gitlab):
        raise Stalled("VersionRefused", problem)

    credentials = await look_up_credentials(gitlab, reader)
    authorities = await look_up_authorities(gitlab, reader)
    await wait_for_restored_secrets(gitlab, history, reader)
    await wait_for_host_keys(gitlab, reader)
    yield Outcome([*await generate_missing(gitlab, reader), *await generate_host_keys(gitlab, reader)])
    files = credentials + await look_up_generated(gitlab, reader)

    config = config_maps(gitlab, [file.path for file in files], history.annotations(gitlab))
    inputs = PodInputs(gitlab, config, files, authorities, settings.image_repository)
    inventory = render_inventory(inputs, await look_up_host_keys(gitlab, reader))
    deployments = [
        keeping_replicas(each, await reader.get(DEPLOYMENT, each["metadata"]["name"])) for each in inventory.deployments
    ]
    # The dry run keeps the config files as they are if the API server refuses a Pod template.
    yield Outcome([*inventory.config_maps, *deployments], dry_run_first=True)
    if not reader.offline:
        yield record_on_root(reader.root_manifest, gitlab, history)
    # One of these that is refused holds up none of the others.
    earlier_jobs = history.unfinished_jobs_before(inventory.job)
    migration = suspend_idle(earlier_jobs) if earlier_jobs else [inventory.job, *history.resume(inventory.job)]
    yield Outcome([*inventory.services, inventory.ingress, *inventory.scaling, *migration])
    if earlier_jobs:
        name = earlier_jobs[0]["metadata"]["name"]
        raise Waiting("EarlierMigration", f"Job {name} must end before the next migration starts")

    watched = [inventory.job, *inventory.deployments, *([inventory.ingress] if settings.wait_for_ingress else [])]
    live = [await reader.require(kind_of(child), child["metadata"]["name"]) for child in watched]
    yield Outcome(condition=condition_of(live, gitlab.spec.external_url))


def _warnings(gitlab: GitLab) -> list[str]:
    """What is worth knowing and stops nothing."""
    ldap = gitlab.spec.app_config.ldap
    unencrypted = [name for name, server in ldap.servers.items() if not server.encryption] if ldap else []
    return [
        *([] if gitlab.spec.sidekiq else [_NO_SIDEKIQ]),
        *(f"passwords reach the LDAP server {name} in plain text; set its encryption" for name in unencrypted),
    ]
