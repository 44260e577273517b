"""The kubeconfig format, and kubectl's rules for merging files and choosing a context.

The loader of the `kubernetes` package is not used, because it differs from kubectl in ways that change the cluster
or the user: the last file's `current-context` wins there, and impersonation is dropped.
"""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from kubebus_engine.core.errors import InputError
from kubebus_engine.manifests.files import decode_text
from kubebus_engine.manifests.yaml_load import load_documents


def _resolve_path(path: str, info: ValidationInfo) -> str:
    return os.path.normpath(Path(info.context or "", path))


def _resolve_command(command: str, info: ValidationInfo) -> str:
    """A bare name is looked up on PATH."""
    return _resolve_path(command, info) if os.sep in command else command


# Relative to the folder of the kubeconfig that names it.
_FilePath = Annotated[str, AfterValidator(_resolve_path)]


class _Section(BaseModel):
    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"), frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_fields(cls, fields: Any) -> Any:
        """To Go, a null or an empty string is the same as an absent field."""
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if value not in (None, "")}


_Model = TypeVar("_Model", bound=_Section)


class _Extension(_Section):
    name: str = ""
    extension: Any = None


class ClusterConfig(_Section):
    server: str = ""
    certificate_authority: _FilePath = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: StrictBool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    disable_compression: StrictBool = False
    extensions: list[_Extension] = []


class _Variable(_Section):
    name: str
    value: str = ""


class ExecConfig(_Section):
    api_version: str = Field(alias="apiVersion")
    command: Annotated[str, AfterValidator(_resolve_command)]
    args: list[str] = []
    env: list[_Variable] = []
    install_hint: str = Field("", alias="installHint")
    provide_cluster_info: StrictBool = Field(False, alias="provideClusterInfo")
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = Field("IfAvailable", alias="interactiveMode")
    only_own_env: StrictBool = Field(False, alias="kubebus.dev/onlyOwnEnv")  # it gets none of our variables


class AuthProviderConfig(_Section):
    name: str = ""
    config: dict[str, str | None] = {}


class UserConfig(_Section):
    token: str = ""
    token_file: _FilePath = Field("", alias="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: _FilePath = ""
    client_certificate_data: str = ""
    client_key: _FilePath = ""
    client_key_data: str = ""
    exec: ExecConfig | None = None
    auth_provider: AuthProviderConfig | None = None
    as_user: str = Field("", alias="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


class _ContextConfig(_Section):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _File(_Section):
    """Entries stay unchecked here, so that a fault in a context that is not used does no harm."""

    current_context: str = ""
    clusters: list[dict[str, Any]] = []
    users: list[dict[str, Any]] = []
    contexts: list[dict[str, Any]] = []

    @model_validator(mode="after")
    def _names_are_unique(self) -> Self:
        for section in ("clusters", "users", "contexts"):
            names = [entry.get("name") for entry in getattr(self, section)]
            if repeated := [name for name in names if names.count(name) > 1]:
                raise InputError(f"two {section} are named {repeated[0]!r}")
        return self


class Source(NamedTuple):
    """One parsed kubeconfig, and the folder that its relative paths start from."""

    content: Any
    folder: Path


class Context(NamedTuple):
    name: str
    cluster: ClusterConfig
    user: UserConfig
    namespace: str


def parse(data: bytes, path: Path) -> Source:
    try:
        _, content = next(load_documents(decode_text(data, str(path))), (1, None))
    except InputError as error:
        # The parser's own message may quote the file, tokens included.
        raise InputError("it is not a valid kubeconfig", str(path), error.line) from None
    return Source(content, path.absolute().parent)


def choose_context(sources: Iterable[Source], name: str | None) -> Context | None:
    """The named context, or else the current one, or None if no file has a current one.

    The first file to set `current-context` wins. So does the first to define a name, with its whole entry.
    """
    files = [(_validate(_File, source.content or {}, "its top level"), source.folder) for source in sources]
    name = name or next((file.current_context for file, _ in files if file.current_context), None)
    if not name:
        return None
    context = _find(files, "context", name, _ContextConfig)
    cluster = _find(files, "cluster", context.cluster, ClusterConfig)
    if not cluster.server:
        raise InputError(f"the cluster {context.cluster!r} has no server")
    # As in kubectl, a user that is not defined has no credentials.
    user = _find(files, "user", context.user, UserConfig, required=False)
    return Context(name, cluster, user, context.namespace or "default")


def _find(
    files: Sequence[tuple[_File, Path]], part: str, name: str, model: type[_Model], *, required: bool = True
) -> _Model:
    for file, folder in files:
        for entry in getattr(file, f"{part}s"):
            if (entry.get("name") or "") == name:
                return _validate(model, entry.get(part) or {}, f"the {part} {name!r}", folder)
    if required:
        raise InputError(f"it has no {part} named {name!r}")
    return model.model_validate({})


def _validate(model: type[_Model], fields: Any, what: str, folder: Path | None = None) -> _Model:
    try:
        return model.model_validate(fields, context=folder)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        problem = "must be a map" if first["type"] == "model_type" else first["msg"].replace("Input should", "must")
        raise InputError(f"it is not a valid kubeconfig: {what}: {place}{': ' if place else ''}{problem}") from None
