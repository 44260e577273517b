"""One attempt to deliver a message. A URL may be a secret, and an answer may repeat one, so no error quotes either."""

import asyncio
import base64
import logging
import smtplib
from dataclasses import dataclass

import aiohttp
from pydantic import Field

from kubebus_application.models import GoModel
from kubebus_engine import dig

SECONDS = 10.0
_IMPLICIT_TLS_PORT = 465
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Undelivered(Exception):
    pass


class Unreachable(Undelivered):
    """The fault is the service's, whatever the message."""


@dataclass(frozen=True, repr=False)
class Request:
    """A template gives the whole request. apprise would wrap it in a body of its own."""

    method: str
    url: str
    headers: dict[str, str]
    body: str
    verify: bool

    async def send(self) -> None:
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(SECONDS), trust_env=True) as session,
                session.request(
                    self.method,
                    self.url,
                    headers=self.headers,
                    data=self.body.encode(),
                    ssl=self.verify,
                    allow_redirects=False,
                    skip_auto_headers=("Content-Type",),
                ) as response,
            ):
                if response.status >= 300:
                    raise Undelivered(f"the receiver answered with the status {response.status}")
                await self._check(response)
        except (aiohttp.ClientConnectionError, TimeoutError) as error:
            raise Unreachable(f"the receiver does not answer ({type(error).__name__})") from None
        except (aiohttp.ClientError, ValueError) as error:
            raise Undelivered(f"the URL, a header or the answer is malformed ({type(error).__name__})") from None

    async def _check(self, response: aiohttp.ClientResponse) -> None:
        pass


class SlackPost(Request):
    async def _check(self, response: aiohttp.ClientResponse) -> None:
        if not dig(answer := await response.json(content_type=None), "ok"):
            code = str(dig(answer, "error"))
            raise Undelivered(f"Slack answered {code if code.isidentifier() else 'with an error'}")


def basic_login(user: str, password: str) -> str:
    return f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"


class MailServer(GoModel):
    host: str = Field(min_length=1)
    port: int = Field(ge=1, le=65535)
    sender: str = Field(alias="from")
    username: str = ""
    password: str = ""
    html: bool = False
    insecure_skip_verify: bool = Field(False, alias="insecure_skip_verify")


@dataclass(frozen=True, repr=False)
class Mail:
    server: MailServer
    to: str
    subject: str
    body: str

    async def send(self) -> None:
        await asyncio.to_thread(self._send)

    def _send(self) -> None:
        # Imported late, so that only a worker which sends mail holds apprise.
        from apprise import NotifyFormat
        from apprise.exception import AppriseException
        from apprise.plugins.email import NotifyEmail

        logging.getLogger("apprise").disabled = True  # it logs logins and servers' answers
        server, form = self.server, NotifyFormat.HTML if self.server.html else NotifyFormat.TEXT
        try:
            plugin = NotifyEmail(
                host=server.host,
                smtp_host=server.host,
                port=server.port,
                secure_mode=self._secure_mode(),
                verify=not server.insecure_skip_verify,
                user=server.username or None,
                password=server.password or None,
                from_addr=server.sender,
                targets=self.to,
                format=form,
                cto=SECONDS,
                rto=SECONDS,
            )
        except AppriseException:
            raise Undelivered("the service's `from` is not a mail address") from None
        if not plugin.send(self.body, self.subject, body_format=form):
            raise Undelivered("the mail did not go; check the server's certificate, the login and the addresses")

    def _secure_mode(self) -> str:
        """Argo CD has no option for it: TLS is used where the server offers it. apprise must be told beforehand."""
        if self.server.port == _IMPLICIT_TLS_PORT:
            return "ssl"
        try:
            with smtplib.SMTP(self.server.host, self.server.port, "localhost", SECONDS) as connection:
                connection.ehlo()
                if connection.has_extn("starttls"):
                    return "starttls"
        except OSError as error:
            raise Unreachable(f"the mail server does not answer ({type(error).__name__})") from None
        if self.server.password and self.server.host not in _LOOPBACK:
            raise Undelivered("the mail server offers no TLS, so the password is not sent; use its port 465 or 587")
        return "insecure"
