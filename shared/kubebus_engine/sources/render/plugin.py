"""Runs a config management plugin's commands in a private copy of the repository, with none of our credentials."""

import asyncio
import glob
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from kubebus_engine.core.errors import RunFailed, SourceError, UnsupportedSource
from kubebus_engine.core.globs import matches_doublestar
from kubebus_engine.core.redaction import redact
from kubebus_engine.manifests.files import Document
from kubebus_engine.sources.confinement import can_confine_files
from kubebus_engine.sources.fetch.archives import entries_below
from kubebus_engine.sources.plugins import Command
from kubebus_engine.sources.processes import clean_environment, scratch
from kubebus_engine.sources.render.job import Job
from kubebus_engine.sources.render.tree import EVERYTHING
from kubebus_engine.sources.spec import Plugin

_OFTEN_LINKED = ("helm", "kubectl", "kustomize")  # `kubebus up` and package managers put only links on PATH
_SHELLS_NOT_FOUND = ("not found", "Permission denied")


async def render_plugin(job: Job, recipe: Plugin) -> list[Document]:
    definition = recipe.definition
    name = f"the plugin {definition.name}"
    if definition.provide_git_creds:
        raise UnsupportedSource(f"{name} has provideGitCreds, but no plugin gets a repository's credentials; remove it")
    with scratch() as folder:
        try:
            output = await _run(job, recipe, [definition.init, definition.generate], folder)
        except RunFailed as error:
            raise job.failure(name, error) from None
        return await asyncio.to_thread(job.parse_output, name, output)


async def is_discovered(job: Job, recipe: Plugin) -> bool:
    """Whether the plugin's `discover` takes the source's folder for one of its own."""
    discover = recipe.definition.discover
    if discover.file_name:
        return any(glob.iglob(discover.file_name, root_dir=job.folder, include_hidden=True))  # noqa: PTH207
    if discover.find.glob:
        names = (os.path.relpath(each.path, job.folder) for each in entries_below(job.folder))
        pattern = os.path.normpath(discover.find.glob)
        return await asyncio.to_thread(any, (matches_doublestar(pattern, name) for name in names))
    with scratch() as folder:
        try:
            return (await _run(job, recipe, [discover.find], folder)).stat().st_size > 0
        except RunFailed as error:
            # grep fails when it finds nothing. But a command that could not look must not pass for a no.
            if type(error) is RunFailed and not str(error).endswith(_SHELLS_NOT_FOUND):
                return False
            raise job.failure(f"discover of the plugin {recipe.definition.name}", error) from None


async def _run(job: Job, recipe: Plugin, commands: Sequence[Command], folder: Path) -> Path:
    """Returns the file with the last command's output."""
    if not can_confine_files():
        raise SourceError("a plugin runs only on Linux with Landlock, which keeps it from the worker's credentials")
    plugins, home = job.context.plugins, folder / "home"
    await asyncio.to_thread(_copy, job, home / "repository", recipe.definition.preserve_file_mode)
    env = clean_environment(home) | dict(plugins.env) | dict(recipe.variables)
    on_path = [Path(each) for each in env.get("PATH", "").split(os.pathsep) if each.startswith("/")]
    linked = [Path(found).resolve() for name in _OFTEN_LINKED if (found := shutil.which(name))]
    readable, cwd = [*on_path, *linked, *plugins.readable], home / "repository" / job.path
    output = folder
    for each in (each for each in commands if each.command):
        try:
            output = await job.programs.run_untrusted([*each.command, *each.args], folder, env, readable, home, cwd)
        except OSError as error:
            raise SourceError(
                f"the plugin {recipe.definition.name} cannot run {each.command[0]}: {error.strerror}; "
                "put it on the worker's PATH, and the files that it needs in KUBEBUS_APPLICATION_PLUGIN_PATHS"
            ) from None
        except RunFailed as error:
            text = str(error).replace("home/repository/", "")
            raise type(error)(redact(text, [value for _, value in plugins.env])) from None
    return output


def _copy(job: Job, into: Path, preserve_modes: bool) -> None:
    """As in Argo CD, no file of the repository is executable unless the plugin asks for that."""
    job.tree.copy([EVERYTHING], into)
    for file in () if preserve_modes else entries_below(into):
        if not file.is_symlink():
            Path(file).chmod(0o644)
