"""Prints the public interface of whichever kubebus the interpreter has installed, as JSON.

It runs under the release too, so it finds things by looking and imports nothing from `tests`.
`offers` lists what a user's program may rely on. `requires` lists what it must supply, by whom it is asked for.
"""

import dataclasses
import enum
import importlib
import inspect
import json
import pkgutil
import re
from collections import defaultdict
from pathlib import Path

import typer.main
from prometheus_client.metrics import MetricWrapperBase
from pydantic import BaseModel
from pydantic_settings import BaseSettings

PACKAGES = [
    f"kubebus_{name}"
    for name in ("engine", "runtime", "templates", "watcher", "applicationset", "routes", "helm_template", "appserver")
]
MESSAGES = ("Change", "Event", "ListRead", "Report", "Watch", "Registration")
SPECIAL_METHODS = ("__aenter__", "__aexit__", "__enter__", "__exit__", "__call__", "__iter__")
# Names that exist only as text: Argo CD's metrics, HTTP routes, and variables that no settings class reads.
IN_THE_SOURCE = {
    "metric": r'"(argocd_\w+)"',
    "route": r'web\.(?:get|post|route)\((?:"\*", )?"(/[^"]*)"',
    "variable": r'"((?:KUBEBUS|ARGOCD)_\w*[A-Z])"',
}


class Interface:
    def __init__(self):
        self.offers = set()
        self.requires = defaultdict(list)

    def add_exports(self, package):
        for name in package.__all__:
            self.add_name(f"{package.__name__}.{name}", getattr(package, name))

    def add_name(self, path, value):
        self.offers.add(path)
        if inspect.isclass(value) and value.__module__.startswith("kubebus"):
            self._add_class(path, value)
        elif inspect.isroutine(value):
            self._add_arguments(path, value)

    def _add_class(self, path, cls):
        ours = [base for base in cls.__mro__ if base.__module__.startswith("kubebus")]
        self.offers |= {f"{path} is a {base.__name__}" for base in cls.__mro__[1:] if issubclass(base, Exception)}
        if issubclass(cls, enum.Enum):
            self.offers |= {f"{path}.{name} = {member.value}" for name, member in cls.__members__.items()}
            return
        if issubclass(cls, BaseModel):
            self.offers |= {f"{path}.{name}" for name in cls.model_fields}
        elif any({"__init__", "__new__"} & vars(base).keys() for base in ours):
            self._add_arguments(path, cls)
        if dataclasses.is_dataclass(cls):
            self.offers |= {f"{path}.{field.name}" for field in dataclasses.fields(cls)}
        for name in {name for base in ours for name in vars(base)}:
            if not name.startswith(("_", "model_")) or name in SPECIAL_METHODS:
                self.offers.add(f"{path}.{name}")
                if inspect.isfunction(member := getattr(cls, name)) or inspect.ismethod(member):
                    self._add_arguments(f"{path}.{name}", member)

    def _add_arguments(self, path, function):
        self.offers.add(f"{path} is {'async' if inspect.iscoroutinefunction(function) else 'not async'}")
        needed = self.requires[path]
        for position, parameter in enumerate(inspect.signature(function).parameters.values()):
            if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                self.offers.add(f"{path}({parameter.name}=)")
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                self.offers.add(f"{path}({parameter.name} in position {position})")
            if parameter.default is parameter.empty and "VAR" not in parameter.kind.name:
                needed.append(parameter.name)

    def add_command(self, path, command):
        self.offers.add(path)
        arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
        self.offers |= {f"{path} argument {position}" for position in range(len(arguments))}
        needed = self.requires[path]
        for parameter in command.params:
            spellings = [] if parameter in arguments else [*parameter.opts, *parameter.secondary_opts]
            self.offers |= {f"{path} {flag}" for flag in spellings}
            if parameter.required:
                needed.append(spellings[0] if spellings else f"argument {arguments.index(parameter)}")
        for name, subcommand in getattr(command, "commands", {}).items():
            self.add_command(f"{path} {name}", subcommand)

    def add_module(self, module):
        """Settings, metrics and messages, wherever in a package they are defined."""
        for value in list(vars(module).values()):
            if isinstance(value, MetricWrapperBase):
                metric = f"metric {value._name}"
                self.offers |= {f"{metric} is a {value._type}", *(f"{metric}{{{each}}}" for each in value._labelnames)}
            elif inspect.isclass(value) and value.__module__ == module.__name__:
                if issubclass(value, BaseSettings):
                    prefix = value.model_config["env_prefix"]
                    self.offers |= {f"variable {prefix}{name.upper()}" for name in value.model_fields}
                elif module.__name__.endswith(".messages") and value.__name__ in MESSAGES:
                    self.add_schema(f"message {value.__name__}", value.model_json_schema())
        source = Path(module.__file__).read_text(encoding="utf-8")
        for what, pattern in IN_THE_SOURCE.items():
            self.offers |= {f"{what} {name}" for name in re.findall(pattern, source)}

    def add_schema(self, path, schema):
        self.offers |= {path, *(f"{path} = {value}" for value in schema.get("enum", ()))}
        if "type" in schema:
            self.offers.add(f"{path}: {schema['type']}")
        self.requires[path] += schema.get("required", [])
        for name, field in schema.get("properties", {}).items():
            self.add_schema(f"{path}.{name}", field)
        if "items" in schema:
            self.add_schema(f"{path}[]", schema["items"])

    def as_json(self):
        return {"offers": sorted(self.offers), "requires": self.requires}


def breaks(released, current):
    """What a program that was written against `released` would miss in `current`."""
    gone = sorted(set(released["offers"]) - set(current["offers"]))
    return [f"gone: {offer}" for offer in gone] + [
        f"newly required: {name}, by {path}"
        for path, needed in released["requires"].items()
        for name in current["requires"].get(path, ())
        if name not in needed
    ]


def describe_installed():
    interface = Interface()
    packages = [importlib.import_module(name) for name in ("kubebus", *PACKAGES)]
    for package in packages:
        interface.add_exports(package)
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not found.name.endswith("__main__"):
                interface.add_module(importlib.import_module(found.name))
        for crd in package.build_worker().crds() if "build_worker" in package.__all__ else ():
            for version in crd["spec"]["versions"]:
                name = f"{crd['metadata']['name']}/{version['name']}"
                interface.add_schema(name, version["schema"]["openAPIV3Schema"])
    interface.add_command("kubebus", typer.main.get_command(importlib.import_module("kubebus.main").app))
    return interface.as_json()


if __name__ == "__main__":
    print(json.dumps(describe_installed()))
