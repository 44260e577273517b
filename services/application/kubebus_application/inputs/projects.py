"""What an AppProject says beyond objects and destinations, which are the engine's to judge."""

from kubebus_application.coverage import ARGOCD_CM, PROJECT
from kubebus_application.inputs.clusters import RegisteredCluster
from kubebus_application.inputs.config import Config
from kubebus_application.inputs.home import assumes_setup, get_at_home
from kubebus_application.inputs.secrets import Secrets
from kubebus_application.models import AppProject, InvalidSpec, Part, naming, require_none
from kubebus_application.settings import Settings
from kubebus_engine import Manifest, Project, Selector, dig, key_of
from kubebus_engine.core.globs import matches
from kubebus_engine.core.urls import without_login
from kubebus_engine.sources.fetch.git_access import normalize_git_url
from kubebus_runtime import Reader

_INHERITED = (
    "sourceRepos",
    "destinations",
    "syncWindows",
    *(f"{scope}Resource{colour}list" for scope in ("cluster", "namespace") for colour in ("White", "Black")),
)
_UNCHECKED = {
    "sourceRepos": ["*"],
    "sourceNamespaces": ["*"],
    "destinations": [{"name": "*", "server": "*", "namespace": "*"}],
    "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
}


class ProjectSpec(Part):
    source_repos: tuple[str, ...] = ()
    source_namespaces: tuple[str, ...] = ()
    sync_windows: tuple[Manifest, ...] = ()


class Rules:
    def __init__(self, manifest: Manifest) -> None:
        self.name, self._manifest = key_of(manifest).name, manifest
        require_none(PROJECT.refusals(manifest), f"project {self.name}")
        self.spec = ProjectSpec.of(manifest, "spec")
        with naming("spec.project"):
            self.project = Project(manifest)

    def on(self, cluster: RegisteredCluster) -> "Rules":
        """Of an assumed cluster only the name or the server is known, so an entry for the other has to pass."""
        if not cluster.is_assumed:
            return self
        known, unknown = ("name", "server") if cluster.name else ("server", "name")
        places = [
            each if each.get(known) or not each.get(unknown) else {known: "*", "namespace": each.get("namespace")}
            for each in dig(self._manifest, "spec", "destinations", default=())
        ]
        lenient = {"destinations": places, "permitOnlyProjectScopedClusters": False}
        return Rules(self._manifest | {"spec": dig(self._manifest, "spec", default={}) | lenient})

    def permits_source(self, url: str) -> bool:
        permitted = False
        for pattern in self.spec.source_repos:
            is_veto, glob = pattern.startswith("!"), normalize_git_url(pattern.removeprefix("!"))
            with naming(f"sourceRepos of project {self.name}"):
                fits = pattern == "*" or matches(glob, normalize_git_url(url), braces=True, separator="/")
            if fits and is_veto:
                return False
            permitted |= fits or is_veto
        return permitted

    def require_source(self, url: str) -> None:
        if not self.permits_source(url):
            shown = without_login(url)
            raise InvalidSpec(f"project {self.name} does not permit the repository {shown}; add it to sourceRepos")


async def read_rules(reader: Reader, settings: Settings, config: Config, secrets: Secrets, name: str) -> Rules:
    """With what its global projects and its own Secrets add. A preview does not check a project that it lacks."""
    require_none(ARGOCD_CM.refusals(config.data), "argocd-cm")
    manifest = await get_at_home(reader, settings, AppProject.KIND, name)
    if manifest is None:
        if not assumes_setup(reader):
            raise InvalidSpec(f"spec.project: there is no AppProject {name} in the namespace {settings.namespace}")
        return Rules(AppProject.KIND.manifest(name) | {"spec": _UNCHECKED})
    Rules(manifest)  # names a malformed list before anything is added to it
    spec, additions = dict(dig(manifest, "spec", default={})), [_scoped_to(name, secrets)]
    for entry in config.global_projects:
        with naming("globalProjects in argocd-cm"):
            applies = Selector.from_spec(entry.label_selector).matches(dig(manifest, "metadata", "labels", default={}))
        if applies and entry.project_name != name:
            shared = await get_at_home(reader, settings, AppProject.KIND, entry.project_name)
            additions.append(dig(shared, "spec", default={}))
    for addition in additions:
        spec |= {field: [*(spec.get(field) or ()), *addition[field]] for field in _INHERITED if addition.get(field)}
    return Rules(manifest | {"spec": spec})


def _scoped_to(project: str, secrets: Secrets) -> Manifest:
    """A Secret that names a project also permits its repository or cluster there."""
    clusters = [RegisteredCluster(each) for each in secrets.clusters if each.text("project") == project]
    return {
        "sourceRepos": [each.text("url") for each in secrets.repositories if each.text("project") == project],
        "destinations": [
            {"server": each.server, "namespace": namespace}
            for each in clusters
            for namespace in each.namespaces or ["*"]
        ],
    }
