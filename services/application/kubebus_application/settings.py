from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from kubebus_application.inputs.logins import rules_of
from kubebus_engine import InputError, SourceSettings
from kubebus_engine.sources.plugins import Plugins
from kubebus_runtime import CommaList, DnsLabel


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KUBEBUS_APPLICATION_", env_ignore_empty=True, frozen=True)

    namespace: DnsLabel = Field("argocd", description="Where Argo CD's projects, Secrets and ConfigMaps are.")
    source_namespaces: CommaList = Field(
        (), description="Globs for further namespaces whose Applications and ApplicationSets are served."
    )
    poll_seconds: float = Field(120, gt=0, description="Time between looks at a repository.")
    allow_file_urls: bool = Field(False, description="Let Applications use file:// repositories.")
    checkouts: CommaList = Field((), description="URL=DIR for each repository that a local folder stands in for.")
    submodules: bool = Field(True, description="Fetch a repository's submodules too.")
    health_scripts: str = Field("", description="A folder of Lua scripts, for kinds that argocd-cm has none for.")
    set_policy: Literal["", "sync", "create-only", "create-update", "create-delete"] = Field(
        "", description="Overrides syncPolicy.applicationsSync in every ApplicationSet."
    )
    plugins: CommaList = Field(
        (),
        description="Files and folders that define [config management plugins](plugins.md#config-management-plugins).",
    )
    plugin_env: CommaList = Field((), description="Globs for those of the worker's variables that plugins get.")
    plugin_paths: CommaList = Field((), description="Files and folders that plugins may read, beside programs on PATH.")
    generator_urls: CommaList = Field(
        (), description="The base URLs that a set's [plugin generator](plugins.md#the-plugin-generator) may ask."
    )
    login_commands: Annotated[tuple[str, ...], NoDecode] = Field(
        (), description="Commands that a cluster Secret may [run to log in](plugins.md#logging-in-to-clusters)."
    )
    max_processes: int = Field(4, ge=1, le=256, description="helm, kustomize and jsonnet processes at once.")
    cache_mib: int = Field(1024, ge=4, description="Disk space for repositories and charts in one replica.")

    @field_validator("checkouts")
    @classmethod
    def _are_pairs(cls, pairs: tuple[str, ...]) -> tuple[str, ...]:
        if not all("=" in pair for pair in pairs):
            raise ValueError("must be URL=DIR, with commas between several")
        return pairs

    @field_validator("login_commands", mode="before")
    @classmethod
    def _are_commands(cls, given: str | tuple[str, ...]) -> tuple[str, ...]:
        """Only a comma divides them, since a command line has spaces."""
        entries = tuple(filter(None, map(str.strip, given.split(",")))) if isinstance(given, str) else given
        for entry in entries:
            rules_of(entry)
        return entries

    @field_validator("plugins")
    @classmethod
    def _are_plugins(cls, paths: tuple[str, ...]) -> tuple[str, ...]:
        try:
            Plugins.load(paths)
        except InputError as error:
            raise ValueError(str(error)) from None
        return paths

    @cached_property
    def loaded_plugins(self) -> Plugins:
        return Plugins.load(self.plugins, self.plugin_env, self.plugin_paths)

    def for_sources(self) -> SourceSettings:
        return SourceSettings(
            allow_file_urls=self.allow_file_urls,
            submodules=self.submodules,
            checkouts={url: Path(folder) for url, _, folder in (pair.rpartition("=") for pair in self.checkouts)},
            max_processes=self.max_processes,
            cache_mib=self.cache_mib,
        )
