"""What the Pods of all components share: secrets, config files, private CAs, and how users' patches are applied."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kubebus_appserver.manifests.merge import PatchError, merge_pod_template
from kubebus_appserver.manifests.smtp import SMTP_FILE, as_digested
from kubebus_appserver.models import GitLab
from kubebus_appserver.objects import DIGEST, Port, labels, selector
from kubebus_appserver.secrets.authorities import Authority
from kubebus_appserver.secrets.credentials import SecretFile
from kubebus_appserver.secrets.generated import RAILS_FILE, has_placeholders
from kubebus_engine import dig
from kubebus_runtime import Manifest, Stalled, config_digest

TEMPLATES = "/var/opt/gitlab/templates"
CONFIG = "/srv/gitlab/config"
CONFIG_ENV = {"CONFIG_TEMPLATE_DIRECTORY": TEMPLATES, "CONFIG_DIRECTORY": CONFIG}
_GIT_USER = 1000
_WORKHORSE_FOLDERS = ("gitlab-workhorse", "objectstorage", "redis")
_TRUST_STORE = {"etc-ssl-certs": "/etc/ssl/certs", "etc-pki-ca-trust-extracted-pem": "/etc/pki/ca-trust/extracted/pem"}


@dataclass(frozen=True)
class PodInputs:
    """`config` holds the ConfigMaps of Rails and Workhorse, and `files` are the secrets that those refer to."""

    gitlab: GitLab
    config: Sequence[Manifest]
    files: Sequence[SecretFile]
    authorities: Sequence[Authority]
    image_repository: str

    def image(self, name: str, version: str = "") -> str:
        return f"{self.image_repository.rstrip('/')}/{name}:v{version or self.gitlab.spec.version}"

    def edition_image(self, name: str) -> str:
        return self.image(f"gitlab-{name}-{self.gitlab.spec.edition}")

    def digest(self, config: Sequence[Manifest], files: Sequence[SecretFile]) -> str:
        """Secret values count only beside GitLab's random keys, which stop a password being guessed from the digest."""
        secrets = [] if has_placeholders(self.files) else [(file.secret, file.key) for file in files]
        return config_digest(map(as_digested, config), [*secrets, *self.authorities])


@dataclass(frozen=True)
class Setup:
    """How a Pod gets its secrets and config files: the `configure` container, its volumes, and a digest of both."""

    configure: Manifest
    volumes: list[Manifest]
    digest: str


@dataclass(frozen=True)
class Component:
    """What is particular to one workload's Pod. `fields` are further fields of its spec."""

    name: str
    setup: Setup
    containers: list[Manifest]
    volumes: Sequence[Manifest] = ()
    init_containers: Sequence[Manifest] = ()
    fields: Mapping[str, object] = field(default_factory=dict)

    @property
    def container_names(self) -> set[str]:
        return {container["name"] for container in (*self.init_containers, *self.containers)}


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


def ports(*named: Port) -> list[Manifest]:
    return [{"name": port.name, "containerPort": port.number, "protocol": "TCP"} for port in named]


def http_get(path: str, port: int) -> Manifest:
    return {"httpGet": {"path": path, "port": port}}


def probe(handler: Manifest, *, delay: int = 0, period: int, timeout: int, failures: int) -> Manifest:
    # The server does not store a delay of 0, which would then always look like a change.
    timing = {"periodSeconds": period, "timeoutSeconds": timeout, "failureThreshold": failures}
    return handler | ({"initialDelaySeconds": delay} if delay else {}) | timing


def before_stopping(script: str) -> Manifest:
    return {"preStop": {"exec": {"command": ["/bin/bash", "-c", script]}}}


def memory_volume(name: str) -> Manifest:
    return {"name": name, "emptyDir": {"medium": "Memory"}}


def rails_mounts() -> list[Manifest]:
    return [
        mount("webservice-config", TEMPLATES),
        mount("webservice-secrets", "/etc/gitlab", read_only=True),
        mount("webservice-secrets", f"{CONFIG}/secrets.yml", sub_path=RAILS_FILE),
    ]


def mail_mounts(gitlab: GitLab) -> list[Manifest]:
    initializer = mount("webservice-config", f"{CONFIG}/initializers/{SMTP_FILE}", sub_path=SMTP_FILE)
    return [initializer] if gitlab.spec.app_config.smtp else []


def wait_for_schema(image: str, env: dict[str, str]) -> Manifest:
    """Holds the Pod back until Redis answers and the database has this version's schema."""
    return container("dependencies", image, {"cpu": "50m"}, env, rails_mounts(), args=["/scripts/wait-for-deps"])


