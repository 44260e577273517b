"""How Argo CD's controllers were started: `argocd-cmd-params-cm`, and the set controller's own flags."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from kubebus_application.coverage import PARAMETERS
from kubebus_application.inputs.home import PART_OF_ARGO_CD, config_map_data
from kubebus_application.models import InvalidSpec, is_true, require_none
from kubebus_application.settings import Settings
from kubebus_engine import Kind, Manifest, dig
from kubebus_runtime import Reader

NAME = "argocd-cmd-params-cm"
_SETS = "applicationsetcontroller."
_SET_CONTROLLER = f"{PART_OF_ARGO_CD},app.kubernetes.io/component=applicationset-controller"
_POLICIES = ("sync", "create-only", "create-update", "create-delete")
# For each key, the flag and the end of the environment variable that stand for it.
_SPELLINGS = {
    "policy": ("policy", "POLICY"),
    "enable.policy.override": ("enable-policy-override", "ENABLE_POLICY_OVERRIDE"),
    "dryrun": ("dry-run", "DRY_RUN"),
    "enable.new.git.file.globbing": ("enable-new-git-file-globbing", "ENABLE_NEW_GIT_FILE_GLOBBING"),
    "global.preserved.annotations": ("preserved-annotations", "GLOBAL_PRESERVED_ANNOTATIONS"),
    "global.preserved.labels": ("preserved-labels", "GLOBAL_PRESERVED_LABELS"),
}
_SWITCHES = ("enable.policy.override", "dryrun", "enable.new.git.file.globbing")


@dataclass(frozen=True)
class Parameters:
    data: Mapping[str, str]

    def is_on(self, name: str, *, default: bool = False) -> bool:
        """As Argo CD reads its environment: any other word than true or false means the default."""
        return {"true": True, "false": False}.get(self.data.get(name, "").lower(), default)

    def items(self, name: str) -> list[str]:
        return self.data.get(name, "").replace(",", " ").split()

    def seconds(self, name: str) -> int:
        text = self.data.get(name, "")
        return int(text) if text.isdecimal() else 0


@dataclass(frozen=True)
class SetOptions:
    """What holds for every ApplicationSet. With `may_override`, a set's own policy comes before `policy`."""

    policy: str
    may_override: bool
    dry_run: bool
    doublestar: bool
    hidden_directories: bool
    submodules: bool
    preserved: Mapping[str, list[str]]

    def policy_of(self, application_set: Manifest) -> str:
        own = dig(application_set, "spec", "syncPolicy", "applicationsSync")
        return str(own if own and self.may_override else self.policy)


async def read_parameters(reader: Reader, settings: Settings) -> Parameters:
    data = await config_map_data(reader, NAME, settings)
    require_none(PARAMETERS.refusals(data), NAME)
    return Parameters(data)


async def read_set_options(reader: Reader, settings: Settings) -> SetOptions:
    """A policy is as often a flag of the set controller as a key. Its Deployment keeps those when scaled to zero."""
    shared = await read_parameters(reader, settings)
    own = {name.removeprefix(_SETS): text for name, text in shared.data.items() if name.startswith(_SETS)}
    controllers = await reader.list(Kind("apps/v1", "Deployment"), _SET_CONTROLLER, settings.namespace)
    containers = [one for each in controllers for one in dig(each, "spec", "template", "spec", "containers") or ()]
    own |= {key: text for container in containers for key, text in _variables(container)}
    may_override = not own.get("policy")  # Argo CD settles this default before it reads its flags
    given = Parameters(own | {key: text for container in containers for key, text in _flags(container)})
    if (policy := settings.set_policy or given.data.get("policy") or "sync") not in _POLICIES:
        raise InvalidSpec(f"{NAME}: {_SETS}policy must be one of {', '.join(_POLICIES)}")
    return SetOptions(
        policy,
        given.is_on("enable.policy.override", default=may_override) and not settings.set_policy,
        given.is_on("dryrun"),
        given.is_on("enable.new.git.file.globbing"),
        shared.is_on("reposerver.include.hidden.directories"),
        given.is_on("enable.git.submodule", default=True),
        {section: given.items(f"global.preserved.{section}") for section in ("labels", "annotations")},
    )


def _variables(container: Manifest) -> Iterator[tuple[str, str]]:
    keys = {f"ARGOCD_APPLICATIONSET_CONTROLLER_{name}": key for key, (_, name) in _SPELLINGS.items()}
    for variable in container.get("env") or ():
        if variable.get("name") in keys and variable.get("value"):
            yield keys[variable["name"]], str(variable["value"])


def _flags(container: Manifest) -> Iterator[tuple[str, str]]:
    keys = {f"--{flag}": key for key, (flag, _) in _SPELLINGS.items()}
    words = " ".join(map(str, [*(container.get("command") or ()), *(container.get("args") or ())])).split()
    for word, following in zip(words, [*words[1:], ""], strict=False):
        flag, has_value, value = word.partition("=")
        if (key := keys.get(flag)) in _SWITCHES:
            yield str(key), str(not has_value or is_true(value))
        elif key:
            yield key, value if has_value else following
