"""The flags that describe an app, which `diff`, `sync` and `delete` share."""

import asyncio
import contextlib
import signal
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Any, TypeVar

import typer

from kubebus.agent.source import Source
from kubebus.commands.flags.connection import CONNECTION_FLAGS
from kubebus.commands.flags.groups import flags_of
from kubebus.commands.flags.options import Namespace
from kubebus.output.console import Style, note
from kubebus_engine import (
    App,
    CacheSettings,
    Client,
    ClusterCache,
    ConnectionOptions,
    Engine,
    GroupKind,
    HealthScripts,
    IgnoreRule,
    InputError,
    Manifest,
    Project,
    Tracking,
    dig,
    read_manifests,
)
from kubebus_engine.core.argo_cd import APPLICATION
from kubebus_engine.core.tracing import Span
from kubebus_engine.gitops.engine import keep_tracked
from kubebus_engine.gitops.project import Destination
from kubebus_engine.health import HealthOverrides, application, reports_status
from kubebus_engine.health.status import HealthRule, healthy
from kubebus_engine.manifests.files import read_value
from kubebus_engine.sources.local import PathOptions

T = TypeVar("T")


def _flag(name: str, metavar: str | None, text: str, **more: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=text, **more)


IgnoreFile = Annotated[
    str | None, _flag("--ignore-differences", "FILE", "An ignoreDifferences list, or an Application that has one.")
]
TakeOver = Annotated[
    list[str] | None, _flag("--take-over", "MANAGER", "Take over the fields of this manager, such as helm.")
]
SecretAnnotations = Annotated[
    list[str] | None, _flag("--mask-annotation", "NAME", "Hide this annotation of Secrets, too.")
]
ReportsStatus = Annotated[
    list[str] | None, _flag("--reports-status", "KIND.GROUP", "Count this kind as Progressing until it has a status.")
]
IgnoreHealth = Annotated[list[str] | None, _flag("--ignore-health", "KIND.GROUP", "Always count this kind as Healthy.")]
Scripts = Annotated[str | None, _flag("--scripts", "DIR", "Lua health scripts, as GROUP/KIND/health.lua.")]
_FILES = {"rich_help_panel": "Reading PATH"}
Timeout = Annotated[float, _flag("--timeout", "SECONDS", "Fail after waiting this long.", min=0)]
Confirm = Annotated[bool, _flag("--confirm", None, "Approve what Prune=confirm or Delete=confirm holds back.")]
Output = Annotated[Style, typer.Option("--output", "-o", help="Text for people, or JSON for scripts.")]


def load_project(path: str | None) -> Project | None:
    if path is None:
        return None
    projects = [each for each in read_manifests(path) if each["kind"] == "AppProject"]
    if len(projects) != 1:
        raise InputError(f"must hold one AppProject, but holds {len(projects)}", path)
    return Project(projects[0])


def load_ignore_rules(path: str | None) -> tuple[IgnoreRule, ...]:
    if path is None:
        return ()
    value = read_value(path)
    entries = dig(value, "spec", "ignoreDifferences") or dig(value, "ignoreDifferences", default=value)
    if dig(entries, "kind") == "Application":
        return ()
    if not isinstance(entries, list):
        raise InputError("must hold a list of ignoreDifferences entries, or an Application", path)
    try:
        return tuple(map(IgnoreRule.parse, entries))
    except InputError as error:
        raise InputError(str(error), path) from None


def _path_options(
    include: Annotated[
        list[str] | None, _flag("--include", "GLOB", "Of a folder, read only these files.", **_FILES)
    ] = None,
    exclude: Annotated[
        list[str] | None, _flag("--exclude", "GLOB", "Of a folder, leave these files out.", **_FILES)
    ] = None,
    recurse: Annotated[bool, _flag("--recurse/--no-recurse", None, "Read subfolders too.", **_FILES)] = True,
    values: Annotated[list[str] | None, _flag("--values", "FILE", "A chart's values. The last wins.", **_FILES)] = None,
    parameters: Annotated[list[str] | None, _flag("--set", "KEY=VALUE", "One of a chart's values.", **_FILES)] = None,
) -> PathOptions:
    return PathOptions(include or (), exclude or (), recurse, values or (), pairs(parameters))


