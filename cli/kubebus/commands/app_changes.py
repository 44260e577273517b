"""`kubebus app`: the commands that change Applications. A sync is asked for as Argo CD's clients do, in `operation`."""

import sys
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated

import typer

from kubebus.argo.applications import REFRESH, Applications, errors_of, is_paused
from kubebus.commands.app import HOME_FLAGS, Home, Labels, Name, Names, Revision, exit_on
from kubebus.commands.flags import app as flags
from kubebus.errors import CommandError
from kubebus.output.applications import print_outcome
from kubebus.output.console import Style, note
from kubebus_engine import (
    Evidence,
    Key,
    Manifest,
    annotation,
    delete_permitted,
    dig,
    finalizers_of,
    is_terminating,
    key_of,
)
from kubebus_engine.core.annotations import PAUSED
from kubebus_engine.core.argo_cd import RESOURCES_FINALIZER, is_automated

Prune = Annotated[bool, typer.Option("--prune", help="Delete the objects that have left the source.")]
Detach = Annotated[bool, typer.Option("--async", help="Ask for it, and do not wait.")]
_UNSEEN = "nothing took it up in time; is the application worker running?"


class Cascade(StrEnum):
    TRUE = "true"
    FALSE = "false"
    ORPHAN = "orphan"  # kubectl's word for false


def sync(
    names: Names = None,
    selector: Labels = "",
    place: Home = HOME_FLAGS,
    revision: Revision = "",
    resources: Annotated[
        list[str] | None,
        typer.Option("--resource", metavar="GROUP:KIND:NAME", help="Sync only this object, and run no hooks."),
    ] = None,
    prune: Prune = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check everything, and write nothing.")] = False,
    detach: Detach = False,
    timeout: flags.Timeout = 300,
    output: flags.Output = Style.TEXT,
) -> None:
    """Sync Applications, and wait for the result.

    Exits 1 if a sync fails.

    Examples:
        kubebus app sync shop --prune
        kubebus app sync shop --resource apps:Deployment:web
    """

    def request(application: Manifest) -> Manifest:
        if revision and dig(application, "spec", "sources"):
            raise CommandError("--revision needs an Application that has one source")
        if revision and not dry_run:
            _require_manual(application)
        selected = [key.as_json() for text in resources or () for key in _resources(application, text)]
        return {"revision": revision, "prune": prune, "dryRun": dry_run, "resources": selected}

    _operate(place, names, selector, request, None if detach else timeout, output)


def rollback(
    name: Name,
    entry: Annotated[
        int | None, typer.Argument(metavar="ID", help="From `kubebus app history`. Default: the one before.")
    ] = None,
    place: Home = HOME_FLAGS,
    prune: Prune = False,
    detach: Detach = False,
    timeout: flags.Timeout = 300,
    output: flags.Output = Style.TEXT,
) -> None:
    """Sync an Application to an entry of its history.

    No hooks run. Automated sync must be off, as it would undo the rollback.

    Examples:
        kubebus app rollback shop 3
    """

    def request(application: Manifest) -> Manifest:
        _require_manual(application)
        entries = dig(application, "status", "history", default=[])
        found = entries[-2:-1] if entry is None else [each for each in entries if each["id"] == entry]
        if not found:
            raise CommandError(f"{name} has no {'earlier entry' if entry is None else f'entry {entry}'} in its history")
        synced = {field: found[0].get(field) for field in ("revision", "revisions", "source", "sources")}
        return synced | {"prune": prune, "syncStrategy": {"apply": {}}}

    _operate(place, [name], "", request, None if detach else timeout, output)


def terminate(name: Name, place: Home = HOME_FLAGS) -> None:
    """End a running sync, and delete the hooks that it waits for.

    Examples:
        kubebus app terminate shop
    """

    def patch(application: Manifest) -> Manifest:
        if dig(application, "status", "operationState", "phase") not in ("Running", "Terminating"):
            raise CommandError(f"{name} has no operation under way")
        return {"status": {"operationState": {"phase": "Terminating"}}}

    async def end(applications: Applications) -> None:
        await applications.edit(await applications.read(name), patch)

    place.run(end)


