"""Commands that log in to a cluster: a Secret's `execProviderConfig` and `awsAuthConfig`.

Whoever writes such a Secret chooses what runs in the worker's pod. So an administrator names the commands. The Secret
chooses only arguments and variables that cannot make one run another program, read a file or call another host.
"""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from kubebus_application.models import GoModel, InvalidSpec
from kubebus_engine import Manifest
from kubebus_engine.core.globs import matches

SETTING = "KUBEBUS_APPLICATION_LOGIN_COMMANDS"
_PLAIN = r"(?!.*://)\w[\w:/.@+=,-]*"  # neither a flag nor a URL: the aws command reads a file:// value from that file
_EVERYWHERE = ("PATH", "HOME", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR", "*_PROXY", "*_proxy")


class ExecProvider(GoModel):
    command: str
    args: tuple[str, ...] | None = None
    env: dict[str, str] | None = None
    api_version: str = ""
    install_hint: str = ""
    provide_cluster_info: bool = False


class AwsAuth(GoModel):
    cluster_name: str
    role_arn: str = ""
    profile: str = ""


class _Variables(NamedTuple):
    """Globs for the worker's own that a command gets, and a pattern for the value of each that a Secret may set."""

    inherited: tuple[str, ...]
    settable: Mapping[str, str]


class _Rule(NamedTuple):
    """The arguments are `words`, where `*` is any plain one, and any of the `flags`, with a pattern for each value."""

    words: tuple[str, ...]
    flags: Mapping[str, str]
    variables: _Variables


def _each(names: str, pattern: str = _PLAIN) -> dict[str, str]:
    return dict.fromkeys(names.split(), pattern)


_AWS = _Variables(
    ("AWS_*",),
    _each("AWS_REGION AWS_DEFAULT_REGION", "[a-z0-9-]+")
    | _each("AWS_PROFILE AWS_ROLE_ARN AWS_ROLE_SESSION_NAME AWS_STS_REGIONAL_ENDPOINTS")
    | _each("AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN", ".*"),
)
_GOOGLE = _Variables(("GOOGLE_*", "CLOUDSDK_*"), {})
_AZURE_METHODS = "workloadidentity|spn|msi"  # the others run a program, or wait for a person
_AKS = "6dae42f8-4368-4678-94ff-3960e28e3630"  # a token for any other audience would open more than clusters
_AZURE = _Variables(
    ("AZURE_*", "AAD_*"),
    _each("AZURE_CLIENT_ID AZURE_TENANT_ID AAD_SERVICE_PRINCIPAL_CLIENT_ID AAD_ENVIRONMENT_NAME")
    | _each("AZURE_CLIENT_SECRET AAD_SERVICE_PRINCIPAL_CLIENT_SECRET", ".*")
    | {"AAD_LOGIN_METHOD": _AZURE_METHODS, "AAD_SERVER_APPLICATION_ID": _AKS},
)
_REGION = {"--region": "[a-z0-9-]+"}
_KNOWN = {
    "argocd-k8s-auth": (
        _Rule(("aws",), _each("--cluster-name --role-arn --profile"), _AWS),
        _Rule(("gcp",), {}, _GOOGLE),
        _Rule(("azure",), {}, _AZURE),
    ),
    "aws": (
        _Rule(
            ("eks", "get-token"),
            _each("--cluster-name --cluster-id --role-arn --role --profile") | _REGION | {"--output": "json"},
            _AWS,
        ),
    ),
    "aws-iam-authenticator": (_Rule(("token",), _each("-i --cluster-id -r --role --session-name") | _REGION, _AWS),),
    "gke-gcloud-auth-plugin": (_Rule((), {"--use_application_default_credentials": ""}, _GOOGLE),),
    "kubelogin": (
        _Rule(
            ("get-token",),
            _each("--client-id --tenant-id -t --environment -e")
            | _each("--login -l", _AZURE_METHODS)
            | {"--server-id": _AKS},
            _AZURE,
        ),
    ),
}


def rules_of(entry: str) -> tuple[str, Sequence[_Rule]]:
    """An entry is a known program's name or path, or `[$INHERITED ...] [SETTABLE=* ...] COMMAND [WORD ...]`.

    Raises ValueError.
    """
    words = shlex.split(entry)
    if len(words) == 1 and (known := _KNOWN.get(PurePosixPath(words[0]).name)):
        return words[0], known
    inherited, settable = list[str](), dict[str, str]()
    while words and (found := re.fullmatch(r"\$([\w*]+)|(\w+)=\*", words[0])):
        inherited += [found[1]] if found[1] else []
        settable |= {found[2]: ".*"} if found[2] else {}
        del words[0]
    if not words or re.search("[*=]", words[0]):
        raise ValueError(f"{entry!r} must name one command, after any $NAME and NAME=*")
    return words[0], [_Rule(tuple(words[1:]), {}, _Variables(tuple(inherited), settable))]


def for_eks(given: AwsAuth, allowed: Sequence[str]) -> ExecProvider:
    """Argo CD runs its own argocd-k8s-auth for this. The aws command gives the same token."""
    programs = {PurePosixPath(command).name: command for command, _ in map(rules_of, allowed)}
    if not (name := next((each for each in ("argocd-k8s-auth", "aws") if each in programs), "")):
        raise InvalidSpec(f"awsAuthConfig runs a command; an administrator can add aws or argocd-k8s-auth to {SETTING}")
    flags = {"--cluster-name": given.cluster_name, "--role-arn": given.role_arn, "--profile": given.profile}
    args = (*_KNOWN[name][0].words, *(word for flag, value in flags.items() if value for word in (flag, value)))
    return ExecProvider(command=programs[name], args=args, api_version="client.authentication.k8s.io/v1beta1")


def exec_section(given: ExecProvider, allowed: Sequence[str]) -> Manifest:
    """A kubeconfig's `exec`, with the command's whole environment. Raises InvalidSpec, which quotes no value."""
    rules = [rule for command, each in map(rules_of, allowed) if command == given.command for rule in each]
    if not rules:
        raise InvalidSpec(f"execProviderConfig runs {given.command}; an administrator can allow that in {SETTING}")
    if not (rule := next((each for each in rules if _fits(each, given.args or ())), None)):
        forms = " or ".join(" ".join([given.command, *each.words, *map("[{}]".format, each.flags)]) for each in rules)
        mend = f"an administrator can add the whole command line to {SETTING}"
        raise InvalidSpec(f"the arguments or their values do not fit {forms}; {mend}")
    return {
        "apiVersion": given.api_version,
        "command": given.command,
        "args": list(given.args or ()),
        "env": [{"name": name, "value": text} for name, text in _environment(given.env or {}, rule.variables).items()],
        "installHint": given.install_hint,
        "provideClusterInfo": given.provide_cluster_info,
        "interactiveMode": "Never",
        "kubebus.dev/onlyOwnEnv": True,
    }


def _fits(rule: _Rule, args: Sequence[str]) -> bool:
    words, waiting = [], list(args)
    while waiting:
        flag, has_value, value = (word := waiting.pop(0)).partition("=")
        if flag not in rule.flags:
            words.append(word)
            continue
        if rule.flags[flag] and not has_value and waiting:
            value = waiting.pop(0)
        if not re.fullmatch(rule.flags[flag], value):
            return False
    return len(words) == len(rule.words) and all(
        re.fullmatch(_PLAIN, word) if wanted == "*" else word == wanted
        for word, wanted in zip(words, rule.words, strict=True)
    )


def _environment(given: Mapping[str, str], variables: _Variables) -> dict[str, str]:
    globs = (*_EVERYWHERE, *variables.inherited)
    own = {name: text for name, text in sorted(os.environ.items()) if any(matches(each, name) for each in globs)}
    for name, text in given.items():
        if own.get(name) != text and not (name in variables.settable and re.fullmatch(variables.settable[name], text)):
            raise InvalidSpec(
                f"execProviderConfig may not set {name} to that; give the worker the same value, "
                f"or put {name}=* before the whole command line in {SETTING}"
            )
    if "AWS_ACCESS_KEY_ID" in given:  # the worker's session belongs to another key
        own.pop("AWS_SESSION_TOKEN", None)
    return own | dict(given)
