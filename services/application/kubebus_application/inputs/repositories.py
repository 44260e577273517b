"""Which credentials open a repository."""

import urllib.parse
from collections.abc import Callable
from dataclasses import dataclass

from kubebus_application.coverage import REPOSITORY_SECRET
from kubebus_application.inputs.home import config_map_data
from kubebus_application.inputs.secrets import Entry, Secrets
from kubebus_application.settings import Settings
from kubebus_engine.core.errors import UnsupportedSource
from kubebus_engine.sources.access import Access
from kubebus_engine.sources.fetch.git_access import normalize_git_url
from kubebus_runtime import Reader

_CREDENTIALS = ("username", "password", "bearerToken", "sshPrivateKey", "tlsClientCertData", "githubAppPrivateKey")
# A repo-creds Secret cannot switch off the checks of a server's identity.
_NOT_INHERITED = ("insecure", "insecureIgnoreHostKey", "enableLfs")


@dataclass(frozen=True, repr=False)
class Repositories:
    """As one project sees them: never with another project's credentials, nor with any for a URL that it forbids.

    That binds whatever a source asks for in turn, such as a chart's dependencies.
    """

    secrets: Secrets
    project: str
    permits: Callable[[str], bool] = lambda _: True
    known_hosts: str = ""
    certificates: dict[str, str] | None = None
    submodules: bool = True

    @property
    def helm_names(self) -> tuple[tuple[str, str], ...]:
        named = ((each.text("name"), each.text("url")) for each in self._visible())
        return tuple((name, url) for name, url in named if name and self.permits(url))

    def access_for(self, url: str) -> Access:
        wanted = _normalized(url)
        entry = self._entry_for(wanted, is_permitted=self.permits(url) or self.permits(url.removeprefix("oci://")))
        if refusals := REPOSITORY_SECRET.refusals({name: entry.text(name) for name in entry.data}):
            raise UnsupportedSource(f"{entry}: {refusals[0]}")
        return Access(
            username=entry.text("username"),
            password=entry.exact("password").rstrip("\r\n"),
            ca=(self.certificates or {}).get(_origin(wanted).hostname or "", "").encode(),
            insecure=entry.is_on("insecure") or entry.is_on("insecureIgnoreHostKey"),
            plain_http=entry.is_on("insecureOCIForceHttp"),
            bearer_token=entry.text("bearerToken"),
            ssh_private_key=entry.text("sshPrivateKey"),
            known_hosts=self.known_hosts,
            client_cert=entry.text("tlsClientCertData"),
            client_key=entry.text("tlsClientCertKey"),
            proxy=entry.text("proxy"),
            no_proxy=entry.text("noProxy"),
            enable_oci=entry.is_on("enableOCI"),
            submodules=self.submodules,
            force_basic_auth=entry.is_on("forceHttpBasicAuth"),
        )

    def _entry_for(self, url: str, *, is_permitted: bool) -> Entry:
        """The repository's own Secret. If it has no credentials, a template fills in what it leaves empty."""
        own = next((each for each in self._visible() if is_permitted and _normalized(each.text("url")) == url), None)
        template = None if own and any(map(own.text, _CREDENTIALS)) else self._template_for(url)
        if template is None or not (is_permitted or self.permits(template.text("url"))):
            return own or Entry({"name": ""}, {})
        is_registry = template not in self.secrets.credentials
        inherited = {name: data for name, data in template.data.items() if is_registry or name not in _NOT_INHERITED}
        given = {name: data for name, data in (own.data if own else {}).items() if data}
        return Entry(template.metadata, inherited | given)

    def _visible(self) -> list[Entry]:
        found = (each for each in self.secrets.repositories if each.text("project") in ("", self.project))
        return sorted(found, key=lambda each: not each.text("project"))

    def _template_for(self, url: str) -> Entry | None:
        """The longest prefix. The host has to match whole, or `git.example.com.evil.org` would get the password."""
        registries = [each for each in self._visible() if each.is_on("enableOCI") or each.text("type") == "oci"]
        prefixes = {
            _normalized(each.text("url")): each for each in (*registries[::-1], *self.secrets.credentials[::-1])
        }
        fitting = [each for each in prefixes if url.startswith(each) and _origin(each).netloc == _origin(url).netloc]
        return prefixes[max(fitting, key=len)] if fitting else None


async def read_repositories(
    reader: Reader, settings: Settings, secrets: Secrets, project: str, urls: list[str]
) -> Repositories:
    """A source may lead on to other hosts, so the lists of their keys are read unless all `urls` are local."""
    if all(url.startswith("file:") for url in urls):
        return Repositories(secrets, project)
    hosts = await config_map_data(reader, "argocd-ssh-known-hosts-cm", settings)
    certificates = await config_map_data(reader, "argocd-tls-certs-cm", settings)
    return Repositories(secrets, project, known_hosts=hosts.get("ssh_known_hosts", ""), certificates=certificates)


def _normalized(url: str) -> str:
    """A prefix may end at the colon of `git@host:`, or before it."""
    url = url.strip().removeprefix("oci://")
    if "@" in url and "://" not in url and "/" not in url:
        url = url if url.partition(":")[2] else f"ssh://{url.removesuffix(':')}"
    return normalize_git_url(url)


def _origin(url: str) -> urllib.parse.SplitResult:
    try:
        return urllib.parse.urlsplit(url if "://" in url else f"//{url}")
    except ValueError:
        return urllib.parse.urlsplit("")  # the source itself is refused when it is read
