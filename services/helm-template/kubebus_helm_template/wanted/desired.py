"""A profile's charts, rendered for one cluster and checked. Each text is rendered exactly once."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from kubebus_engine import InputError, Manifest, UnknownKind
from kubebus_engine.manifests.generated import VolatileFields, hide_volatile, keep_live, volatile_fields
from kubebus_engine.sources.access import Access
from kubebus_engine.sources.fetch.charts import ChartRef
from kubebus_helm_template.clusters.naming import digest, status_hash
from kubebus_helm_template.fields.charts import HelmChart, Options, ReleaseId
from kubebus_helm_template.inputs import fields
from kubebus_helm_template.inputs.documents import Patches, gather_patches, gather_values
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.inputs.values import masked
from kubebus_helm_template.wanted.downloads import Downloads
from kubebus_helm_template.wanted.repository import ChartFolder, flux_chart, read_access
from kubebus_runtime import Halt

_MOST_CHARTS = 200  # each has an entry in the summary's status, with room for an error
_HASHED_ACCESS = ("username", "password", "ca", "keyring", "insecure", "plain_http", "pass_credentials")


@dataclass(frozen=True)
class Chart:
    source: ChartRef
    values: Manifest = field(default_factory=dict, repr=False)
    shown_values: Manifest = field(default_factory=dict)
    patches: list[Manifest] = field(default_factory=list, repr=False)
    shown_patches: list[Manifest] = field(default_factory=list)
    repository_name: str = ""
    version_prefix: str = ""  # the `v`, where the profile has one: it is part of an OCI tag
    folder: ChartFolder | None = None  # for a chart in a Flux source
    # Where a template generates values: which they are, and the patches of two more renderings.
    generated: VolatileFields = field(default_factory=dict, repr=False)
    other_patches: tuple[list[Manifest], ...] = field(default=(), repr=False)

    @property
    def steady_patches(self) -> list[Manifest]:
        return list(hide_volatile(self.patches, volatile_fields(self.patches, *self.other_patches)))

    @property
    def as_written(self) -> ChartRef:
        return self.source._replace(version=self.version_prefix + self.source.version)

    @property
    def origin(self) -> list[object]:
        """What a summary's hash covers. Its form is stored, so it must not change with the fields of `Access`."""
        url, name, version, access = self.source
        return [url, name, version, [getattr(access, each) for each in _HASHED_ACCESS]]

    @property
    def fingerprint(self) -> str:
        source = self.source
        content = [self.folder.digest] if self.folder else []
        return digest([source.url, source.name, source.version, self.values, self.steady_patches, *content]).hex()

    @property
    def hashes(self) -> dict[str, str | None]:
        return {
            "valuesHash": status_hash(self.values),
            "patchesHash": status_hash(self.steady_patches) if self.patches else None,
        }


@dataclass(frozen=True)
class Desired:
    """With no chart, the release is to be uninstalled."""

    id: ReleaseId
    options: Options
    chart: Chart | None = None

    def compared_with(self, others: Sequence["Desired"]) -> "Desired":
        """Notes what differs in other renderings of the same entry, and masks that."""
        if (chart := self.chart) is None:
            return self
        charts = [each.chart for each in others if each.chart]
        generated = volatile_fields(chart.values, *(each.values for each in charts))
        chart = replace(chart, generated=generated, other_patches=tuple(each.patches for each in charts))
        shown = masked(chart.shown_values, hide_volatile(chart.shown_values, generated))
        patches = chart.steady_patches if chart.shown_patches == chart.patches else chart.shown_patches
        return replace(self, chart=replace(chart, shown_values=shown, shown_patches=patches))

    def with_values_of(self, live: Manifest | None) -> "Desired":
        """With the generated values that a release has already. With None they are blanks, the same each time."""
        if not (self.chart and (generated := self.chart.generated)):
            return self
        values = self.chart.values
        values = hide_volatile(values, generated) if live is None else keep_live(values, live, generated)
        return replace(self, chart=replace(self.chart, values=values))


