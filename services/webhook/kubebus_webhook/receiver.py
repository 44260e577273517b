"""`POST /api/webhook`. Nothing in a body is read before its sender is known."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from urllib.parse import parse_qs

import orjson
from aiohttp import web

from kubebus_engine import Key
from kubebus_engine.core.urls import without_login
from kubebus_runtime.process.logs import log
from kubebus_webhook import metrics
from kubebus_webhook.followers import Followers
from kubebus_webhook.providers import PROVIDERS, Provider, Push
from kubebus_webhook.rules import SIZE_KEY, LiveRules

_BODIES_AT_ONCE = 8
_BODY_SECONDS = 10.0  # git servers give up after about as long


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Receiver:
    def __init__(
        self, rules: LiveRules, followers: Followers, wake: Callable[[Mapping[Key, bool]], Awaitable[None]]
    ) -> None:
        self._rules, self._followers, self._wake = rules, followers, wake
        self._room = asyncio.Semaphore(_BODIES_AT_ONCE)

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/api/webhook", self._answer)]

    async def _answer(self, request: web.Request) -> web.Response:
        try:
            push = await self._read(request)
            roots = self._followers.of(push)
            await self._wake(roots)
            status, text = 200, f"refreshing {len(roots)} Applications and sets" if push.refs else "not a push; ignored"
            if push.urls:
                log.info("push", repository=without_login(push.urls[0]), refs=push.refs, refreshed=len(roots))
        except Refusal as refusal:
            status, text = refusal.status, str(refusal)
            log.info("refused a request", status=status, error=text)
        metrics.REQUESTS.labels(status).inc()
        return web.Response(status=status, text=f"{text}\n")

    async def _read(self, request: web.Request) -> Push:
        headers = request.headers
        claimed = [each for each in PROVIDERS if each.event_header in headers and headers.get(each.proof)]
        if not claimed:
            raise Refusal(401, "the request is not signed; give the webhook a secret, and put that in argocd-secret")
        if (rules := await self._rules.current()) is None:
            raise Refusal(503, "argocd-secret or argocd-cm cannot be read; the service's log says why")
        body = await self._body(request, rules.most_mib)
        if not (proven := [each for each in claimed if each.has_sent(headers, body, rules.secrets[each.key])]):
            keys = " or ".join(dict.fromkeys(each.key for each in claimed))
            raise Refusal(401, f"the request is not signed with {keys} of argocd-secret; set the same secret in both")
        pushes = (_push(each, body) for each in proven if headers[each.event_header] in each.push_events)
        return next(pushes, Push([], []))

    async def _body(self, request: web.Request, most_mib: int) -> bytes:
        too_large = Refusal(413, f"the request is larger than {most_mib} MiB; raise {SIZE_KEY} in argocd-cm")
        if (request.content_length or 0) > most_mib * 2**20:
            raise too_large
        try:
            async with asyncio.timeout(_BODY_SECONDS), self._room:
                return await request.clone(client_max_size=most_mib * 2**20).read()
        except web.HTTPRequestEntityTooLarge:
            raise too_large from None
        except (TimeoutError, ConnectionError):
            raise Refusal(408, f"the body did not arrive within {_BODY_SECONDS:g} s") from None


def _push(provider: Provider, body: bytes) -> Push:
    try:
        is_form = body.startswith(b"payload=")  # GitHub's default content type
        return provider.read(orjson.loads(parse_qs(body.decode())["payload"][0] if is_form else body))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise Refusal(400, "the body is not a push event in JSON") from None
