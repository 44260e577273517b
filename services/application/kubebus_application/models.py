"""Argo CD's kinds. A root's model has only metadata, so that a wrong spec still gets a condition in Argo CD's form."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, Self

import durationpy
from pydantic import BeforeValidator, Field, ValidationError, model_validator

from kubebus_engine import InputError, Manifest, dig
from kubebus_engine.core.argo_cd import APP_PROJECT, APPLICATION, APPLICATION_SET
from kubebus_runtime import Kind, Model, Resource, describe_errors

_MOST_PROBLEMS = 5
PREFIX = "argocd.argoproj.io/"
SECRET, CONFIG_MAP = Kind("v1", "Secret"), Kind("v1", "ConfigMap")


class Application(Resource):
    KIND = APPLICATION


class ApplicationSet(Resource):
    KIND = APPLICATION_SET


class AppProject(Resource):
    KIND = APP_PROJECT


class InvalidSpec(Exception):
    """A spec, a project or a setting is wrong, or asks for something that is not offered."""


@contextlib.contextmanager
def naming(what: str) -> Iterator[None]:
    """Turns a mistake in `what` into InvalidSpec."""
    try:
        yield
    except ValidationError as error:
        raise InvalidSpec(f"{what}: {describe_errors(error)}") from None
    except InputError as error:
        raise InvalidSpec(f"{what}: {error}") from None


def require_none(problems: Sequence[str], place: str = "") -> None:
    if problems:
        raise InvalidSpec(f"{place}: " * bool(place) + "; ".join(problems[:_MOST_PROBLEMS]))


def is_true(text: object) -> bool:
    """As Go's `strconv.ParseBool` reads it."""
    return text in ("1", "t", "T", "true", "True", "TRUE")


def _seconds(text: Any) -> float:
    """A Go duration, or a bare number of seconds."""
    try:
        return float(text if str(text).isdecimal() else durationpy.from_str(str(text)).total_seconds())
    except durationpy.DurationError:
        raise ValueError("must be a duration such as 90s or 5m") from None


Seconds = Annotated[float, BeforeValidator(_seconds)]


class GoModel(Model):
    """For JSON or YAML inside a text. No schema stands guard there, and Go reads its keys in any letter case."""

    @model_validator(mode="before")
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        names = {str(field.alias).lower(): field.alias for field in cls.model_fields.values()}
        return {names.get(str(name).lower(), name): each for name, each in value.items()}


class Part(Model):
    @classmethod
    def of(cls, manifest: Manifest | None, *path: str) -> Self:
        with naming(".".join(path)):
            return cls.model_validate(dig(manifest, *path, default={}), by_name=False)


class HasSources(Part):
    """Argo CD keeps one source, and one revision, in other fields than several."""

    source: Manifest | None = None
    sources: tuple[Manifest, ...] = ()

    @property
    def blocks(self) -> list[Manifest]:
        return list(self.sources or filter(None, [self.source]))

    def source_fields(self) -> Manifest:
        return {"sources": self.blocks} if self.sources else {"source": self.source}

    def revision_fields(self, revisions: list[str]) -> Manifest:
        return {"revisions": revisions} if self.sources else {"revision": revisions[0]}


def revisions_in(fields: Manifest | None) -> list[str]:
    return list(dig(fields, "revisions") or filter(None, [dig(fields, "revision")]))


class Target(Model):
    server: str = ""
    name: str = ""
    namespace: str = ""


class Backoff(Model):
    duration: Seconds = 5.0
    factor: int = 2
    max_duration: Seconds = 180.0


class Retry(Model):
    limit: int = 0  # negative for no limit
    backoff: Backoff = Field(default_factory=Backoff)
    refresh: bool = False

    def delay(self, retries: int) -> float:
        return float(min(self.backoff.duration * self.backoff.factor ** min(retries, 64), self.backoff.max_duration))


class Automated(Model):
    enabled: bool = True
    prune: bool = False
    self_heal: bool = False
    allow_empty: bool = False


class SyncPolicy(Model):
    automated: Automated | None = None
    sync_options: tuple[str, ...] = ()
    retry: Manifest | None = None
    managed_namespace_metadata: Manifest | None = None


class ApplicationSpec(HasSources):
    project: str = ""
    destination: Target = Field(default_factory=Target)
    sync_policy: SyncPolicy = Field(default_factory=SyncPolicy)
    ignore_differences: tuple[Manifest, ...] = ()
    revision_history_limit: int = Field(10, ge=0)

    @property
    def project_name(self) -> str:
        return self.project or "default"

    @property
    def automated(self) -> Automated | None:
        policy = self.sync_policy.automated
        return policy if policy and policy.enabled else None


class Selected(Model):
    group: str = ""
    kind: str
    name: str
    namespace: str = ""


class SyncRequest(HasSources):
    revision: str = ""
    revisions: tuple[str, ...] = ()
    prune: bool = False
    dry_run: bool = False
    sync_options: tuple[str, ...] = ()
    sync_strategy: dict[str, Manifest | None] = {}
    resources: tuple[Selected, ...] = ()
    manifests: tuple[str, ...] = ()
    auto_heal_attempts_count: int = 0


class Initiator(Model):
    automated: bool = False


class Request(Part):
    """An Application's `operation`."""

    sync: SyncRequest
    initiated_by: Initiator = Field(default_factory=Initiator)
    retry: Retry = Field(default_factory=Retry)


class SetPolicy(Model):
    applications_sync: Literal["sync", "create-only", "create-update", "create-delete"] = "sync"
    preserve_resources_on_deletion: bool = False


class PreservedFields(Model):
    labels: tuple[str, ...] = ()
    annotations: tuple[str, ...] = ()


class ApplicationSetSpec(Part):
    generators: tuple[Manifest, ...]
    template: Manifest
    template_patch: str = ""
    go_template: bool = False
    go_template_options: tuple[str, ...] = ()
    sync_policy: SetPolicy = Field(default_factory=SetPolicy)
    preserved_fields: PreservedFields = Field(default_factory=PreservedFields)
    ignore_application_differences: tuple[Manifest, ...] = ()
