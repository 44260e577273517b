"""Stops a restored GitLab from getting new keys while its own Secrets are still to come.

A restore brings objects back in any order, and often without status. Annotations always come back, so the
GitLab carries a copy of its history in them, together with the UID that it had when it was deployed.
"""

from datetime import UTC, datetime, timedelta

from kubebus_appserver.models import GitLab
from kubebus_appserver.objects import DEPLOYMENT, SECRET, SHELL
from kubebus_appserver.reconcile.migrations import HISTORY_ANNOTATIONS, History
from kubebus_appserver.secrets.generated import RAILS, missing_generated
from kubebus_appserver.secrets.host_keys import generated_name
from kubebus_engine import dig
from kubebus_runtime import Condition, Halt, Manifest, Patch, Reader, Waiting

START_AFRESH = "kubebus.dev/start-afresh"
DEPLOYED_UID = "kubebus.dev/deployed-uid"
_HAS_HOST_KEYS = "gitlab.com/generated-host-keys"

# Tools restore one kind at a time, so the other generated Secrets follow the Rails Secret closely if they come at all.
_SECRETS_FOLLOW_WITHIN = timedelta(seconds=20)


async def wait_for_restored_secrets(gitlab: GitLab, history: History, reader: Reader) -> None:
    """Halts the pass if a generated Secret is missing that must not be generated again."""
    missing = await missing_generated(gitlab, reader)
    if not missing or not history.was_deployed or gitlab.metadata.annotations.get(START_AFRESH) == "true":
        return
    rails_secret = gitlab.name_of(RAILS.suffix)
    if RAILS in missing:
        raise Waiting(
            "RailsSecretLost",
            f"the key {RAILS.key} of Secret {rails_secret} is gone, and new keys could not decrypt the database; "
            f"restore it, or annotate this GitLab {START_AFRESH}=true to start afresh with new keys",
        )
    if gitlab.metadata.annotations.get(DEPLOYED_UID) in (None, gitlab.metadata.uid) or reader.offline:
        return  # not a restore: deleting one of the other Secrets is how it is rotated
    names = ", ".join(gitlab.name_of(secret.suffix) for secret in missing)
    waiting = Condition.waiting(
        "SecretNotRestored",
        f"this GitLab was restored without Secret {names}; "
        f"restore it, or annotate this GitLab {START_AFRESH}=true to generate what is missing",
    )
    if history.has_deployment:
        raise Halt(waiting)  # its Pods use the old values
    rails_created = dig(await reader.require(SECRET, rails_secret), "metadata", "creationTimestamp")
    restored = datetime.fromisoformat(max(gitlab.metadata.creation_timestamp, rails_created))
    if (seconds := (restored + _SECRETS_FOLLOW_WITHIN - datetime.now(UTC)).total_seconds()) > 0:
        raise Halt(waiting, requeue_after=seconds)


async def wait_for_host_keys(gitlab: GitLab, reader: Reader) -> None:
    """Halts the pass if the generated host keys are missing, and clients may already know them."""
    name, annotations = generated_name(gitlab), gitlab.metadata.annotations
    if name is None or annotations.get(START_AFRESH) == "true" or await reader.get(SECRET, name):
        return
    shell = await reader.get(DEPLOYMENT, gitlab.name_of(SHELL))
    volumes = dig(shell, "spec", "template", "spec", "volumes", default=())
    sources = [source for volume in volumes for source in dig(volume, "projected", "sources", default=())]
    is_restored = _HAS_HOST_KEYS in annotations and annotations.get(DEPLOYED_UID) != gitlab.metadata.uid
    if any(dig(source, "secret", "name") == name for source in sources) or (is_restored and not reader.offline):
        raise Waiting(
            "HostKeysLost",
            f"Secret {name} is gone, and new host keys would make every client warn of an attack; "
            f"restore it, or annotate this GitLab {START_AFRESH}=true to generate new ones",
        )


def record_on_root(root: Manifest, gitlab: GitLab, history: History) -> Patch:
    """Also removes the request to start afresh, which would otherwise apply to the next restore too."""
    removed = dict.fromkeys((START_AFRESH, *HISTORY_ANNOTATIONS))
    annotations = removed | history.annotations(gitlab) | {DEPLOYED_UID: gitlab.metadata.uid}
    annotations[_HAS_HOST_KEYS] = "true" if generated_name(gitlab) else None
    return Patch(root, {"metadata": {"annotations": annotations}}, shown=False)