def refresh(
    names: Names = None,
    selector: Labels = "",
    place: Home = HOME_FLAGS,
    hard: Annotated[bool, typer.Option("--hard", help="Also fetch and render again what is cached.")] = False,
    timeout: flags.Timeout = 300,
    output: flags.Output = Style.TEXT,
) -> None:
    """Have Applications look at their repositories now.

    Exits 1 if one then has an error.

    Examples:
        kubebus app refresh shop --hard
    """

    async def ask(applications: Applications) -> dict[str, Manifest | None]:
        found = list(map(_require_active, await applications.select(names, selector)))
        asked = [await applications.annotate(each, REFRESH, "hard" if hard else "normal") for each in found]
        return await applications.follow(asked, lambda each: not annotation(each, REFRESH), timeout)

    latest = list(filter(None, place.run(ask).values()))
    print_outcome(latest, output, as_list=len(names or ()) != 1)
    exit_on(
        {key_of(each).name: _UNSEEN if annotation(each, REFRESH) else "; ".join(errors_of(each)) for each in latest}
    )


def pause(names: Names = None, selector: Labels = "", place: Home = HOME_FLAGS) -> None:
    """Stop syncing, repairing and deleting until `resume`.

    Examples:
        kubebus app pause shop
    """
    _set_paused(place, names, selector, "true")


def resume(names: Names = None, selector: Labels = "", place: Home = HOME_FLAGS) -> None:
    """Let paused Applications go on.

    Examples:
        kubebus app resume shop
    """
    _set_paused(place, names, selector, None)


def delete(
    names: Names = None,
    selector: Labels = "",
    place: Home = HOME_FLAGS,
    cascade: Annotated[
        Cascade, typer.Option("--cascade", help="With false or orphan, its objects stay.")
    ] = Cascade.TRUE,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    detach: Detach = False,
    timeout: flags.Timeout = 300,
) -> None:
    """Delete Applications and their objects.

    In a terminal it asks first. It waits until they are gone, and exits 1 if one remains.

    Examples:
        kubebus app delete shop --yes
        kubebus app delete shop --cascade false  # its objects stay
    """
    deletes_objects = cascade is Cascade.TRUE

    def finalizers(application: Manifest) -> Manifest:
        present = finalizers_of(application)
        if not deletes_objects:  # its delete hooks do not run either
            return {
                "metadata": {"finalizers": [each for each in present if "finalizer.argocd.argoproj.io" not in each]}
            }
        is_held = is_terminating(application) or any(each.startswith(RESOURCES_FINALIZER) for each in present)
        # This tells the worker that it is no orphan deletion, even before the Application's first pass.
        status: Manifest = {"observedAt": application["metadata"]["creationTimestamp"]}
        if _deletion_error(application):  # the worker puts it back if it still holds
            others = [each for each in application["status"]["conditions"] if each["type"] != "DeletionError"]
            status["conditions"] = others or None
        return {"metadata": {} if is_held else {"finalizers": [*present, RESOURCES_FINALIZER]}, "status": status}

    async def remove(applications: Applications) -> dict[str, Manifest | None]:
        found = await applications.select(names, selector)
        for each in found:
            _require_deletable(_require_active(each) if deletes_objects else each)
        count = sum(len(dig(each, "status", "resources", default=())) for each in found)
        fate = f"and its {count} objects" if deletes_objects else "and leave its objects"
        if not yes and sys.stdin.isatty():
            typer.confirm(f"Delete {', '.join(key_of(each).name for each in found)}, {fate}?", abort=True, err=True)
        for index, each in enumerate(found):
            found[index] = await applications.edit(each, finalizers)
            await delete_permitted(applications.client, found[index], Evidence.naming(each))
        return {} if detach else await applications.follow(found, lambda each: bool(_deletion_error(each)), timeout)

    latest = place.run(remove)
    for name in (name for name, each in latest.items() if each is None):
        note(f"{name} is deleted")
    exit_on({name: _deletion_error(each) or "it is still being deleted" for name, each in latest.items() if each})


