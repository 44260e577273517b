"""The clusters that Applications deploy to."""

from dataclasses import dataclass

from pydantic import Field

from kubebus_application.inputs.config import Config
from kubebus_application.inputs.secrets import Entry, Secrets
from kubebus_application.models import InvalidSpec, Target, naming
from kubebus_engine import Destination, Key, Manifest
from kubebus_runtime import Model

IN_CLUSTER = Entry({"name": ""}, {"name": "in-cluster", "server": "https://kubernetes.default.svc"})


class UnknownCluster(InvalidSpec):
    """No Secret registers the destination."""


class _Tls(Model):
    insecure: bool = False
    server_name: str = ""
    ca_data: str = ""
    cert_data: str = ""
    key_data: str = ""


class _Login(Model):
    username: str = ""
    password: str = ""
    bearer_token: str = ""
    proxy_url: str = ""
    tls_client_config: _Tls = Field(default_factory=_Tls)
    aws_auth_config: Manifest | None = None
    exec_provider_config: Manifest | None = None


@dataclass(frozen=True)
class RegisteredCluster:
    secret: Entry

    @property
    def name(self) -> str:
        return self.secret.text("name")

    @property
    def server(self) -> str:
        return self.secret.text("server").rstrip("/")

    @property
    def is_local(self) -> bool:
        return self.server == IN_CLUSTER.text("server")

    @property
    def destination(self) -> Destination:
        return Destination((self.server,), self.name, self.secret.text("project"))

    def refusal(self, key: Key) -> str | None:
        namespaces = self.secret.text("namespaces").replace(",", " ").split()
        if (
            not namespaces
            or key.namespace in namespaces
            or (not key.namespace and self.secret.is_on("clusterResources"))
        ):
            return None
        return f"{self.secret} limits the cluster to the namespaces {', '.join(namespaces)}"

    def kubeconfig(self) -> Manifest:
        with naming(f"config in {self.secret}"):
            login = _Login.model_validate_json(self.secret.text("config") or "{}")
        if login.aws_auth_config or login.exec_provider_config:
            raise InvalidSpec(f"{self.secret}: awsAuthConfig and execProviderConfig are not supported; use a token")
        tls = login.tls_client_config
        cluster = {
            "server": self.server,
            "certificate-authority-data": tls.ca_data,
            "insecure-skip-tls-verify": tls.insecure,
            "tls-server-name": tls.server_name,
            "proxy-url": login.proxy_url,
        }
        user = {
            "token": login.bearer_token,
            "username": login.username,
            "password": login.password,
            "client-certificate-data": tls.cert_data,
            "client-key-data": tls.key_data,
        }
        return {
            "clusters": [{"name": "it", "cluster": {name: value for name, value in cluster.items() if value}}],
            "users": [{"name": "it", "user": {name: value for name, value in user.items() if value}}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "current-context": "it",
        }


def registered_clusters(secrets: Secrets, config: Config) -> list[RegisteredCluster]:
    clusters = list(map(RegisteredCluster, secrets.clusters))
    if config.data.get("cluster.inClusterEnabled") == "false":
        return [each for each in clusters if not each.is_local]
    return clusters if any(each.is_local for each in clusters) else [*clusters, RegisteredCluster(IN_CLUSTER)]


def find_cluster(target: Target, clusters: list[RegisteredCluster]) -> RegisteredCluster:
    if bool(target.server) == bool(target.name):
        raise InvalidSpec("spec.destination must have either a server or a name")
    found = [
        each
        for each in clusters
        if (target.name or target.server.rstrip("/")) == (each.name if target.name else each.server)
    ]
    if not found:
        raise UnknownCluster(f"spec.destination: no cluster Secret has {target.name or target.server}")
    if target.name and len(found) > 1:
        raise InvalidSpec(f"spec.destination: {len(found)} clusters have the name {target.name}")
    return found[0]
