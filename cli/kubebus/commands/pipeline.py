"""`kubebus pipeline`: ship tags through a CDPipeline's Stages, and take them back."""

import shlex
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from kubebus.commands.flags.app import Output
from kubebus.commands.flags.connection import CONNECTION_FLAGS, connected
from kubebus.commands.flags.groups import flags_of
from kubebus.commands.flags.options import Everywhere
from kubebus.errors import CommandError
from kubebus.output import pipelines as shown
from kubebus.output.console import Style, note, print_json
from kubebus.output.display import one_line
from kubebus_engine import ApiError, Client, ConnectionOptions

if TYPE_CHECKING:
    from kubebus.insight.promoting import Promoter
    from kubebus_applicationset.promotions.promotion import Promotion

Pipeline = Annotated[str, typer.Argument(metavar="PIPELINE", help="The CDPipeline.")]
Namespace = Annotated[
    str | None,
    typer.Option("--namespace", "-n", metavar="NAME", help="The pipeline's namespace. Default: the context's."),
]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why, for the record.")]
Force = Annotated[
    bool, typer.Option("--force", help="Allow a tag that has not passed the Stage before. Needs --reason.")
]
Which = Annotated[
    str | None, typer.Option("--promotion", metavar="NAME", help="Refuse unless this is the Promotion that waits.")
]


class _Wait(NamedTuple):
    """How long to follow a Promotion, and how to show it."""

    no_wait: Annotated[bool, typer.Option("--no-wait", help="Ask for it, and do not wait.")] = False
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="Wait this long at most. The Promotion goes on.")
    ] = 1800.0
    output: Output = Style.TEXT


@dataclass
class _Target:
    """The Stage that a command acts on."""

    pipeline: Pipeline
    stage: Annotated[str, typer.Argument(metavar="STAGE", help="The Stage's short name, such as dev.")]
    namespace: Namespace = None
    connection: ConnectionOptions = CONNECTION_FLAGS

    def run(self, work: Callable[["Promoter"], Awaitable[Any]]) -> Any:
        """A refusal, ours or the cluster's, is exit code 1."""
        from kubebus.insight.promoting import Promoter
        from kubebus_runtime import Halt

        async def open_and_work(client: Client) -> Any:
            self.namespace = self.namespace or client.namespace
            return await work(await Promoter.open(client, self.namespace, self.pipeline, self.stage))

        try:
            return connected(self.connection, open_and_work)
        except (Halt, ApiError) as error:
            if isinstance(error, ApiError) and error.status not in (403, 422):
                raise
            note(f"error: {one_line(str(error).rpartition('denied request: ')[2])}")
            raise typer.Exit(1) from None

    def start(self, ask: Callable[["Promoter"], Awaitable["Promotion"]], wait: _Wait, aim: str = "") -> None:
        """`aim` is the reason for which the Promotion is meant to fail."""
        from kubebus.insight.delivery import history_entry
        from kubebus.insight.promoting import awaits_decision

        def show(promotion: "Promotion") -> None:
            if promotion.status.message and not (promotion.status.phase.is_final or awaits_decision(promotion)):
                note(one_line(f"{promotion.name}: {promotion.status.phase}: {promotion.status.message}"))

        async def work(promoter: "Promoter") -> "Promotion":
            promotion = await ask(promoter)
            return promotion if wait.no_wait else await promoter.follow(promotion, wait.timeout, show)

        promotion = self.run(work)
        entry, state = history_entry(promotion), promotion.status
        approval = self._approval(promotion.name) if awaits_decision(promotion) else None
        if wait.output is Style.JSON:
            print_json(entry | {"approve": approval})
        else:
            print(one_line(f"{promotion.name}: {state.phase}: {shown.tags_text(entry)} in {self.stage}"))
            if approval:
                print(f"{one_line(state.message)}:\n  {approval}")
        if state.phase in ("Failed", "Superseded"):
            is_meant = bool(aim) and state.reason == aim
            note(one_line(state.message if is_meant else f"error: {state.message}"))
            raise typer.Exit(0 if is_meant else 1)

    def _approval(self, promotion: str) -> str:
        words = ["kubebus", "pipeline", "approve", self.pipeline, self.stage, "-n", self.namespace or ""]
        context = ["--context", self.connection.context] if self.connection.context else []
        return shlex.join([*words, *context, "--promotion", promotion])


_TARGET_FLAGS, _WAIT_FLAGS = flags_of(_Target), flags_of(_Wait)


