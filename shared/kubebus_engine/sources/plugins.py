"""Config management plugins as an administrator defines them: in `plugin.yaml`, or a ConfigMap that holds some."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from kubebus_engine.core.errors import InputError
from kubebus_engine.core.globs import matches
from kubebus_engine.core.objects import dig
from kubebus_engine.manifests.files import read_text
from kubebus_engine.manifests.yaml_load import load_documents

_KIND = "ConfigManagementPlugin"


class Section(BaseModel):
    """Unknown keys are passed over, as in Argo CD: most files still have `allowConcurrency` or `lockRepo`."""

    model_config = ConfigDict(alias_generator=to_camel, frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: Any) -> Any:
        return {k: v for k, v in fields.items() if v is not None} if isinstance(fields, dict) else fields


class Command(Section):
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()


class _Find(Command):
    glob: str = ""


class Discover(Section):
    file_name: str = ""
    find: _Find = Field(default_factory=_Find)

    @property
    def is_defined(self) -> bool:
        return bool(self.file_name or self.find.glob or self.find.command)


class Definition(Section):
    """`parameters` is not read. It only tells Argo CD's web interface which to offer."""

    name: str  # as an Application spells it: with its version, if it has one
    init: Command = Field(default_factory=Command)
    generate: Command
    discover: Discover = Field(default_factory=Discover)
    preserve_file_mode: bool = False
    provide_git_creds: bool = False


@dataclass(frozen=True)
class Plugins:
    """`env` and `readable` are what a sidecar would have: variables, and files beside the system's programs."""

    definitions: tuple[Definition, ...] = ()
    env: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    readable: tuple[Path, ...] = ()

    @classmethod
    def load(cls, paths: Iterable[str], variables: Iterable[str] = (), readable: Iterable[str] = ()) -> "Plugins":
        """Each path is a file, or a folder of them. `variables` are globs for names in our environment.

        Raises InputError.
        """
        found: dict[str, Definition] = {}
        for path in map(Path, paths):
            files = sorted(path.glob("[!.]*.y*ml")) if path.is_dir() else [path]
            try:
                definitions = [each for file in files for each in _definitions(read_text(file, str(file)), str(file))]
            except OSError as error:
                raise InputError(f"it cannot be read: {error.strerror}", str(path)) from None
            if not definitions:
                raise InputError(f"it has no {_KIND}, and no ConfigMap that holds one", str(path))
            for each in definitions:
                if found.setdefault(each.name, each) != each:
                    raise InputError(f"two plugins have the name {each.name}", str(path))
        globs = list(variables)
        env = tuple(sorted(each for each in os.environ.items() if any(matches(glob, each[0]) for glob in globs)))
        return cls(tuple(found[name] for name in sorted(found)), env, tuple(map(Path, readable)))

    @property
    def discoverable(self) -> list[Definition]:
        return [each for each in self.definitions if each.discover.is_defined]


def _definitions(text: str, source: str) -> Iterator[Definition]:
    for _, document in load_documents(text, source):
        if dig(document, "kind") == "ConfigMap":
            for key, inner in dig(document, "data", default={}).items():
                if _KIND in str(inner):
                    yield from _definitions(inner, f"{source}: {key}")
        elif dig(document, "kind") == _KIND:
            yield _definition(document, source)


def _definition(document: Any, source: str) -> Definition:
    name, version = dig(document, "metadata", "name"), dig(document, "spec", "version")
    if not (name and dig(document, "spec", "generate", "command")):
        raise InputError("a plugin needs metadata.name and spec.generate.command", source)
    try:
        return Definition.model_validate(document["spec"] | {"name": f"{name}-{version}" if version else name})
    except ValidationError as error:
        first = error.errors()[0]
        problem = "must be a list" if first["type"] == "tuple_type" else first["msg"]
        raise InputError(f"spec.{'.'.join(map(str, first['loc']))}: {problem}", source) from None
