"""`kubebus pipeline`: ship tags through a CDPipeline's Stages, and take them back."""

import asyncio
import shlex
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kubebus.commands.app_flags import Output
from kubebus.commands.connection import CONNECTION_FLAGS
from kubebus.errors import CommandError
from kubebus.output import pipelines as shown
from kubebus.output.console import Style, note, print_json
from kubebus.output.display import one_line
from kubebus_engine import ApiError, Client, ConnectionOptions

if TYPE_CHECKING:
    from kubebus.insight.promoting import Promoter
    from kubebus_applicationset.promotions.promotion import Promotion

Pipeline = Annotated[str, typer.Argument(metavar="PIPELINE", help="The CDPipeline.")]
Stage = Annotated[str, typer.Argument(metavar="STAGE", help="The Stage's short name, such as dev.")]
Namespace = Annotated[
    str | None,
    typer.Option("--namespace", "-n", metavar="NAME", help="The pipeline's namespace. Default: the context's."),
]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why, for the record.")]
Force = Annotated[
    bool, typer.Option("--force", help="Allow a tag that has not passed the Stage before. Needs --reason.")
]
NoWait = Annotated[bool, typer.Option("--no-wait", help="Ask for it, and do not wait.")]
Timeout = Annotated[
    float, typer.Option(metavar="SECONDS", min=0, help="Wait this long at most. The Promotion goes on.")
]
Which = Annotated[
    str | None, typer.Option("--promotion", metavar="NAME", help="Refuse unless this is the Promotion that waits.")
]
_WAIT_SECONDS = 1800.0


