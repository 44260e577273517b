"""What the Pods of the Deployment and of the migrations Job share, and how users' patches are laid over them."""

from collections.abc import Sequence
from dataclasses import dataclass

from kubebus_appserver.manifests.merge import PatchError, merge_pod_template
from kubebus_appserver.models import GitLab
from kubebus_appserver.objects import APPSERVER, DIGEST, MIGRATIONS, labels, selector
from kubebus_appserver.secrets.credentials import SecretFile
from kubebus_appserver.secrets.generated import RAILS_FILE
from kubebus_engine import dig
from kubebus_runtime import Manifest, Stalled

TEMPLATES = "/var/opt/gitlab/templates"
CONFIG = "/srv/gitlab/config"
CONFIG_ENV = {"CONFIG_TEMPLATE_DIRECTORY": TEMPLATES, "CONFIG_DIRECTORY": CONFIG}
_GIT_USER = 1000
_WORKHORSE_FOLDERS = ("gitlab-workhorse", "objectstorage", "redis")
_MAIN_CONTAINERS = {APPSERVER: ("webservice", "gitlab-workhorse"), MIGRATIONS: ("migrations",)}
_OTHERS_CONTAINERS = {APPSERVER: ("migrations",), MIGRATIONS: ("dependencies", "webservice", "gitlab-workhorse")}


@dataclass(frozen=True)
class PodInputs:
    gitlab: GitLab
    files: Sequence[SecretFile]
    digest: str
    image_repository: str

    def image(self, name: str) -> str:
        spec = self.gitlab.spec
        edition = "" if name == "base" else f"-{spec.edition}"
        return f"{self.image_repository.rstrip('/')}/gitlab-{name}{edition}:v{spec.version}"


def container(
    name: str, image: str, requests: dict[str, str], env: dict[str, str], mounts: list[Manifest], **fields: object
) -> Manifest:
    """Give GitLab's programs `args`, never `command`: it is the image's entrypoint that renders the config files."""
    return {
        "name": name,
        "image": image,
        **fields,
        **({"env": [{"name": variable, "value": value} for variable, value in env.items()]} if env else {}),
        "volumeMounts": mounts,
        "resources": {"requests": requests},
        # No runAsUser here, where it would override one that a patch sets for the Pod.
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}, "runAsNonRoot": True},
    }


def mount(volume: str, path: str, *, read_only: bool = False, sub_path: str = "") -> Manifest:
    options = {"readOnly": read_only, "subPath": sub_path}
    return {"name": volume, "mountPath": path} | {name: value for name, value in options.items() if value}


def rails_mounts() -> list[Manifest]:
    return [
        mount("webservice-config", TEMPLATES),
        mount("webservice-secrets", "/etc/gitlab", read_only=True),
        mount("webservice-secrets", f"{CONFIG}/secrets.yml", sub_path=RAILS_FILE),
    ]


def memory_volume(name: str) -> Manifest:
    return {"name": name, "emptyDir": {"medium": "Memory"}}


def pod_template(
    inputs: PodInputs,
    component: str,
    containers: list[Manifest],
    volumes: list[Manifest],
    init_containers: Sequence[Manifest] = (),
    **fields: object,
) -> Manifest:
    """A Pod template with `spec.podTemplate` applied. The `configure` container and its volumes come first."""
    gitlab = inputs.gitlab
    spec = {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,  # a Service called gitlab would set GITLAB_PORT, which Rails reads
        "securityContext": {
            "runAsUser": _GIT_USER,
            "runAsGroup": _GIT_USER,
            "fsGroup": _GIT_USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        **fields,
        "initContainers": [_configure(inputs), *init_containers],
        "containers": containers,
        "volumes": [
            _projected_secrets(inputs.files),
            memory_volume("webservice-secrets"),
            memory_volume("workhorse-secrets"),
            {"name": "webservice-config", "configMap": {"name": gitlab.name_of("rails")}},
            {"name": "shared-tmp", "emptyDir": {}},
            *volumes,
        ],
    }
    template = {"metadata": {"labels": labels(gitlab, component)}, "spec": spec}
    shared = _without_containers(gitlab.spec.pod_template, _OTHERS_CONTAINERS[component])
    return patched(inputs, component, template, shared, "spec.podTemplate")


def patched(inputs: PodInputs, component: str, template: Manifest, patch: Manifest, path: str) -> Manifest:
    """Applies a user's patch. It cannot remove the selector's labels, the digest or a main container."""
    ours = {"labels": selector(inputs.gitlab, component), "annotations": {DIGEST: inputs.digest}}
    try:
        result = merge_pod_template(merge_pod_template(template, patch, path), {"metadata": ours}, path)
    except PatchError as error:
        raise Stalled("InvalidPodTemplate", str(error)) from None
    present = [entry["name"] for entry in dig(result, "spec", "containers", default=())]
    for name in _MAIN_CONTAINERS[component]:
        if name not in present:
            raise Stalled("InvalidPodTemplate", f"{path} removes the container {name}")
    return result


def _without_containers(patch: Manifest, names: Sequence[str]) -> Manifest:
    """Drops the entries for another workload's containers, which would be added here with no image."""
    kept = {
        field: [entry for entry in listed if dig(entry, "name") not in names]
        for field in ("containers", "initContainers")
        if isinstance(listed := dig(patch, "spec", field), list)
    }
    return patch | {"spec": patch["spec"] | kept} if kept else patch


def _configure(inputs: PodInputs) -> Manifest:
    """Copies the secrets, so that Workhorse sees only its own and no file changes under a running process."""
    folders = sorted({file.path.partition("/")[0] for file in inputs.files})
    for_workhorse = [folder for folder in folders if folder in _WORKHORSE_FOLDERS]
    # Copying whole folders includes dot files. -f overwrites the read-only copies left from before a restart.
    script = [
        "cd /init-config",
        f"cp -RLf {' '.join(folders)} /init-secrets/",
        f"cp -RLf {' '.join(for_workhorse)} /init-secrets-workhorse/",
        "mkdir -p /tmp/gitlab",
        "chmod 3770 /tmp/gitlab",
    ]
    mounts = [
        mount("init-webservice-secrets", "/init-config", read_only=True),
        mount("webservice-secrets", "/init-secrets"),
        mount("workhorse-secrets", "/init-secrets-workhorse"),
        mount("shared-tmp", "/tmp"),
    ]
    command = ["sh", "-ec", "\n".join(script) + "\n"]
    return container("configure", inputs.image("base"), {"cpu": "50m"}, {}, mounts, command=command)


def _projected_secrets(files: Sequence[SecretFile]) -> Manifest:
    items: dict[str, list[Manifest]] = {}
    for file in files:
        items.setdefault(file.secret_name, []).append({"key": file.key, "path": file.path})
    sources = [{"secret": {"name": name, "items": listed}} for name, listed in items.items()]
    return {"name": "init-webservice-secrets", "projected": {"defaultMode": 0o400, "sources": sources}}