PATH_FLAGS = flags_of(_path_options)


def pairs(texts: Iterable[str] | None) -> dict[str, str]:
    if malformed := [text for text in texts or () if "=" not in text]:
        raise InputError(f"{malformed[0]!r} is not NAME=VALUE")
    return dict(text.partition("=")[::2] for text in texts or ())


def health_overrides(
    scripts: str | None, reporting: Iterable[str] | None = None, ignored: Iterable[str] | None = None
) -> HealthOverrides:
    """A flag that names a kind comes before a script for it."""
    rules: dict[GroupKind, HealthRule] = {}
    for kind in map(_group_kind, reporting or ()):
        rules[kind] = application if kind == APPLICATION.group_kind else reports_status
    rules |= {_group_kind(text): lambda _: healthy("its health is ignored") for text in ignored or ()}
    return rules if scripts is None else HealthScripts.from_folder(scripts).under(rules)


def _group_kind(text: str) -> GroupKind:
    kind, _, group = text.partition(".")
    if not kind[:1].isupper():
        raise InputError(f"{text!r} is not KIND.GROUP; write it as in Ingress.networking.k8s.io")
    return GroupKind(group, kind)


@dataclass
class AppFlags:
    """The app that a command acts on, and the cluster that it is in."""

    name: Annotated[str, _flag("--app", "NAME", "A name of your choice that marks the objects as one app.")]
    namespace: Namespace = None
    project: Annotated[str | None, _flag("--project", "FILE", "An AppProject that limits what is permitted.")] = None
    settings: Annotated[
        list[str] | None, _flag("--sync-option", "NAME=VALUE", "One of Argo CD's, such as CreateNamespace=true.")
    ] = None
    tracking: Annotated[Tracking, _flag("--tracking", None, "How objects are marked as the app's.")] = App.tracking
    installation: Annotated[str, _flag("--installation-id", "ID", "Keeps apps of the same name apart.")] = ""
    cluster_name: Annotated[
        str, _flag("--cluster-name", "NAME", "The cluster's name in --project and in metrics. Default: in-cluster.")
    ] = ""
    output: Output = Style.TEXT
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Log how long each list, diff, wave and apply takes.")
    ] = False
    reading: PathOptions = PATH_FLAGS
    connection: ConnectionOptions = CONNECTION_FLAGS

    def read(self, paths: list[str], **fields: Any) -> tuple[Source, list[Manifest], App]:
        """The files, their objects, and the app that they make up with these further `fields`."""
        source = Source(paths, self.reading, self.name, self.namespace, self.connection)
        targets, marks = asyncio.run(source.read()), {"tracking": self.tracking, "installation_id": self.installation}
        fields |= marks | {"volatile": source.volatile, "withheld": source.withheld}
        return source, targets, App(self.name, self.namespace or "", load_project(self.project), **fields)

    def run(self, work: Callable[[Engine, App], Awaitable[T]], app: App, *, namespaced: bool = False) -> T | None:
        """None if a signal has stopped the work, which then has had time to clean up."""
        import uvloop

        async def main() -> T | None:
            async with Client(self.connection) as client:
                destination = Destination((client.server,), self.cluster_name) if self.cluster_name else None
                placed = replace(app, destination=destination).on(client)
                reach = CacheSettings(namespaces=(placed.namespace,) if namespaced else (), inspect=keep_tracked)
                engine = Engine(client, ClusterCache(client, reach), on_span=_log_span if self.verbose else None)
                working = asyncio.ensure_future(work(engine, placed))
                for number in (signal.SIGINT, signal.SIGTERM):
                    asyncio.get_running_loop().add_signal_handler(number, working.cancel)
                with contextlib.suppress(asyncio.CancelledError):
                    return await working
                return None

        return uvloop.run(main())


APP_FLAGS = flags_of(AppFlags)


def _log_span(span: Span) -> None:
    attributes = "".join(f" {name}={value!r}" for name, value in span.attributes.items())
    note(f"span {span.name} {span.seconds * 1000:.1f} ms{attributes}")
