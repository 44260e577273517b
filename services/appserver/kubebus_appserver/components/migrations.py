"""The Job that migrates the database. Until it has run, new Pods wait in their `dependencies` container."""

import hashlib
import json

from kubebus_appserver.manifests import pod
from kubebus_appserver.manifests.pod import CONFIG, CONFIG_ENV, Component, PodInputs
from kubebus_appserver.models import GitLab
from kubebus_appserver.objects import JOB, MIGRATIONS, labels, new_object
from kubebus_appserver.secrets.credentials import SMTP_PASSWORD, SMTP_USERNAME
from kubebus_appserver.secrets.generated import ROOT_PASSWORD
from kubebus_runtime import Manifest

_INHERITED = ("securityContext", "imagePullSecrets", "nodeSelector", "tolerations")
_PASSWORD_FILE = "initial_root_password"
_HASH_LENGTH = 10


def migrations(inputs: PodInputs) -> Component:
    gitlab = inputs.gitlab
    password = {
        "secretName": gitlab.name_of(ROOT_PASSWORD.suffix),
        "items": [{"key": ROOT_PASSWORD.key, "path": _PASSWORD_FILE}],
        "defaultMode": 0o400,
    }
    mount = pod.mount("root-password", f"{CONFIG}/{_PASSWORD_FILE}", read_only=True, sub_path=_PASSWORD_FILE)
    migrate = pod.container(
        "migrations",
        inputs.edition_image("toolbox"),
        {"cpu": "250m", "memory": "200Mi"},
        CONFIG_ENV | {"ENABLE_BOOTSNAP": "1", "BYPASS_SCHEMA_VERSION": "true"},
        [*pod.rails_mounts(), mount],
        args=["/scripts/wait-for-deps", "/scripts/db-migrate"],
    )
    volumes = [{"name": "root-password", "secret": password}]
    # It sends no mail, so a new mail password does not run it again.
    setup = pod.rails_setup(inputs, [file for file in inputs.files if file.path not in (SMTP_USERNAME, SMTP_PASSWORD)])
    return Component(MIGRATIONS, setup, [migrate], volumes, fields={"restartPolicy": "OnFailure"})


def job(gitlab: GitLab, template: Manifest, appserver_pod: Manifest) -> Manifest:
    """The Job takes its security context, pull secrets and node placement from the patched `appserver_pod`."""
    own = {name: value for name, value in template["spec"].items() if name not in _INHERITED}
    template |= {"spec": own | {name: appserver_pod[name] for name in _INHERITED if name in appserver_pod}}
    # A Job's template cannot be changed, so a new template needs a new name.
    suffix = hashlib.sha256(json.dumps(template, sort_keys=True).encode()).hexdigest()[:_HASH_LENGTH]
    name = f"{gitlab.name_of(MIGRATIONS)[: 62 - _HASH_LENGTH].rstrip('-')}-{suffix}"
    spec = {"backoffLimit": 6, "activeDeadlineSeconds": 3600, "template": template}
    return new_object(JOB, name, labels(gitlab, MIGRATIONS), spec=spec)
