"""What an AppProject says beyond objects and destinations, which are the engine's to judge."""

import re

from kubebus_application.inputs.config import Config
from kubebus_application.inputs.repositories import Repositories
from kubebus_application.models import AppProject, InvalidSpec, Part, naming
from kubebus_application.settings import Settings
from kubebus_engine import Manifest, Project, Selector, dig, key_of, matches, normalize_git_url, without_login
from kubebus_runtime import Reader

_INHERITED = (
    "sourceRepos",
    "destinations",
    "syncWindows",
    *(f"{scope}Resource{colour}list" for scope in ("cluster", "namespace") for colour in ("White", "Black")),
)


class ProjectSpec(Part):
    source_repos: tuple[str, ...] = ()
    source_namespaces: tuple[str, ...] = ()
    sync_windows: tuple[Manifest, ...] = ()
    signature_keys: tuple[Manifest, ...] = ()
    source_integrity: Manifest | None = None


class Rules:
    def __init__(self, manifest: Manifest, config: Config) -> None:
        self.name, self.spec = key_of(manifest).name, ProjectSpec.of(manifest, "spec")
        with naming("spec.project"):
            self.project = Project(manifest)
        if self.spec.signature_keys or self.spec.source_integrity:
            raise InvalidSpec(f"project {self.name} asks for signed commits, which is not supported")
        if config.data.get("application.sync.impersonation.enabled") == "true":
            raise InvalidSpec("argocd-cm turns on impersonation, and destinationServiceAccounts are not supported")

    def require_source(self, url: str, repositories: Repositories) -> None:
        permitted = repositories.is_of_project(url)
        for pattern in self.spec.source_repos:
            is_veto, glob = pattern.startswith("!"), normalize_git_url(pattern.removeprefix("!"))
            with naming(f"sourceRepos of project {self.name}"):
                fits = glob == "*" or path_matches(glob, normalize_git_url(url), braces=True)
            if fits and is_veto:
                permitted = False
                break
            permitted |= fits or is_veto
        if not permitted:
            raise InvalidSpec(f"project {self.name} does not permit the repository {without_login(url)}")


async def read_rules(reader: Reader, settings: Settings, config: Config, name: str) -> Rules:
    manifest = await reader.get(AppProject.KIND, name, settings.namespace)
    if manifest is None:
        raise InvalidSpec(f"spec.project: there is no AppProject {name} in the namespace {settings.namespace}")
    spec = dict(dig(manifest, "spec", default={}))
    for entry in config.global_projects:
        with naming("globalProjects in argocd-cm"):
            applies = Selector.from_spec(entry.label_selector).matches(dig(manifest, "metadata", "labels", default={}))
        if applies and entry.project_name != name:
            shared = await reader.get(AppProject.KIND, entry.project_name, settings.namespace)
            for field in (field for field in _INHERITED if dig(shared, "spec", field)):
                spec[field] = [*(spec.get(field) or ()), *dig(shared, "spec", field)]
    return Rules(manifest | {"spec": spec}, config)


def names_namespace(patterns: tuple[str, ...] | list[str], namespace: str) -> bool:
    """Each pattern is a glob, or a regular expression between slashes."""

    def fits(pattern: str) -> bool:
        if len(pattern) > 1 and pattern[0] == pattern[-1] == "/":
            return re.search(pattern[1:-1], namespace) is not None
        return matches(pattern, namespace, braces=True)

    try:
        with naming("a list of source namespaces"):
            return any(map(fits, patterns))
    except re.error as error:
        raise InvalidSpec(f"a list of source namespaces has a malformed regular expression: {error}") from None


def path_matches(glob: str, path: str, *, braces: bool = False) -> bool:
    """`*` stops at a slash, and `**` crosses it."""
    # A glob with only single stars cannot have crossed a slash if both have equally many. So `**` is tried in each
    # of the lengths that the path leaves room for.
    before, double, after = glob.partition("**")
    if not double:
        return glob.count("/") == path.count("/") and matches(glob, path, braces=braces)
    lengths = range(path.count("/") - glob.count("/") + 1)
    return any(
        path_matches(before + "*/" * length + "*" + after.lstrip("*"), path, braces=braces) for length in lengths
    )
