"""docs/settings.md: every KUBEBUS_* variable, from the settings classes and the command's options."""

from collections.abc import Iterator
from typing import Any

from pydantic import SecretStr
from pydantic_settings import BaseSettings

from docs.generate.commands import every_command
from docs.generate.markdown import page, prose, table
from kubebus.workers import NAMES, load_worker
from kubebus_runtime import ServiceSettings, WorkerSettings
from kubebus_watcher.settings import WatcherSettings
from kubebus_webhook.settings import WebhookSettings

_HEADS = ("Variable", "Default", "Meaning")
_INTRODUCTION = """\
Each service reads its settings from environment variables when it starts. An empty variable counts as unset, and a list
is separated by commas. A bad value stops the service with an error that names the variable.

The cluster is [found as kubectl finds it](connecting.md), and [traces](tracing.md) follow the standard `OTEL_*`
variables. `kubebus up` passes its environment on to the services, apart from where they connect and listen."""
_OF_WORKERS = (
    "These apply to [your own workers](own-worker.md) too. "
    "A root outside a worker's namespaces or selector is left as it is."
)
# The only variable that is neither a field of a class nor an option of a command.
_CACHE = (
    "`KUBEBUS_CACHE_DIR`",
    "`~/.cache/kubebus`",
    "Where downloaded programs are kept. The default follows `XDG_CACHE_HOME`.",
)


def pages() -> dict[str, str]:
    sections = [
        ("Every service", "The [on-call commands](operations.md) read these too.", ServiceSettings),
        ("The watcher", "", WatcherSettings),
        ("Every worker", _OF_WORKERS, WorkerSettings),
        *((name, "", _class_of(name)) for name in NAMES),
        ("webhook", "It reads `KUBEBUS_APPLICATION_NAMESPACE` too.", WebhookSettings),
    ]
    blocks, listed = [_INTRODUCTION], set[str]()
    for title, introduction, cls in sections:
        rows = [row for row in _fields(cls) if row[0] not in listed]
        listed.update(name for name, *_ in rows)
        blocks += [f"## {title}", introduction, table(_HEADS, rows)]
    options = {row[0]: row for row in reversed(list(_options())) if row[0] not in listed}
    blocks += ["## The command", table(_HEADS, sorted([_CACHE, *options.values()]))]
    return {"settings.md": page("Settings", "the settings classes", blocks)}


def as_written(default: Any) -> str:
    """A default as one would set it in the environment."""
    match default:
        case SecretStr():
            default = default.get_secret_value()
        case bool():
            default = str(default).lower()
        case tuple() | list() | frozenset():
            default = ",".join(sorted(default) if isinstance(default, frozenset) else default)
        case float() if default.is_integer():
            default = int(default)
    return "none" if default in (None, "", {}) else f"`{default}`"


def _class_of(worker: str) -> type[BaseSettings]:
    return type(load_worker(worker).settings)


def _fields(cls: type[BaseSettings]) -> Iterator[tuple[str, str, str]]:
    for name, field in cls.model_fields.items():
        variable = f"{cls.model_config['env_prefix']}{name}".upper()
        yield f"`{variable}`", as_written(field.get_default(call_default_factory=True)), prose(field.description or "")


def _options() -> Iterator[tuple[str, str, str]]:
    for name, command in every_command():
        for option in (each for each in command.params if each.envvar):
            meaning = f"As `{name} {option.opts[0]} {option.metavar}`. {prose(option.help)}"
            yield f"`{option.envvar}`", as_written(option.default), meaning