def pod_template(inputs: PodInputs, component: Component, enabled: Sequence[Component]) -> Manifest:
    """With `spec.podTemplate` applied, less its entries for the containers of the other `enabled` components."""
    gitlab, setup = inputs.gitlab, component.setup
    certificates, certificate_volumes = _certificates(inputs)
    trust = [mount(name, path, read_only=True) for name, path in _TRUST_STORE.items()] if certificates else []

    def trusting(containers: Sequence[Manifest]) -> list[Manifest]:
        return [container | {"volumeMounts": [*container["volumeMounts"], *trust]} for container in containers]

    spec = {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,  # a Service called gitlab would set GITLAB_PORT, which Rails reads
        "securityContext": {
            "runAsUser": _GIT_USER,
            "runAsGroup": _GIT_USER,
            "fsGroup": _GIT_USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        **component.fields,
        "initContainers": [*certificates, setup.configure, *trusting(component.init_containers)],
        "containers": trusting(component.containers),
        "volumes": [*setup.volumes, *component.volumes, *certificate_volumes],
    }
    template = {"metadata": {"labels": labels(gitlab, component.name)}, "spec": spec}
    others = {name for other in enabled for name in other.container_names} - component.container_names
    patch = _without_containers(gitlab.spec.pod_template, others)
    return patched(gitlab, component, template, patch, "spec.podTemplate")


def patched(gitlab: GitLab, component: Component, template: Manifest, patch: Manifest, path: str) -> Manifest:
    """Applies a user's patch. It cannot remove the selector's labels, the digest or a main container."""
    ours = {"labels": selector(gitlab, component.name), "annotations": {DIGEST: component.setup.digest}}
    try:
        result = merge_pod_template(merge_pod_template(template, patch, path), {"metadata": ours}, path)
    except PatchError as error:
        raise Stalled("InvalidPodTemplate", str(error)) from None
    present = [entry["name"] for entry in dig(result, "spec", "containers", default=())]
    for name in (main["name"] for main in component.containers):
        if name not in present:
            raise Stalled("InvalidPodTemplate", f"{path} removes the container {name}")
    return result


def _without_containers(patch: Manifest, names: set[str]) -> Manifest:
    """Drops the entries for another workload's containers, which would be added here with no image."""
    kept = {
        section: [entry for entry in listed if str(dig(entry, "name")) not in names]
        for section in ("containers", "initContainers")
        if isinstance(listed := dig(patch, "spec", section), list)
    }
    return patch | {"spec": patch["spec"] | kept} if kept else patch


def rails_setup(inputs: PodInputs, files: Sequence[SecretFile]) -> Setup:
    """Copies the secrets, so that Workhorse sees only its own and no file changes under a running process."""
    folders = sorted({file.path.partition("/")[0] for file in files})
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
    volumes = [
        projected_secrets("init-webservice-secrets", files),
        memory_volume("webservice-secrets"),
        memory_volume("workhorse-secrets"),
        {"name": "webservice-config", "configMap": {"name": inputs.gitlab.name_of("rails")}},
        {"name": "shared-tmp", "emptyDir": {}},
    ]
    return Setup(configure(inputs, script, mounts), volumes, inputs.digest(inputs.config, files))


def configure(inputs: PodInputs, script: Sequence[str], mounts: list[Manifest]) -> Manifest:
    command = ["sh", "-ec", "\n".join(script) + "\n"]
    return container("configure", inputs.image("gitlab-base"), {"cpu": "50m"}, {}, mounts, command=command)


def projected_secrets(volume: str, files: Sequence[SecretFile]) -> Manifest:
    items: dict[str, list[Manifest]] = {}
    for file in files:
        items.setdefault(file.secret_name, []).append({"key": file.key, "path": file.path})
    sources = [{"secret": {"name": name, "items": listed}} for name, listed in items.items()]
    return {"name": volume, "projected": {"defaultMode": 0o400, "sources": sources}}


def _certificates(inputs: PodInputs) -> tuple[list[Manifest], list[Manifest]]:
    """The init container that adds private CAs to the trust store, and its volumes. None without such CAs."""
    if not inputs.authorities:
        return [], []
    # The image ignores a file whose name does not end in .crt, and two references may have the same key.
    sources = [
        {
            "secret" if source["kind"] == "Secret" else "configMap": {
                "name": source["metadata"]["name"],
                "items": [{"key": key, "path": f"{index}.crt"}],
            }
        }
        for index, (source, key) in enumerate(inputs.authorities)
    ]
    given = {"name": "custom-ca-certificates", "projected": {"defaultMode": 0o440, "sources": sources}}
    mounts = [mount(name, path) for name, path in _TRUST_STORE.items()]
    mounts.append(mount("custom-ca-certificates", "/usr/local/share/ca-certificates", read_only=True))
    builder = container("certificates", inputs.image("certificates"), {"cpu": "50m"}, {}, mounts)
    return [builder], [*map(memory_volume, _TRUST_STORE), given]
