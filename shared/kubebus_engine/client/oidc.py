"""A kubeconfig's `auth-provider: oidc`: an ID token, renewed with a refresh token when it has expired.

The `kubernetes` package has this too, but sends the refresh token without checking the issuer's certificate.
"""

import base64
import json
import os
import time
from collections.abc import Mapping

import aiohttp

from kubebus_engine.client.plugins import UNATTENDED_SECONDS, IssuedCredential
from kubebus_engine.client.proxies import proxy_for
from kubebus_engine.client.session import Route, Session
from kubebus_engine.client.tls import Tls
from kubebus_engine.core.errors import ConnectionFailed, InputError

_EARLY_SECONDS = 10  # a token that is about to expire may do so on its way


class OidcLogin:
    """Renewed tokens are kept in memory only: the kubeconfig is never written."""

    def __init__(self, config: Mapping[str, str | None], authority: bytes) -> None:
        self._config = {name: value for name, value in config.items() if value}
        self._authority = authority

    async def credential(self) -> IssuedCredential:
        if _expiry(self._config.get("id-token", "")) <= time.time():
            await self._renew()
        return IssuedCredential(self._config["id-token"], expires=_expiry(self._config["id-token"]))

    async def _renew(self) -> None:
        if missing := {"idp-issuer-url", "client-id", "refresh-token"} - self._config.keys():
            raise InputError(f"the oidc provider has no valid id-token, and no {min(missing)} to renew it with")
        issuer = self._config["idp-issuer-url"].rstrip("/")
        session = Session(Route(issuer, proxy_for(issuer, "", os.environ), Tls(self._authority)))
        client = f"{self._config['client-id']}:{self._config.get('client-secret', '')}"
        headers = {
            "Authorization": f"Basic {base64.b64encode(client.encode()).decode()}",
            "Content-Type": "application/x-www-form-urlencoded",
        }
        form = {
            "grant_type": "refresh_token",
            "refresh_token": self._config["refresh-token"],
            "client_id": self._config["client-id"],
        }
        timeout = aiohttp.ClientTimeout(total=UNATTENDED_SECONDS)
        try:
            answer = await session.request("GET", f"{issuer}/.well-known/openid-configuration", (), timeout)
            endpoint = (await answer.json(content_type=None))["token_endpoint"]
            answer = await session.request("POST", endpoint, headers.items(), timeout, form=form)
            tokens = await answer.json(content_type=None)
            self._config["id-token"] = tokens["id_token"]
        except (aiohttp.ClientError, OSError) as error:
            raise ConnectionFailed(f"cannot renew the id-token at {issuer}: {session.explain(error)}") from None
        except (ValueError, LookupError, TypeError):
            raise ConnectionFailed(f"{issuer} did not renew the id-token; log in again") from None
        finally:
            await session.close()
        self._config["refresh-token"] = tokens.get("refresh_token") or form["refresh_token"]


def _expiry(token: str) -> float:
    try:
        return float(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"]) - _EARLY_SECONDS
    except (ValueError, LookupError, TypeError):
        return 0.0
