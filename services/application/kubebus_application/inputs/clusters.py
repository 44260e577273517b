"""The clusters that Applications deploy to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import Field

from kubebus_application.inputs.config import Config
from kubebus_application.inputs.logins import AwsAuth, ExecProvider, exec_section, for_eks
from kubebus_application.inputs.secrets import Entry, Secrets
from kubebus_application.models import PREFIX, GoModel, InvalidSpec, Target, is_true, naming
from kubebus_engine import Key, Manifest, dig
from kubebus_engine.gitops.project import Destination
from kubebus_runtime import Reader

IN_CLUSTER = Entry({"name": ""}, {"name": b"in-cluster", "server": b"https://kubernetes.default.svc"})


class UnknownCluster(InvalidSpec):
    """No Secret registers the destination."""


class _Tls(GoModel):
    insecure: bool = False
    server_name: str = ""
    ca_data: str = ""
    cert_data: str = ""
    key_data: str = ""


class _Login(GoModel):
    username: str = ""
    password: str = ""
    bearer_token: str = ""
    proxy_url: str = ""
    tls_client_config: _Tls = Field(default_factory=_Tls)
    aws_auth_config: AwsAuth | None = None
    exec_provider_config: ExecProvider | None = None


@dataclass(frozen=True)
class RegisteredCluster:
    """In a preview, one that no Secret registers `is_assumed`, and has only the name or the server that was asked for.

    `own_address` is how a kubeconfig reaches our own cluster, if that has to be done with the Secret's login.
    `login_commands` are those that an administrator has allowed.
    """

    secret: Entry
    is_assumed: bool = False
    may_lack_login: bool = False
    own_address: Manifest | None = None
    login_commands: Sequence[str] = ()

    @property
    def name(self) -> str:
        return self.secret.text("name")

    @property
    def server(self) -> str:
        return self.secret.text("server").rstrip("/")

    @property
    def is_ours(self) -> bool:
        """Whether it is the cluster that the worker runs in."""
        return self.server == IN_CLUSTER.text("server")

    @property
    def is_local(self) -> bool:
        """Whether the worker's own connection, and so its own rights, are to be used."""
        return self.is_ours and self.own_address is None

    @property
    def is_paused(self) -> bool:
        return is_true(dig(self.secret.metadata, "annotations", f"{PREFIX}skip-reconcile"))

    @property
    def namespaces(self) -> list[str]:
        return self.secret.text("namespaces").replace(",", " ").split()

    @property
    def destination(self) -> Destination:
        return Destination((self.server,) if self.server else (), self.name, self.secret.text("project"))

    def refusal(self, key: Key) -> str | None:
        if not self.namespaces or key.namespace in self.namespaces:
            return None
        if not key.namespace and self.secret.text("clusterResources") == "true":
            return None
        return f"{self.secret} limits the cluster to the namespaces {', '.join(self.namespaces)}"

    def kubeconfig(self) -> Manifest:
        """Empty for a cluster that a preview cannot log in to."""
        try:
            return {} if self.is_assumed else self._kubeconfig()
        except InvalidSpec:
            if self.may_lack_login:
                return {}
            raise

    def login(self) -> _Login:
        with naming(f"config in {self.secret}"):
            return _Login.model_validate_json(self.secret.text("config") or "{}")

    def _kubeconfig(self) -> Manifest:
        login = self.login()
        tls = login.tls_client_config
        user: Manifest = {"token": login.bearer_token, "username": login.username, "password": login.password}
        if (cluster := self.own_address) is None:
            if command := self._login_command(login):
                user = {"exec": command}
            user |= {"client-certificate-data": tls.cert_data, "client-key-data": tls.key_data}
            cluster = {
                "server": self.server,
                "certificate-authority-data": tls.ca_data,
                "insecure-skip-tls-verify": tls.insecure,
                "tls-server-name": tls.server_name,
                "proxy-url": login.proxy_url,
            }
        return {
            "clusters": [{"name": "it", "cluster": {name: value for name, value in cluster.items() if value}}],
            "users": [{"name": "it", "user": {name: value for name, value in user.items() if value}}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "current-context": "it",
        }

    def _login_command(self, login: _Login) -> Manifest | None:
        try:
            allowed = self.login_commands
            given = for_eks(login.aws_auth_config, allowed) if login.aws_auth_config else login.exec_provider_config
            return exec_section(given, allowed) if given else None
        except InvalidSpec as error:
            raise InvalidSpec(f"{self.secret}: {error}") from None


def registered_clusters(secrets: Secrets, config: Config) -> list[RegisteredCluster]:
    clusters = list(map(RegisteredCluster, secrets.clusters))
    if config.data.get("cluster.inClusterEnabled") == "false":
        return [each for each in clusters if not each.is_ours]
    return clusters if any(each.is_ours for each in clusters) else [*clusters, RegisteredCluster(IN_CLUSTER)]


def find_cluster(target: Target, clusters: list[RegisteredCluster], *, from_files: bool = False) -> RegisteredCluster:
    if bool(target.server) == bool(target.name):
        raise InvalidSpec("spec.destination must have either a server or a name")
    field, wanted = ("name", target.name) if target.name else ("server", target.server.rstrip("/"))
    found = [each for each in clusters if getattr(each, field) == wanted]
    if not found and field == "name" and wanted == IN_CLUSTER.text("name"):
        found = [each for each in clusters if each.is_ours]  # it keeps that name beside any other
    if target.name and len(found) > 1:
        raise InvalidSpec(f"spec.destination: {len(found)} clusters have the name {target.name}")
    if found:
        return replace(found[0], may_lack_login=from_files)
    if wanted == IN_CLUSTER.text(field):
        raise UnknownCluster("spec.destination: cluster.inClusterEnabled in argocd-cm switches this cluster off")
    if from_files:
        return RegisteredCluster(Entry({"name": ""}, {field: wanted.encode()}), is_assumed=True)
    raise UnknownCluster(f"spec.destination: no cluster Secret has {wanted}")


def with_own_login(cluster: RegisteredCluster, reader: Reader) -> RegisteredCluster:
    """A Secret for our own cluster can hold a token with fewer rights than ours. Then everything is done with that."""
    if reader.is_preview or not cluster.is_ours:
        return cluster
    login = cluster.login()
    if not (login.bearer_token or login.username or login.password):
        return cluster
    return replace(cluster, own_address=reader.cluster.address)
