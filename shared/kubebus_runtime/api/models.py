"""Typed views of the objects that workers read."""

import functools
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from kubebus_engine import Key, Kind, Manifest, dig, key_of
from kubebus_engine.core.annotations import PAUSED
from kubebus_runtime.api.coverage import Fields, misspelt
from kubebus_runtime.api.formats import Format
from kubebus_runtime.api.outcome import Stalled

_MOST_PROBLEMS = 5


class Model(BaseModel):
    """Part of an object. Fields are snake_case here and camelCase there; unknown ones are ignored."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        frozen=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, value: Any) -> Any:
        # The API server drops nulls, and a file must mean the same as it would there.
        if isinstance(value, dict) and None in value.values():
            return {name: each for name, each in value.items() if each is not None}
        return value


class OwnerReference(Model):
    api_version: str
    kind: str
    name: str
    uid: str = ""
    controller: bool = False


class Meta(Model):
    name: str
    namespace: str = ""
    uid: str = ""
    generation: int = 0
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    creation_timestamp: str = ""
    deletion_timestamp: str | None = None


class Resource(Model):
    """A whole object. A subclass sets KIND and declares the fields that it needs."""

    KIND: ClassVar[Kind]
    NAMESPACED: ClassVar[bool] = True
    PLURAL: ClassVar[str | None] = None
    COLUMNS: ClassVar[dict[str, str]] = {}  # for `kubectl get`: heading to JSONPath
    FORMAT: ClassVar[Format | None] = None  # with none, fields that it does not declare are left to others

    metadata: Meta

    @property
    def key(self) -> Key:
        return self.KIND.key(self.metadata.name, self.metadata.namespace)

    @classmethod
    def parse(cls, manifest: Manifest, reason: str = "InvalidInput") -> Self:
        """Raises Stalled, naming the object and each field at fault."""
        try:
            parsed = cls.model_validate(manifest, by_name=False)
        except ValidationError as error:
            problems = [*cls.refusals(manifest), describe_errors(error)]  # a misspelling is often the cause
            raise Stalled(reason, f"{key_of(manifest)}: {'; '.join(problems)}") from None
        if cls.FORMAT and not cls.FORMAT.checked_by_worker and (problems := cls.refusals(manifest)):
            raise Stalled(reason, f"{key_of(manifest)}: {'; '.join(problems)}")
        return parsed

    @classmethod
    def refusals(cls, manifest: Manifest) -> list[str]:
        """A sentence for each of the first few things that its FORMAT refuses, or takes for a misspelling."""
        if cls.FORMAT is None:
            return []
        slips = misspelt(dig(manifest, "metadata", "annotations", default={}), [PAUSED, *cls.FORMAT.annotations])
        return _first([*cls.classified().refusals(manifest), *(f"the annotation {slip}" for slip in slips)])

    @classmethod
    @functools.cache
    def classified(cls) -> Fields:
        return (cls.FORMAT or Format()).fields(cls.KIND, cls)


def describe_errors(error: ValidationError) -> str:
    """The fields at fault, without their values."""
    problems: dict[str, str] = {}
    for each in error.errors(include_input=False):
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in each["loc"]).lstrip(".")
        # A list whose items were all refused is also reported as too short.
        if not any(known.startswith(f"{path}[") for known in problems):
            problems.setdefault(path, _plain(each["type"], each["msg"]))
    return "; ".join(_first([f"{path} {problem}".strip() for path, problem in problems.items()]))


def _first(problems: list[str]) -> list[str]:
    more = len(problems) - _MOST_PROBLEMS
    return [*problems[:_MOST_PROBLEMS], f"and {more} more"] if more > 0 else problems


def _plain(error_type: str, message: str) -> str:
    by_type = {
        "missing": "is required",
        "model_type": "must be a map",
        "dict_type": "must be a map",
        "tuple_type": "must be a list",
        "list_type": "must be a list",
        "string_type": "must be text",
    }
    for technical, plain in (("Value error, ", ""), ("Input should", "must"), (" after validation", "")):
        message = message.replace(technical, plain)
    for subject in ("String", "Tuple", "List"):
        message = message.replace(f"{subject} should", "must")
    return by_type.get(error_type, message)
