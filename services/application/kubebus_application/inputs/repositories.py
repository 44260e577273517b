"""Which credentials open a repository."""

import urllib.parse
from dataclasses import dataclass

from kubebus_application.inputs.config import config_map_data
from kubebus_application.inputs.secrets import Entry, Secrets
from kubebus_application.settings import Settings
from kubebus_engine import Access, UnsupportedSource, normalize_git_url
from kubebus_runtime import Reader

_CREDENTIALS = ("username", "password", "bearerToken", "sshPrivateKey", "tlsClientCertData")
_REFUSED_TEXTS = ("githubAppPrivateKey", "gcpServiceAccountKey", "azureServicePrincipalClientSecret")
_REFUSED_SWITCHES = ("useAzureWorkloadIdentity", "enableLfs")


@dataclass(frozen=True, repr=False)
class Repositories:
    """As one project sees them: never with another project's credentials."""

    secrets: Secrets
    project: str
    known_hosts: str
    certificates: dict[str, str]

    @property
    def helm_names(self) -> tuple[tuple[str, str], ...]:
        return tuple((each.text("name"), each.text("url")) for each in self._visible() if each.text("name"))

    def access_for(self, url: str) -> Access:
        wanted = _normalized(url)
        own = next((each for each in self._visible() if _normalized(each.text("url")) == wanted), None)
        template = None if own and any(map(own.text, _CREDENTIALS)) else self._template_for(wanted)
        given = {name: text for each in (template, own) if each for name, text in each.data.items() if text}
        entry = Entry({}, given)
        if refused := [*filter(entry.text, _REFUSED_TEXTS), *filter(entry.is_on, _REFUSED_SWITCHES)]:
            raise UnsupportedSource(f"{own or template} sets {refused[0]}, which is not supported")
        return Access(
            username=entry.text("username"),
            password=given.get("password", "").rstrip("\r\n"),
            ca=self.certificates.get(_origin(wanted).hostname or "", "").encode(),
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
            force_basic_auth=entry.is_on("forceHttpBasicAuth"),
        )

    def is_of_project(self, url: str) -> bool:
        """A Secret that names a project also permits its repository there."""
        own = (each for each in self._visible() if each.text("project"))
        return any(_normalized(each.text("url")) == _normalized(url) for each in own)

    def _visible(self) -> list[Entry]:
        found = (each for each in self.secrets.repositories if each.text("project") in ("", self.project))
        return sorted(found, key=lambda each: not each.text("project"))

    def _template_for(self, url: str) -> Entry | None:
        """The longest prefix. The host has to match whole, or `git.example.com.evil.org` would get the password."""
        registries = [each for each in self._visible() if each.is_on("enableOCI")]
        prefixes = {_normalized(each.text("url")): each for each in (*registries, *self.secrets.credentials)}
        fitting = [each for each in prefixes if url.startswith(each) and _origin(each).netloc == _origin(url).netloc]
        return prefixes[max(fitting, key=len)] if fitting else None


async def read_repositories(
    reader: Reader, settings: Settings, secrets: Secrets, project: str, urls: list[str]
) -> Repositories:
    schemes = {_origin(_normalized(url)).scheme for url in urls}
    hosts = await config_map_data(reader, "argocd-ssh-known-hosts-cm", settings) if "ssh" in schemes else {}
    certificates = await config_map_data(reader, "argocd-tls-certs-cm", settings) if schemes - {"file"} else {}
    return Repositories(secrets, project, hosts.get("ssh_known_hosts", ""), certificates)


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
