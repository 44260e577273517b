"""gitlab-shell, which serves git over SSH. It only calls Workhorse, so it needs no access to the database."""

from collections.abc import Sequence

from kubebus_appserver.fields import versions
from kubebus_appserver.fields.workloads import Shell
from kubebus_appserver.manifests import pod
from kubebus_appserver.manifests.pod import Component, PodInputs, Setup
from kubebus_appserver.models import GitLab
from kubebus_appserver.objects import APPSERVER, CONFIG_MAP, SERVICE, SHELL, WORKHORSE, Port, object_of, selector
from kubebus_appserver.secrets.credentials import SecretFile
from kubebus_appserver.secrets.generated import SHELL_FILE
from kubebus_appserver.secrets.host_keys import FOLDER
from kubebus_engine import dump_yaml
from kubebus_runtime import Manifest

_SSH = Port("ssh", 2222)
_HEALTH = 9122
_TEMPLATES, _SECRETS = "/etc/gitlab-shell", "/etc/gitlab-secrets"
_GRACE_SECONDS = 30


def shell(inputs: PodInputs, options: Shell, config: Manifest, host_keys: Sequence[SecretFile]) -> Component:
    files = [*(file for file in inputs.files if file.path == SHELL_FILE), *host_keys]
    script = ["cd /init-config", f"cp -RLf shell {FOLDER} /init-secrets/", f"chmod 0400 /init-secrets/{FOLDER}/*"]
    mounts = [
        pod.mount("shell-init-secrets", "/init-config", read_only=True),
        pod.mount("shell-secrets", "/init-secrets"),
    ]
    volumes = [
        pod.projected_secrets("shell-init-secrets", files),
        pod.memory_volume("shell-secrets"),
        {"name": "shell-config", "configMap": {"name": config["metadata"]["name"]}},
    ]
    version = options.version or versions.SHELL[inputs.gitlab.version.series]
    main = pod.container(
        "gitlab-shell",
        inputs.image("gitlab-shell", version.removeprefix("v")),
        {"memory": "6M"},
        {
            "SSH_DAEMON": "gitlab-sshd",
            "CONFIG_TEMPLATE_DIRECTORY": _TEMPLATES,
            "CONFIG_DIRECTORY": "/srv/gitlab-shell",
            "KEYS_DIRECTORY": f"{_SECRETS}/{FOLDER}",
        },
        [pod.mount("shell-config", _TEMPLATES), pod.mount("shell-secrets", _SECRETS, read_only=True)],
        ports=pod.ports(_SSH),
        livenessProbe=pod.probe(pod.http_get("/health", _HEALTH), delay=10, period=10, timeout=3, failures=3),
        readinessProbe=pod.probe(pod.http_get("/start", _HEALTH), delay=10, period=5, timeout=3, failures=2),
    )
    setup = Setup(pod.configure(inputs, script, mounts), volumes, inputs.digest([config], files))
    return Component(SHELL, setup, [main], fields={"terminationGracePeriodSeconds": _GRACE_SECONDS})


def shell_config(gitlab: GitLab, host_keys: Sequence[SecretFile]) -> Manifest:
    workhorse = f"{gitlab.name_of(APPSERVER)}.{gitlab.metadata.namespace}.svc:{WORKHORSE.number}"
    settings = {
        "user": "git",
        "gitlab_url": f"http://{workhorse}{gitlab.url.path}/",
        "secret_file": f"{_SECRETS}/{SHELL_FILE}",
        "log_file": "/dev/stdout",
        "log_format": "json",
        "sshd": {
            "listen": f"[::]:{_SSH.number}",
            "web_listen": f"0.0.0.0:{_HEALTH}",
            "grace_period": _GRACE_SECONDS - 5,
            "login_grace_time": 60,
            "concurrent_sessions_limit": 100,
            "host_key_files": [f"{_SECRETS}/{file.path}" for file in host_keys if not file.path.endswith(".pub")],
        },
    }
    data = {"config.yml.tpl": dump_yaml(settings)}
    return object_of(gitlab, SHELL, CONFIG_MAP, data=data)


def shell_service(gitlab: GitLab, options: Shell) -> Manifest:
    port = {"name": _SSH.name, "port": options.port, "targetPort": _SSH.number, "protocol": "TCP"}
    port |= {"nodePort": options.service.node_port} if options.service.node_port else {}
    spec = {"type": options.service.type, "selector": selector(gitlab, SHELL), "ports": [port]}
    return object_of(gitlab, SHELL, SERVICE, options.service.annotations, spec=spec)
