"""gitlab.yml, which Puma, Sidekiq and the migrations all read."""

from typing import Any

from kubebus_appserver.fields import versions
from kubebus_appserver.fields.integrations import Email, Ldap, OmniAuth
from kubebus_appserver.manifests.erb_yaml import ExtraIndent, QuotedKey, Raw, Tree, dump, secret_map, secret_text
from kubebus_appserver.models import GitLab
from kubebus_appserver.objects import BLACKOUT_SECONDS, METRICS, SIDEKIQ_HEALTH, SIDEKIQ_METRICS
from kubebus_appserver.secrets.credentials import ldap_password_path, provider_path
from kubebus_runtime import Stalled


def gitlab_yml(gitlab: GitLab) -> str:
    spec, config = gitlab.spec, gitlab.spec.app_config
    settings = _core(gitlab) | _object_storage(gitlab)
    if spec.sidekiq:
        settings["monitoring"]["sidekiq_exporter"] = _listener(SIDEKIQ_METRICS.number)
        settings["monitoring"]["sidekiq_health_checks"] = _listener(SIDEKIQ_HEALTH)
        settings["sidekiq"] = {"log_format": "json"}
    if spec.shell:
        settings["gitlab"]["ssh_host"] = spec.shell.host or gitlab.url.host
        settings["gitlab_shell"]["ssh_port"] = spec.shell.public_port
    if config.email or config.smtp:
        settings["gitlab"] |= _email(config.email or Email.model_validate({}), gitlab.url.host)
    if config.trusted_proxies:
        settings["gitlab"]["trusted_proxies"] = config.trusted_proxies
    if config.omniauth:
        settings["omniauth"] = _omniauth(config.omniauth)
    if config.ldap:
        settings["ldap"] = _ldap(config.ldap)
    _merge(settings, config.gitlab_yml, "spec.appConfig.gitlabYml")
    return dump({"production": settings})


def _core(gitlab: GitLab) -> Tree:
    url, gitaly = gitlab.url, gitlab.address_of(gitlab.spec.repository.provider, 8075)
    storage = {"gitaly_address": "tcp://{host}:{port}".format_map(gitaly), "path": Raw("/var/opt/gitlab/repo")}
    return {
        # Without a port, Rails takes GITLAB_PORT, which a Service called gitlab sets.
        "gitlab": {"host": url.host, "https": url.https, "port": url.port}
        | ({"relative_url_root": url.path} if url.path else {}),
        "gitaly": {"client_path": Raw("/home/git/gitaly/bin"), "token": secret_text("gitaly/gitaly_token")},
        "repositories": {"storages": {"default": storage}},
        "gitlab_shell": {
            "path": Raw("/home/git/gitlab-shell/"),
            "secret_file": Raw("/etc/gitlab/shell/.gitlab_shell_secret"),
        },
        "workhorse": {"secret_file": Raw("/etc/gitlab/gitlab-workhorse/secret")},
        # Any other address gets 404 from the probes, and the kubelet's is not known.
        "monitoring": {"ip_whitelist": ["0.0.0.0/0", "::/0"], "web_exporter": _listener(METRICS.number)},
        "shutdown": {"blackout_seconds": BLACKOUT_SECONDS},
        **{feature: {"enabled": False} for feature in ("omniauth", "pages", "registry", "gitlab_kas")},
    }


def _listener(port: int) -> Tree:
    return {"enabled": True, "address": "0.0.0.0", "port": port}


def _object_storage(gitlab: GitLab) -> Tree:
    store = gitlab.spec.app_config.object_store
    connection = {
        "provider": Raw("AWS"),
        "region": store.provider.aws.region,
        "aws_access_key_id": secret_text("objectstorage/access_key_id"),
        "aws_secret_access_key": secret_text("objectstorage/secret_access_key"),
    } | ({"endpoint": store.provider.aws.endpoint, "path_style": True} if store.provider.aws.endpoint else {})
    buckets = {name: destination.bucket_name if destination else "" for name, destination in store.destinations}
    buckets["terraform_state"] = buckets.pop("terraform_states")
    objects: Tree = {"pages": {"enabled": False}}
    features: Tree = {}
    for name, bucket in buckets.items():
        features[name] = {"enabled": bool(bucket)}
        # Before 17.0, secure files need their own block. On any other type, one makes GitLab ignore the shared one.
        if bucket and name == "ci_secure_files" and gitlab.version < versions.SHARED_SECURE_FILES:
            own = {"enabled": True, "remote_directory": bucket, "proxy_download": True, "connection": dict(connection)}
            features[name]["object_store"] = own
        else:
            objects[name] = {"bucket": bucket} if bucket else {"enabled": False}
    shared = {"enabled": True, "proxy_download": True, "connection": ExtraIndent(connection), "objects": objects}
    return {"object_store": shared} | features


def _email(email: Email, host: str) -> Tree:
    return {
        "email_from": email.sender or f"gitlab@{host}",
        "email_reply_to": email.reply_to or f"noreply@{host}",
        "email_display_name": email.display_name,
        "email_subject_suffix": email.subject_suffix,
    }


def _omniauth(omniauth: OmniAuth) -> Tree:
    providers = [secret_map(provider_path(index)) for index in range(len(omniauth.providers))]
    return {"enabled": True} | omniauth.model_dump(exclude_none=True) | {"providers": providers}


def _ldap(ldap: Ldap) -> Tree:
    servers = {
        QuotedKey(name): server.model_dump(exclude_none=True)
        | ({"password": secret_text(ldap_password_path(name))} if server.password else {})
        for name, server in sorted(ldap.servers.items())
    }
    return {"enabled": True, "prevent_ldap_sign_in": ldap.prevent_sign_in, "servers": servers}


def _merge(ours: Tree, theirs: dict[str, Any], path: str) -> None:
    """Into our blocks, since a second block of the same name would replace the first."""
    for name, value in sorted(theirs.items()):
        if value is None:
            continue  # the API server would have dropped it
        if name in ours and not (isinstance(value, dict) and isinstance(ours[name], dict)):
            raise Stalled("InvalidSpec", f"{path}.{name} is written by the worker, and cannot be set here")
        if isinstance(value, dict):
            _merge(ours.setdefault(QuotedKey(name), {}), value, f"{path}.{name}")
        else:
            ours[QuotedKey(name)] = value