async def desired_releases(scope: Scope, downloads: Downloads | None) -> list[Desired]:
    """Without `downloads`, neither credentials nor Flux sources are read."""
    if len(scope.spec.helm_charts) > _MOST_CHARTS:
        raise scope.invalid("spec.helmCharts", f"has more than {_MOST_CHARTS} charts; split the profile", "TooLarge")
    patches = await gather_patches(scope)
    releases: dict[ReleaseId, Desired] = {}
    for index, entry in enumerate(scope.spec.helm_charts):
        path = f"spec.helmCharts[{index}]"
        release = await _identity(scope, entry, path)
        if release in releases:
            raise scope.invalid(path, f"the release {release} is listed twice")
        chart = await _chart(scope, entry, path, patches, downloads) if entry.helm_chart_action == "Install" else None
        releases[release] = Desired(release, await _options(scope, entry.options, f"{path}.options"), chart)
    return list(releases.values())


async def known_releases(scope: Scope) -> dict[ReleaseId, Options]:
    """The releases that a spec installs. Entries that cannot be rendered are skipped, so they block no removal."""
    releases = {}
    for entry in scope.spec.helm_charts:
        if entry.helm_chart_action == "Install":
            with contextlib.suppress(Halt, UnknownKind):
                release = await _identity(scope, entry, "")
                releases[release] = entry.options.model_copy(update={"timeout": Options().timeout})
                releases[release] = await _options(scope, entry.options, "")
    return releases


async def _identity(scope: Scope, entry: HelmChart, path: str) -> ReleaseId:
    return ReleaseId(
        await _field(scope, entry.release_namespace, f"{path}.releaseNamespace", fields.namespace, public=True),
        await _field(scope, entry.release_name, f"{path}.releaseName", fields.release_name, public=True),
    )


async def _chart(scope: Scope, entry: HelmChart, path: str, patches: Patches, downloads: Downloads | None) -> Chart:
    url = await _field(scope, entry.repository_url, f"{path}.repositoryURL", fields.repository_url)
    alias = await scope.word(entry.repository_name, f"{path}.repositoryName")
    values, shown = await gather_values(scope, entry, path)
    if source_parts := fields.flux_source(url):
        folder = await flux_chart(scope, source_parts, downloads, f"{path}.repositoryURL") if downloads else None
        source = ChartRef(url, folder.name if folder else "", folder.version if folder else "")
        return Chart(source, values, shown, *patches, alias, folder=folder)
    check_name = partial(fields.chart_name, alias=alias, oci=url.startswith("oci:"))
    name = await _field(scope, entry.chart_name, f"{path}.chartName", check_name)
    version = await _field(scope, entry.chart_version, f"{path}.chartVersion", fields.version)
    access = await read_access(scope, entry, url, path) if downloads else Access()
    source = ChartRef(url, name, version.removeprefix("v"), access)
    return Chart(source, values, shown, *patches, alias, "v" * version.startswith("v"))


async def _options(scope: Scope, options: Options, path: str) -> Options:
    timeout = await scope.word(options.timeout, f"{path}.timeout", public=True) or Options().timeout
    with scope.checking(f"{path}.timeout"):
        fields.seconds(timeout)
    labels = {
        await scope.word(name, f"{path}.labels", public=True): await scope.word(value, f"{path}.labels", public=True)
        for name, value in options.labels.items()
    }
    description = await scope.word(options.description, f"{path}.description", public=True)
    if "\0" in description or len(description) > 4096:
        raise scope.invalid(f"{path}.description", "must be text of at most 4096 characters")
    with scope.checking(f"{path}.labels"):
        fields.release_labels(labels)
    return options.model_copy(update={"timeout": timeout, "labels": labels, "description": description})


async def _field(scope: Scope, source: str, path: str, check: Callable[[str], str], *, public: bool = False) -> str:
    text = await scope.word(source, path, public=public)
    if text in scope.secret_words:
        try:
            scope.keep_secret(checked := check(text))
        except InputError:
            raise scope.invalid(path, "is not valid, and comes from a Secret") from None
        scope.secret_words.add(checked)
        return checked
    with scope.checking(path):
        return check(text)