def status(
    pipeline: Annotated[str | None, typer.Argument(metavar="PIPELINE", help="The CDPipeline. Default: all.")] = None,
    namespace: Namespace = None,
    everywhere: Annotated[bool, typer.Option("--all-namespaces", "-A", help="In every namespace.")] = False,
    output: Output = Style.TEXT,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Show which tag of each application is in each Stage.

    Examples:
        kubebus pipeline status shop -n shop
    """
    from kubebus.insight.delivery import read_pipelines

    async def read() -> list[dict[str, Any]]:
        async with Client(connection) as client:
            place = "" if everywhere else namespace or client.namespace
            if not (found := await read_pipelines(client, place, pipeline)):
                where = f" in the namespace {place}; check -n" if place else ""
                if pipeline:
                    raise CommandError(f"there is no CDPipeline {pipeline}{where}")
                note(f"there is no CDPipeline{where}")
            return found

    found = asyncio.run(read())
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

    async def read() -> list[dict[str, Any]]:
        async with Client(connection) as client:
            return await read_history(client, namespace or client.namespace, pipeline, stage)

    (print_json if output is Style.JSON else shown.print_history)(asyncio.run(read()))


def deploy(
    pipeline: Pipeline,
    stage: Stage,
    pairs: Annotated[
        list[str],
        typer.Argument(metavar="APP=TAG", help="An application and its image's tag. Others stay as they are."),
    ],
    namespace: Namespace = None,
    reason: Reason = "",
    force: Force = False,
    no_wait: NoWait = False,
    timeout: Timeout = _WAIT_SECONDS,
    output: Output = Style.TEXT,
    connection: ConnectionOptions = CONNECTION_FLAGS,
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
    target = _Target(connection, namespace, pipeline, stage)
    target.start(lambda each: each.deploy(tags, reason=reason, force=force), None if no_wait else timeout, output)


def promote(
    pipeline: Pipeline,
    stage: Stage,
    applications: Annotated[
        list[str] | None, typer.Argument(metavar="APP", help="Default: applicationsToPromote, or else all.")
    ] = None,
    namespace: Namespace = None,
    reason: Reason = "",
    no_wait: NoWait = False,
    timeout: Timeout = _WAIT_SECONDS,
    output: Output = Style.TEXT,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Deploy to a Stage what has passed the Stage before it.

    It makes a Promotion, and follows it until it ends or waits for approval. Exits 1 if it is refused or fails.

    Examples:
        kubebus pipeline promote shop prod
        kubebus pipeline promote shop prod cart  # only this application
    """

    async def ask(promoter: "Promoter") -> "Promotion":
        return await promoter.deploy(await promoter.previous_tags(applications or ()), reason=reason)

    _Target(connection, namespace, pipeline, stage).start(ask, None if no_wait else timeout, output)


def approve(
    pipeline: Pipeline,
    stage: Stage,
    namespace: Namespace = None,
    which: Which = None,
    no_wait: NoWait = False,
    timeout: Timeout = _WAIT_SECONDS,
    output: Output = Style.TEXT,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Approve the Promotion that waits at a Stage's manual gate.

    Examples:
        kubebus pipeline approve shop prod
    """
    target = _Target(connection, namespace, pipeline, stage)
    target.start(lambda each: each.decide(which, approve=True), None if no_wait else timeout, output)


def reject(
    pipeline: Pipeline,
    stage: Stage,
    namespace: Namespace = None,
    which: Which = None,
    no_wait: NoWait = False,
    timeout: Timeout = _WAIT_SECONDS,
    output: Output = Style.TEXT,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Reject the waiting Promotion, and put the old tags back.

    Examples:
        kubebus pipeline reject shop prod
    """
    target = _Target(connection, namespace, pipeline, stage)
    target.start(lambda each: each.decide(which, approve=False), None if no_wait else timeout, output, "Rejected")


def rollback(
    pipeline: Pipeline,
    stage: Stage,
    namespace: Namespace = None,
    to: Annotated[
        str | None, typer.Option(metavar="PROMOTION", help="From `kubebus pipeline history`. Default: the one before.")
    ] = None,
    reason: Reason = "",
    no_wait: NoWait = False,
    timeout: Timeout = _WAIT_SECONDS,
    output: Output = Style.TEXT,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Take a Stage back to the tags of an earlier success.

    The Stage then deploys nothing by itself until `resume`.

    Examples:
        kubebus pipeline rollback shop prod --reason 'checkout fails'
    """
    target = _Target(connection, namespace, pipeline, stage)
    target.start(lambda each: each.roll_back(to, reason), None if no_wait else timeout, output)


def resume(
    pipeline: Pipeline,
    stage: Stage,
    namespace: Namespace = None,
    output: Output = Style.TEXT,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Let a Stage deploy by itself again after a rollback.

    It then deploys the latest tags, even those that were rolled back.

    Examples:
        kubebus pipeline resume shop dev
    """
    tags = _Target(connection, namespace, pipeline, stage).run(lambda each: each.resume())
    if output is Style.JSON:
        print_json({"stage": stage, "resumed": tags is not None, "tags": tags or {}})
    elif tags is None:
        print(f"no rollback holds {stage}")
    else:
        print(one_line(f"{stage} is resumed; its automation may deploy {shown.tags_text({'tags': tags})} again"))


class _Target:
    """The Stage that a command acts on."""

    def __init__(self, connection: ConnectionOptions, namespace: str | None, pipeline: str, stage: str) -> None:
        self._connection, self._namespace, self._pipeline, self._stage = connection, namespace, pipeline, stage

    def run(self, work: Callable[["Promoter"], Awaitable[Any]]) -> Any:
        """A refusal, ours or the cluster's, is exit code 1."""
        from kubebus.insight.promoting import Promoter
        from kubebus_runtime import Halt

        async def connected() -> Any:
            async with Client(self._connection) as client:
                self._namespace = self._namespace or client.namespace
                return await work(await Promoter.open(client, self._namespace, self._pipeline, self._stage))

        try:
            return asyncio.run(connected())
        except (Halt, ApiError) as error:
            if isinstance(error, ApiError) and error.status not in (403, 422):
                raise
            note(f"error: {one_line(str(error).rpartition('denied request: ')[2])}")
            raise typer.Exit(1) from None

    def start(
        self, ask: Callable[["Promoter"], Awaitable["Promotion"]], wait: float | None, output: Style, aim: str = ""
    ) -> None:
        """`aim` is the reason for which the Promotion is meant to fail."""
        from kubebus.insight.delivery import history_entry
        from kubebus.insight.promoting import awaits_decision

        def show(promotion: "Promotion") -> None:
            if promotion.status.message and not (promotion.status.phase.is_final or awaits_decision(promotion)):
                note(one_line(f"{promotion.name}: {promotion.status.phase}: {promotion.status.message}"))

        async def work(promoter: "Promoter") -> "Promotion":
            promotion = await ask(promoter)
            return promotion if wait is None else await promoter.follow(promotion, wait, show)

        promotion = self.run(work)
        entry, state = history_entry(promotion), promotion.status
        approval = self._approval(promotion.name) if awaits_decision(promotion) else None
        if output is Style.JSON:
            print_json(entry | {"approve": approval})
        else:
            print(one_line(f"{promotion.name}: {state.phase}: {shown.tags_text(entry)} in {self._stage}"))
            if approval:
                print(f"{one_line(state.message)}:\n  {approval}")
        if state.phase in ("Failed", "Superseded"):
            is_meant = bool(aim) and state.reason == aim
            note(one_line(state.message if is_meant else f"error: {state.message}"))
            raise typer.Exit(0 if is_meant else 1)

    def _approval(self, promotion: str) -> str:
        words = ["kubebus", "pipeline", "approve", self._pipeline, self._stage, "-n", self._namespace or ""]
        context = ["--context", self._connection.context] if self._connection.context else []
        return shlex.join([*words, *context, "--promotion", promotion])


COMMANDS: list[Callable[..., None]] = [status, deploy, promote, approve, reject, rollback, resume, history]
