"""The `plugin` generator's service: an HTTP server, named in a ConfigMap, that answers with sets of parameters."""

import json
from typing import NamedTuple

from kubebus_application.inputs.home import config_map_data, get_at_home
from kubebus_application.models import SECRET, InvalidSpec, naming
from kubebus_application.settings import Settings
from kubebus_engine import Manifest, dig, redact
from kubebus_engine.core.errors import RepositoryUnavailable
from kubebus_engine.manifests.files import decode_text
from kubebus_runtime import Reader, mounted_files

_SETTING = "KUBEBUS_APPLICATION_GENERATOR_URLS"
_MOST_MIB = 16
_DEFAULT_SECONDS, _QUOTED_CHARACTERS = 30, 200


class Service(NamedTuple):
    url: str
    token: str
    seconds: int

    def __repr__(self) -> str:
        return f"the plugin generator at {self.url}"

    async def ask(self, set_name: str, parameters: Manifest) -> list[Manifest]:
        """Raises RepositoryUnavailable. Only an answer that has a list says which Applications there are."""
        import aiohttp  # slow to load, and most commands ask nobody

        request = {"applicationSetName": set_name, "input": {"parameters": parameters}}
        url, headers = f"{self.url}/api/v1/getparams.execute", {"Authorization": f"Bearer {self.token}"}
        body = bytearray()
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(self.seconds)) as session,
                session.post(url, json=request, headers=headers, allow_redirects=False) as answer,
            ):
                async for chunk in answer.content.iter_any():
                    if len(body := body + chunk) > _MOST_MIB * 2**20:
                        raise RepositoryUnavailable(f"{self} answered with more than {_MOST_MIB} MiB")
        except TimeoutError:
            raise RepositoryUnavailable(f"{self} did not answer within its requestTimeout, {self.seconds} s") from None
        except (aiohttp.ClientError, ValueError) as error:
            raise RepositoryUnavailable(f"cannot reach {self}: {redact(str(error), [self.token])}") from None
        if not 200 <= answer.status < 300:
            said = redact(body[:_QUOTED_CHARACTERS].decode(errors="replace"), [self.token]).strip()
            raise RepositoryUnavailable(f"{self} answered {answer.status} {said or answer.reason}")
        try:
            found = dig(json.loads(body), "output", "parameters")
        except ValueError:
            found = None
        if not (isinstance(found, list) and all(isinstance(each, dict) for each in found)):
            raise RepositoryUnavailable(f"{self} must answer with JSON that has a list of maps in output.parameters")
        return found


async def read_service(name: str, reader: Reader, settings: Settings) -> Service:
    """Raises InvalidSpec. A ConfigMap may come from a pull request, so its word alone sends no token anywhere."""
    if not settings.generator_urls:
        raise InvalidSpec(f"the plugin generator is off; an administrator can add its baseUrl to {_SETTING}")
    data = await config_map_data(reader, name, settings) if name else {}
    url, reference = data.get("baseUrl", "").strip().rstrip("/"), data.get("token", "").strip()
    if not (url and reference.startswith("$")):
        raise InvalidSpec(
            f"the plugin generator's configMapRef must name a ConfigMap in {settings.namespace} "
            "that has a baseUrl, and a token written as $KEY or $SECRET:KEY"
        )
    if url not in (each.rstrip("/") for each in settings.generator_urls):
        raise InvalidSpec(f"ConfigMap {name} has the baseUrl {url}; an administrator can add it to {_SETTING}")
    if not (seconds := data.get("requestTimeout", "0").strip()).isdecimal():
        raise InvalidSpec(f"ConfigMap {name}: requestTimeout must be a number of seconds")
    secret_name, _, key = reference[1:].rpartition(":")
    secret = await get_at_home(reader, settings, SECRET, secret_name := secret_name or "argocd-secret")
    if not (token := secret and mounted_files(secret).get(key)):
        raise InvalidSpec(f"ConfigMap {name}: there is no Secret {secret_name} with the key {key} for its token")
    with naming(f"Secret {secret_name}"):
        return Service(url, decode_text(token, key).strip(), int(seconds) or _DEFAULT_SECONDS)
