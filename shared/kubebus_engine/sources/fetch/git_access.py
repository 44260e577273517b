"""Which git URLs are accepted, and how credentials reach git: through private files, never through arguments."""

import functools
import os
import re
import shlex
import urllib.parse
from pathlib import Path
from typing import NamedTuple

from kubebus_engine.core.errors import UnsupportedSource
from kubebus_engine.core.urls import without_login
from kubebus_engine.manifests.files import decode_text
from kubebus_engine.sources.access import Access, authorization, split_login
from kubebus_engine.sources.processes import clean_environment, proxy_variables

_HOST = r"(?:\w[\w.-]*|\[[0-9A-Fa-f:.]+\])"
_SCP = re.compile(rf"(\w[\w.+-]*@{_HOST}):(?!//|:)([^\s-]\S*)")
_URL = re.compile(rf"(?:https?://|ssh://(?:\w[\w.+-]*@)?){_HOST}(?::[0-9]+)?(?:/.*)?|file:///.*", re.IGNORECASE)


class Remote(NamedTuple):
    url: str
    access: Access
    mirror: Path | None = None  # a local repository that is read in its place

    @property
    def address(self) -> str:
        return self.mirror.as_uri() if self.mirror else self.url

    @property
    def server(self) -> str:
        return "" if self.mirror or self.scheme == "file" else self.origin

    @property
    def scheme(self) -> str:
        return "ssh" if _SCP.fullmatch(self.url) else self.url.partition(":")[0].lower()

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{urllib.parse.urlsplit(normalize_git_url(self.url)).netloc}"


def normalize_git_url(url: str) -> str:
    """The form in which Argo CD compares URLs: `git@Host:a/b.git` becomes `ssh://git@host/a/b`."""
    url = url.strip().lower().rstrip("/").removesuffix(".git")
    return f"ssh://{scp[1]}/{scp[2].lstrip('/')}" if (scp := _SCP.fullmatch(url)) else url


@functools.lru_cache(maxsize=1024)
def repository_id(url: str) -> str:
    """`host/path`, which is the same for a repository's HTTPS and SSH URLs."""
    scheme, _, rest = normalize_git_url(url).rpartition("://")
    authority, slash, path = rest.partition("/")
    port = r":\d+$" if scheme == "ssh" else r":(443|80)$"
    return re.sub(port, "", authority.rpartition("@")[2]) + slash + path


def checked_remote(url: str, access: Access, *, allow_files: bool) -> Remote:
    remote = Remote(*split_login(url.strip(), access))
    if not remote.url.isprintable() or not (_URL.fullmatch(remote.url) or _SCP.fullmatch(remote.url)):
        shown = without_login(url.strip())
        raise UnsupportedSource(f"{shown!r} is not a git URL; use https://, ssh:// or user@host:path")
    if remote.scheme == "file" and not allow_files:
        raise UnsupportedSource(f"{remote.url}: file:// repositories are not allowed")
    if remote.scheme == "ssh" and access.proxy:
        raise UnsupportedSource(f"{remote.url}: a proxy is not supported for SSH")
    if not authorization(remote.access).isprintable():
        raise UnsupportedSource(f"{remote.url}: the bearer token holds a line break")
    return remote


def user_environment() -> dict[str, str]:
    """With the user's own credential helpers, keys and `insteadOf` rules, but no repository of theirs."""
    places = ("DIR", "WORK_TREE", "COMMON_DIR", "OBJECT_DIRECTORY", "NAMESPACE")
    env = {name: value for name, value in os.environ.items() if name not in (f"GIT_{each}" for each in places)}
    return env | {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "http:https:ssh:file", "LC_ALL": "C"}


def git_environment(remote: Remote, folder: Path) -> dict[str, str]:
    """Writes git's configuration into `folder`, which becomes its home."""
    access = remote.access

    def private(name: str, text: str) -> str:
        (folder / name).touch(0o600)
        (folder / name).write_text(text.replace("\r\n", "\n").strip() + "\n", encoding="utf-8")
        return str(folder / name)

    config = {"gc.auto": "0", "maintenance.auto": "false", "core.fsync": "none", "safe.directory": "*"}
    env = clean_environment(folder) | proxy_variables(access)
    env |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": remote.scheme}
    if remote.mirror:
        env["GIT_ALLOW_PROTOCOL"] = "file"
    elif remote.scheme == "ssh":
        options = {
            "IdentityFile": private("key", access.ssh_private_key),
            "UserKnownHostsFile": private("known_hosts", access.known_hosts),
            "StrictHostKeyChecking": "no" if access.insecure else "yes",
            "GlobalKnownHostsFile": "/dev/null",
            "IdentitiesOnly": "yes",
            "IdentityAgent": "none",
            "BatchMode": "yes",
            "LogLevel": "ERROR",
        }
        env["GIT_SSH_COMMAND"] = shlex.join(["ssh", "-F/dev/null", *(f'-o{k}="{v}"' for k, v in options.items())])
    elif remote.scheme != "file":
        env["GIT_ALLOW_PROTOCOL"] += ":https"
        config["http.sslVerify"] = str(not access.insecure)
        if ca := private("ca.pem", decode_text(access.ca, "the CA")) if access.ca else env.get("SSL_CERT_FILE"):
            config["http.sslCAInfo"] = ca
        if access.client_cert:
            config["http.sslCert"] = private("cert.pem", access.client_cert)
            config["http.sslKey"] = private("key.pem", access.client_key)
        if (access.username or access.password) and not access.force_basic_auth:
            # git offers these to that one host alone, wherever it is redirected.
            login = ":".join(urllib.parse.quote(each, safe="") for each in (access.username or "git", access.password))
            private(".git-credentials", f"{remote.scheme}://{login}@{urllib.parse.urlsplit(remote.url).netloc}")
            config["credential.helper"] = "store"
        elif header := authorization(access):
            config |= {"http.extraHeader": f"Authorization: {header}", "http.followRedirects": "false"}
    private(".gitconfig", "".join(_config_entry(*each) for each in config.items()))
    return env


def _config_entry(name: str, value: str) -> str:
    section, _, key = name.partition(".")
    quoted = value.replace("\\", "\\\\").replace('"', '\\"')
    return f'[{section}]\n{key} = "{quoted}"\n'
