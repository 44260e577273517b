"""docs/settings.md against every settings class in the code."""

import importlib
import re

from pydantic_settings import BaseSettings

from docs.generate.settings import as_written
from tests.support.pages import CHECKOUT, PAGES

SOURCES = [file for folder in ("cli", "services", "shared") for file in (CHECKOUT / folder).rglob("*.py")]
ROW = re.compile(r"^\| `(KUBEBUS_\w+)` \| (.+?) \| (.+) \|$", re.MULTILINE)
# Read by the command itself, and so in no class.
OF_THE_COMMAND = {"KUBEBUS_DIR", "KUBEBUS_CACHE_DIR", "KUBEBUS_PROMETHEUS_URL", "KUBEBUS_SYNC_WAVE_DELAY"}


def settings_classes():
    for file in SOURCES:
        if re.search(r"^class \w+\(\w*Settings\)", file.read_text(), re.MULTILINE):
            start = max(index for index, part in enumerate(file.parts) if re.fullmatch(r"kubebus(_\w+)?", part))
            module = importlib.import_module(".".join(file.with_suffix("").parts[start:]))
            found = [each for each in vars(module).values() if isinstance(each, type)]
            yield from (each for each in found if issubclass(each, BaseSettings))


def in_the_code():
    return {
        f"{each.model_config['env_prefix']}{name}".upper(): as_written(field.get_default(call_default_factory=True))
        for each in settings_classes()
        for name, field in each.model_fields.items()
    }


def test_the_page_has_every_setting_once():
    documented = [name for name, *_ in ROW.findall((CHECKOUT / "docs" / "settings.md").read_text())]
    assert sorted(documented) == sorted(in_the_code().keys() | OF_THE_COMMAND)


def test_no_page_or_message_names_a_setting_that_does_not_exist():
    known = in_the_code().keys() | OF_THE_COMMAND
    named = {(file.name, name) for file in PAGES + SOURCES for name in re.findall(r"KUBEBUS_\w+", file.read_text())}
    is_prefix = {name for _, name in named if name.endswith("_") and any(each.startswith(name) for each in known)}
    assert {(file, name) for file, name in named if name not in known | is_prefix} == set()
