"""docs/settings.md against every settings class in the code."""

import importlib
import re

from pydantic import SecretStr
from pydantic_settings import BaseSettings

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


def as_written(default):
    match default:
        case SecretStr():
            default = default.get_secret_value()
        case bool():
            default = str(default).lower()
        case tuple() | list() | frozenset():
            default = ",".join(sorted(default) if isinstance(default, frozenset) else default)
        case float() if default.is_integer():
            default = int(default)
    return "none" if default in (None, "", {}) else f"`{default}`"


def in_the_code():
    return {
        f"{each.model_config['env_prefix']}{name}".upper(): (
            as_written(field.get_default(call_default_factory=True)),
            field.description,
        )
        for each in settings_classes()
        for name, field in each.model_fields.items()
    }


def test_the_page_has_every_setting_with_its_default_and_description():
    rows = ROW.findall((CHECKOUT / "docs" / "settings.md").read_text())
    documented = {name: (default, text.replace("\\", "")) for name, default, text in rows}
    assert len(rows) == len(documented)
    assert documented.keys() >= OF_THE_COMMAND
    assert {name: row for name, row in documented.items() if name not in OF_THE_COMMAND} == in_the_code()


def test_no_page_or_message_names_a_setting_that_does_not_exist():
    known = in_the_code().keys() | OF_THE_COMMAND
    named = {(file.name, name) for file in PAGES + SOURCES for name in re.findall(r"KUBEBUS_\w+", file.read_text())}
    is_prefix = {name for _, name in named if name.endswith("_") and any(each.startswith(name) for each in known)}
    assert {(file, name) for file, name in named if name not in known | is_prefix} == set()
