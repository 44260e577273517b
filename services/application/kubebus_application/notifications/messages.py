"""From a service's options and a trigger's templates to what is sent."""

import contextlib
import json
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from pydantic import Field

from kubebus_application.models import GoModel, InvalidSpec, naming
from kubebus_application.notifications.config import NAME, Config, Template
from kubebus_application.notifications.sending import Mail, MailServer, Request, SlackPost, basic_login
from kubebus_application.notifications.subscriptions import Subscription
from kubebus_engine import Manifest
from kubebus_engine.core.objects import with_texts
from kubebus_templates import Functions, TemplateError, render_isolated

_FUNCTION = re.compile(r"\bcall\s+\$?(\.(?:repo|time|strings|sync)\.\w+)")


class _Slack(GoModel):
    token: str
    username: str = ""
    icon: str = ""
    api_url: str = "https://slack.com/api/"
    disable_unfurl: bool = False
    insecure_skip_verify: bool = False


class _Header(GoModel):
    name: str
    value: str


class _Login(GoModel):
    username: str = ""
    password: str = ""


class _Webhook(GoModel):
    url: str = Field(pattern=r"^https?://")
    headers: tuple[_Header, ...] = ()
    basic_auth: _Login | None = None
    insecure_skip_verify: bool = False


class _Parts:
    """The templates of one message. For each part, the last template that has it counts."""

    def __init__(self, templates: Sequence[Template], variables: Manifest) -> None:
        self.templates, self._variables = templates, variables

    async def get(self, part: Callable[[Template], str]) -> str:
        return await self.render(next(filter(None, map(part, reversed(self.templates))), ""))

    async def message(self) -> str:
        return await self.get(lambda each: each.message)

    async def data(self, part: Callable[[Template], str], name: str) -> Any:
        """Argo CD's catalog puts messages between quotes as they are. If that breaks the JSON, they are escaped."""
        escaped = with_texts(self._variables, lambda text: json.dumps(text)[1:-1])
        for parts in (self, _Parts(self.templates, escaped)):
            with contextlib.suppress(json.JSONDecodeError):
                return json.loads((await parts.get(part)).strip() or "null")
        raise InvalidSpec(f"{name} does not render to JSON; check its commas and quotes")

    async def render(self, source: str) -> str:
        if found := _FUNCTION.search(source):
            raise InvalidSpec(f"a template calls {found[1]}, which is not supported; use Sprig's functions")
        try:
            return await render_isolated(source, self._variables, functions=Functions.SPRIG, strict=False)
        except TemplateError as error:
            raise InvalidSpec(f"a template fails: {error.problem}") from None


async def compose(
    config: Config, secrets: Mapping[str, str], to: Subscription, templates: Sequence[str], variables: Manifest
) -> Request | Mail:
    """Raises InvalidSpec."""
    key = config.service_key(to.service)
    variables = variables | {"serviceType": to.service, "recipient": to.recipient, "secrets": dict(secrets)}
    parts = _Parts([config.template(name) for name in templates], variables)
    with naming(f"{NAME}: {key}"):
        return await _COMPOSERS[key.split(".")[1]](config.service(key, secrets), parts, to)


async def _slack(options: Any, parts: _Parts, to: Subscription) -> Request:
    slack = _Slack.model_validate(options)
    if not to.recipient:
        raise InvalidSpec("it names no channel")
    if any(each.slack.grouping_key or each.slack.delivery_policy not in ("", "Post") for each in parts.templates):
        raise InvalidSpec("slack.groupingKey and slack.deliveryPolicy are not supported; remove them")
    icon = await parts.get(lambda each: each.slack.icon) or slack.icon
    fields = {
        "channel": to.recipient,
        "text": await parts.message(),
        "username": await parts.get(lambda each: each.slack.username) or slack.username,
        "icon_emoji" if icon.startswith(":") else "icon_url": icon,
        "attachments": await parts.data(lambda each: each.slack.attachments, "slack.attachments"),
        "blocks": await parts.data(lambda each: each.slack.blocks, "slack.blocks"),
    }
    body = {name: value for name, value in fields.items() if value}
    body |= dict.fromkeys(("unfurl_links", "unfurl_media"), False) if slack.disable_unfurl else {}
    headers = {"Authorization": f"Bearer {slack.token}", "Content-Type": "application/json; charset=utf-8"}
    url = f"{slack.api_url.rstrip('/')}/chat.postMessage"
    return SlackPost("POST", url, headers, json.dumps(body), not slack.insecure_skip_verify)


async def _webhook(options: Any, parts: _Parts, to: Subscription) -> Request:
    hook = _Webhook.model_validate(options)
    headers = {each.name.title(): each.value for each in hook.headers}
    if hook.basic_auth:
        headers["Authorization"] = basic_login(hook.basic_auth.username, hook.basic_auth.password)
    own = next((each.webhook[to.service] for each in reversed(parts.templates) if to.service in each.webhook), None)
    if own is None:
        body = json.dumps({"trigger": to.trigger, "text": await parts.message()})
        headers = {"Content-Type": "application/json"} | headers
        return Request("POST", hook.url, headers, body, not hook.insecure_skip_verify)
    path = await parts.render(own.path)
    url = f"{hook.url.rstrip('/')}/{path.lstrip('/')}" if path else hook.url
    return Request(own.method or "GET", url, headers, await parts.render(own.body), not hook.insecure_skip_verify)


async def _mail(options: Any, parts: _Parts, to: Subscription) -> Mail:
    server = MailServer.model_validate(options)
    if not all("@" in each for each in to.recipient.split(",")):
        raise InvalidSpec("the recipient is not a mail address")
    body = await parts.get(lambda each: each.email.body) or await parts.message()
    subject = await parts.get(lambda each: each.email.subject) or (await parts.message()).strip().partition("\n")[0]
    return Mail(server, to.recipient, " ".join(subject.split()), body)


_COMPOSERS: dict[str, Callable[[Any, _Parts, Subscription], Awaitable[Request | Mail]]] = {
    "slack": _slack,
    "webhook": _webhook,
    "email": _mail,
}
