"""What a set's pass reads besides the set: each thing once, and only if a generator or a check needs it."""

from kubebus_application.inputs.config import Config, read_config
from kubebus_application.inputs.parameters import SetOptions, read_set_options
from kubebus_application.inputs.projects import Rules, read_rules
from kubebus_application.inputs.secrets import Secrets, read_secrets
from kubebus_application.replica import Replica
from kubebus_runtime import Reader


class Surroundings:
    def __init__(self, replica: Replica, reader: Reader) -> None:
        self.reader, self.settings, self.sources = reader, replica.settings, replica.sources(reader)
        self.plugin_answers = replica.plugin_answers
        self._options: SetOptions | None = None
        self._secrets: Secrets | None = None
        self._config: Config | None = None
        self._rules: dict[str, Rules] = {}

    async def options(self) -> SetOptions:
        self._options = self._options or await read_set_options(self.reader, self.settings)
        return self._options

    async def secrets(self) -> Secrets:
        self._secrets = self._secrets or await read_secrets(self.reader, self.settings)
        return self._secrets

    async def config(self) -> Config:
        self._config = self._config or await read_config(self.reader, self.settings)
        return self._config

    async def rules(self, project: str) -> Rules:
        if project not in self._rules:
            config, secrets = await self.config(), await self.secrets()
            self._rules[project] = await read_rules(self.reader, self.settings, config, secrets, project)
        return self._rules[project]