def status(
    pipeline: Annotated[str | None, typer.Argument(metavar="PIPELINE", help="The CDPipeline. Default: all.")] = None,
    namespace: Namespace = None,
    everywhere: Everywhere = False,
    output: Output = Style.TEXT,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Show which tag of each application is in each Stage.

    Examples:
        kubebus pipeline status shop -n shop
    """
    from kubebus.insight.delivery import read_pipelines

    async def read(client: Client) -> list[dict[str, Any]]:
        place = "" if everywhere else namespace or client.namespace
        if not (found := await read_pipelines(client, place, pipeline)):
            where = f" in the namespace {place}; check -n" if place else ""
            if pipeline:
                raise CommandError(f"there is no CDPipeline {pipeline}{where}")
            note(f"there is no CDPipeline{where}")
        return found

    found = connected(connection, read)
    if output is Style.JSON:
        cells = ((each, cell) for each in found for stage in each["stages"] for cell in stage["applications"])
        print_json([{"namespace": each["namespace"]} | cell for each, cell in cells])
        return
    for index, each in enumerate(found):
        print("\n" * bool(index), end="")
        shown.print_grid(each)


def history(
    pipeline: Pipeline,
    stage: Annotated[str | None, typer.Argument(metavar="STAGE", help="The Stage's short name. Default: all.")] = None,
    namespace: Namespace = None,
    output: Output = Style.TEXT,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """List what was deployed, by whom and why, newest first.

    Examples:
        kubebus pipeline history shop prod
    """
    from kubebus.insight.delivery import read_history

    async def read(client: Client) -> list[dict[str, Any]]:
        return await read_history(client, namespace or client.namespace, pipeline, stage)

    (print_json if output is Style.JSON else shown.print_history)(connected(connection, read))


def deploy(
    *,
    target: _Target = _TARGET_FLAGS,
    pairs: Annotated[
        list[str],
        typer.Argument(metavar="APP=TAG", help="An application and its image's tag. Others stay as they are."),
    ],
    reason: Reason = "",
    force: Force = False,
    wait: _Wait = _WAIT_FLAGS,
) -> None:
    """Deploy tags to a Stage, and take them through its gates.

    It makes a Promotion, and follows it until it ends or waits for approval. Exits 1 if it is refused or fails.

    Examples:
        kubebus pipeline deploy shop dev cart=1.4.0 web=2.1.0
        kubebus pipeline deploy shop prod cart=1.4.1 --force --reason 'a hotfix'
    """
    tags: dict[str, str] = {}
    for pair in pairs:
        application, _, tag = pair.partition("=")
        if not (application and tag):
            raise CommandError(f"{pair!r} must be APP=TAG, such as cart=1.4.0")
        if tags.setdefault(application, tag) != tag:
            raise CommandError(f"{application} is given two tags, {tags[application]} and {tag}")
    if force and not reason.strip():
        raise CommandError("--force goes on the record, so it needs --reason TEXT")
    target.start(lambda each: each.deploy(tags, reason=reason, force=force), wait)


def promote(
    target: _Target = _TARGET_FLAGS,
    applications: Annotated[
        list[str] | None, typer.Argument(metavar="APP", help="Default: applicationsToPromote, or else all.")
    ] = None,
    reason: Reason = "",
    wait: _Wait = _WAIT_FLAGS,
) -> None:
    """Deploy to a Stage what has passed the Stage before it.

    It makes a Promotion, and follows it until it ends or waits for approval. Exits 1 if it is refused or fails.

    Examples:
        kubebus pipeline promote shop prod
        kubebus pipeline promote shop prod cart  # only this application
    """

    async def ask(promoter: "Promoter") -> "Promotion":
        return await promoter.deploy(await promoter.previous_tags(applications or ()), reason=reason)

    target.start(ask, wait)


def approve(target: _Target = _TARGET_FLAGS, which: Which = None, wait: _Wait = _WAIT_FLAGS) -> None:
    """Approve the Promotion that waits at a Stage's manual gate.

    Examples:
        kubebus pipeline approve shop prod
    """
    target.start(lambda each: each.decide(which, approve=True), wait)


def reject(target: _Target = _TARGET_FLAGS, which: Which = None, wait: _Wait = _WAIT_FLAGS) -> None:
    """Reject the waiting Promotion, and put the old tags back.

    Examples:
        kubebus pipeline reject shop prod
    """
    target.start(lambda each: each.decide(which, approve=False), wait, "Rejected")


def rollback(
    target: _Target = _TARGET_FLAGS,
    to: Annotated[
        str | None, typer.Option(metavar="PROMOTION", help="From `kubebus pipeline history`. Default: the one before.")
    ] = None,
    reason: Reason = "",
    wait: _Wait = _WAIT_FLAGS,
) -> None:
    """Take a Stage back to the tags of an earlier success.

    The Stage then deploys nothing by itself until `resume`.

    Examples:
        kubebus pipeline rollback shop prod --reason 'checkout fails'
    """
    target.start(lambda each: each.roll_back(to, reason), wait)


def resume(target: _Target = _TARGET_FLAGS, output: Output = Style.TEXT) -> None:
    """Let a Stage deploy by itself again after a rollback.

    It then deploys the latest tags, even those that were rolled back.

    Examples:
        kubebus pipeline resume shop dev
    """
    stage, tags = target.stage, target.run(lambda each: each.resume())
    if output is Style.JSON:
        print_json({"stage": stage, "resumed": tags is not None, "tags": tags or {}})
    elif tags is None:
        print(f"no rollback holds {stage}")
    else:
        print(one_line(f"{stage} is resumed; its automation may deploy {shown.tags_text({'tags': tags})} again"))


COMMANDS: list[Callable[..., None]] = [status, deploy, promote, approve, reject, rollback, resume, history]