def _operate(
    place: Home,
    names: list[str] | None,
    selector: str,
    request: Callable[[Manifest], Manifest],
    timeout: float | None,
    output: Style,
) -> None:
    async def run(applications: Applications) -> dict[str, Manifest | None]:
        user = await applications.client.username()

        def patch(application: Manifest) -> Manifest:
            if _require_active(application).get("operation"):
                name = key_of(application).name
                raise CommandError(f"{name} has an operation under way; wait, or end it with `kubebus app terminate`")
            fields = {field: value for field, value in request(application).items() if value}
            return {"operation": {"sync": fields, "initiatedBy": {"username": user}}}

        found = await applications.select(names, selector)
        for each in found:  # so that one refusal starts none of them
            patch(each)
        edited = [await applications.edit(each, patch) for each in found]
        asked = {key_of(each): each["operation"] for each in edited}
        return await applications.follow(
            edited, lambda each: each.get("operation") != asked[key_of(each)], timeout or 0
        )

    latest = place.run(run)
    print_outcome(list(filter(None, latest.values())), output, as_list=len(names or ()) != 1)
    if timeout is not None:
        exit_on({name: _failure(each) for name, each in latest.items()})


def _failure(application: Manifest | None) -> str:
    if application is None:
        return "it has been deleted"
    state = dig(application, "status", "operationState", default={})
    if application.get("operation") and state.get("phase") not in ("Running", "Terminating"):
        return _UNSEEN  # that state is of an earlier operation
    return "" if state.get("phase") == "Succeeded" else f"{state.get('phase')}: {state.get('message', '')}"


def _resources(application: Manifest, text: str) -> list[Key]:
    """Those of the Application's objects that GROUP:KIND:NAME names. NAME may be NAMESPACE/NAME."""
    if len(parts := text.split(":", 2)) != 3 or not all(parts[1:]):
        raise CommandError(f"{text!r} is not GROUP:KIND:NAME; write apps:Deployment:web, or :Service:web")
    group, kind, name = parts
    listed = dig(application, "status", "resources", default=())
    keys = [Key(*(each.get(field, "") for field in Key._fields)) for each in listed if not each.get("hook")]
    if found := [key for key in keys if key[:2] == (group, kind) and name in (key.name, f"{key.namespace}/{key.name}")]:
        return found
    raise CommandError(f"{key_of(application).name} has no object {text}; `kubebus app get` lists those that it has")


def _set_paused(place: Home, names: list[str] | None, selector: str, value: str | None) -> None:
    async def edit(applications: Applications) -> list[Manifest]:
        return [await applications.annotate(each, PAUSED, value) for each in await applications.select(names, selector)]

    edited = place.run(edit)
    skipped = "it stays paused by the annotation argocd.argoproj.io/skip-reconcile; remove that"
    for each in edited:
        note(f"{key_of(each).name} is {'paused' if is_paused(each) else 'resumed'}")
    exit_on({key_of(each).name: skipped for each in edited if is_paused(each) and not value})


def _deletion_error(application: Manifest) -> str:
    return next((each for each in errors_of(application) if each.startswith("DeletionError")), "")


def _require_active(application: Manifest) -> Manifest:
    if is_paused(application):
        raise CommandError(f"{key_of(application).name} is paused; run `kubebus app resume` first")
    return application


def _require_deletable(application: Manifest) -> None:
    if objection := Evidence.naming(application).objection(application):
        raise CommandError(f"{objection.key} is not deleted: {objection.reason}")
    for owner in dig(application, "metadata", "ownerReferences", default=()):
        if owner["kind"] == "ApplicationSet":
            note(f"warning: the set {owner['name']} makes {key_of(application).name} again, if it still generates it")


def _require_manual(application: Manifest) -> None:
    if is_automated(application.get("spec")):
        raise CommandError("automated sync would undo this at once; turn it off first, or revert the commit")


COMMANDS = {command.__name__: command for command in (sync, refresh, rollback, terminate, pause, resume, delete)}
