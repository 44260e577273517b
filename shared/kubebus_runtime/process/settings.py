"""Settings that every service reads from KUBEBUS_* variables."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from kubebus_engine import InputError, Selector

S = TypeVar("S", bound=BaseSettings)


def _split(value: Any) -> Any:
    return tuple(value.replace(",", " ").split()) if isinstance(value, str) else value


def _selector(text: str) -> str:
    try:
        return str(Selector.parse(text))
    except InputError as error:
        raise ValueError(str(error)) from None


CommaList = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]


class ServiceSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KUBEBUS_", env_ignore_empty=True, frozen=True)

    nats_url: SecretStr = Field(
        SecretStr("nats://127.0.0.1:4222"),
        description="NATS servers, separated by commas. May hold user:password@.",
    )
    nats_user: str | None = Field(None, description="NATS user.")
    nats_password: SecretStr | None = Field(None, description="That user's password.")
    nats_credentials: Path | None = Field(None, description="A NATS .creds file.")
    nats_ca: Path | None = Field(None, description="CA certificate that NATS is checked against. Turns TLS on.")
    nats_cert: Path | None = Field(None, description="Client certificate for NATS.")
    nats_key: Path | None = Field(None, description="That certificate's key.")
    nats_replicas: int = Field(1, ge=1, le=5, description="Copies of each stream; 3 in a cluster.")
    nats_storage: ByteSize | None = Field(
        None, ge=2**20, description="Room for one copy of all streams, such as 1GiB. Gives each stream a size limit."
    )
    installation: str = Field(
        "kubebus",
        pattern=r"^[a-z][a-z0-9-]{0,39}$",
        description="Prefix of streams and of the watcher's Lease, so that installations can share NATS.",
    )
    namespace: str = Field("kubebus-system", description="The namespace that kubebus itself lives in.")
    http_address: str = Field(
        "127.0.0.1:0",
        pattern=r"^.*:\d{1,5}$",
        description="Where metrics and probes listen. Port 0 picks a free one.",
    )
    log_level: Annotated[str, BeforeValidator(str.lower)] = Field(
        "info", pattern="^(debug|info|warning|error)$", description="debug, info, warning or error."
    )


class WorkerSettings(ServiceSettings):
    namespaces: CommaList = Field((), description="Handle only namespaced roots in these namespaces.")
    selector: Annotated[str, AfterValidator(_selector)] = Field(
        "", description="Handle only roots that match this label selector."
    )
    dry_run: bool = Field(False, description="Log writes instead of making them.")
    concurrency: int | None = Field(
        None,
        ge=1,
        le=512,
        description="Passes at once in one replica. Otherwise 16; helm-template has 64, application 32, appserver 4.",
    )
    stop_seconds: float = Field(20, ge=0, description="How long running passes may go on after SIGTERM.")


def load_settings(kind: type[S]) -> S:
    """Reads the environment. The error names each bad variable, and never its value."""
    try:
        return kind()
    except ValidationError as error:
        prefix = kind.model_config.get("env_prefix", "")
        problems = [f"{prefix}{str(each['loc'][0]).upper()}: {each['msg']}" for each in error.errors()]
        raise InputError("; ".join(problems).replace("Value error, ", "")) from None
