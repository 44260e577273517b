"""Generators, each of which gives sets of parameters. A failure is an error, and never an empty result."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from kubebus_application.inputs.clusters import IN_CLUSTER, registered_clusters
from kubebus_application.inputs.config import read_config
from kubebus_application.inputs.projects import path_matches
from kubebus_application.inputs.repositories import read_repositories
from kubebus_application.inputs.secrets import read_secrets
from kubebus_application.models import InvalidSpec, naming
from kubebus_application.replica import Replica
from kubebus_application.sets.templating import Templates, flattened
from kubebus_engine import Manifest, Requirement, decode_text, dig, dns_name_from, load_documents, load_yaml
from kubebus_runtime import Model, Reader

_MOST_SETS = 10_000
_KINDS = ("list", "clusters", "git", "matrix", "merge")


class _Pattern(Model):
    path: str
    exclude: bool = False


class _Generator(Model):
    """The fields of all five."""

    elements: tuple[Manifest, ...] = ()
    elements_yaml: str = ""
    selector: Manifest = {}
    flat_list: bool = False
    values: dict[str, str] = {}
    revision: str = ""
    directories: tuple[_Pattern, ...] = ()
    files: tuple[_Pattern, ...] = ()
    path_param_prefix: str = ""
    requeue_after_seconds: int | None = None
    generators: tuple[Manifest, ...] = ()
    merge_keys: tuple[str, ...] = ()


@dataclass
class Generators:
    """`max_age` is how old a look at a repository may be. `polls` gathers how often each git generator wants one."""

    replica: Replica
    reader: Reader
    templates: Templates
    project: str
    max_age: float
    polls: list[float] = field(default_factory=list)

    async def generate(self, entry: Manifest, outer: Manifest | None = None) -> list[Manifest]:
        """`outer` are the parameters of a matrix's first generator, which the second may use."""
        kind = kind_of_generator(entry)
        block = entry[kind] or {}
        if outer is not None:
            # `values` may also use this generator's own parameters, so they are rendered later.
            rest = {name: each for name, each in block.items() if name not in ("values", "template", "generators")}
            block = block | await self.templates.render(rest, outer)
        with naming(f"the {kind} generator"):
            generator = _Generator.model_validate(block, by_name=False)
            match kind:
                case "list":
                    found = self._list(generator)
                case "clusters":
                    found = await self._clusters(generator, outer or {})
                case "git":
                    found = await self._git(generator, str(block.get("repoURL", "")), outer or {})
                case "matrix":
                    found = await self._matrix(generator, outer)
                case _:
                    found = await self._merge(generator, outer)
            selector = _selector(entry.get("selector") or {})
        if len(found) > _MOST_SETS:
            raise InvalidSpec(f"the {kind} generator gives more than {_MOST_SETS} sets of parameters")
        return [each for each in found if _meets(selector, flattened(each))]

    def _list(self, generator: _Generator) -> list[Manifest]:
        more = load_yaml(generator.elements_yaml, "elementsYaml") or []
        if not (isinstance(more, list) and all(isinstance(each, dict) for each in more)):
            raise InvalidSpec("the list generator: elementsYaml must be a list of maps")
        return [self.templates.shaped(each) for each in (*generator.elements, *more)]

    async def _clusters(self, generator: _Generator, outer: Manifest) -> list[Manifest]:
        settings, selector, found = self.replica.settings, _selector(generator.selector), []
        secrets, config = await read_secrets(self.reader, settings), await read_config(self.reader, settings)
        for cluster in registered_clusters(secrets, config):
            metadata = cluster.secret.metadata
            if selector and (cluster.secret is IN_CLUSTER or not _meets(selector, metadata["labels"])):
                continue
            # kubectl keeps a copy of the whole Secret in an annotation.
            annotations = {k: v for k, v in dig(metadata, "annotations", default={}).items() if "last-applied" not in k}
            marks = {"labels": metadata.get("labels"), "annotations": annotations}
            parameters = {
                "name": cluster.name,
                "nameNormalized": dns_name_from(cluster.name),
                "server": cluster.secret.text("server"),
                "project": cluster.secret.text("project"),
            }
            own = {} if cluster.secret is IN_CLUSTER else {"metadata": {k: v for k, v in marks.items() if v}}
            found.append(await self._with_values(self.templates.shaped(parameters | own), generator, outer))
        return [{"clusters": found}] if generator.flat_list and found else found

    async def _git(self, generator: _Generator, url: str, outer: Manifest) -> list[Manifest]:
        settings, sources = self.replica.settings, self.replica.sources
        secrets = await read_secrets(self.reader, settings)
        access = (await read_repositories(self.reader, settings, secrets, self.project, [url])).access_for(url)
        self.polls.append(generator.requeue_after_seconds or settings.poll_seconds)
        max_age = min(self.max_age, self.polls[-1] / 2)
        commit = await sources.resolve({"repoURL": url, "targetRevision": generator.revision}, access, max_age)
        found: list[Manifest] = []
        if generator.directories:
            for folder in await sources.directories(url, commit, access):
                verdicts = [not each.exclude for each in generator.directories if path_matches(each.path, folder)]
                if verdicts and all(verdicts):
                    found.append(self._path_parameters(generator, folder))
        elif generator.files:
            files: dict[str, bytes] = {}
            for pattern in sorted(generator.files, key=lambda each: each.exclude):
                matched = await sources.files(url, commit, access, pattern.path)
                files = {k: v for k, v in files.items() if k not in matched} if pattern.exclude else files | matched
            for name, content in sorted(files.items()):
                place = self._path_parameters(generator, str(PurePosixPath(name).parent), PurePosixPath(name).name)
                found += (self.templates.shaped(each) | place for each in _parameter_maps(name, content))
        else:
            raise InvalidSpec("the git generator needs directories or files")
        return [await self._with_values(each, generator, outer) for each in found]

    def _path_parameters(self, generator: _Generator, folder: str, file: str = "") -> Manifest:
        segments, prefix = folder.split("/"), generator.path_param_prefix
        names = {"basename": segments[-1]} | ({"filename": file} if file else {})
        names |= {f"{name}Normalized": dns_name_from(text) for name, text in names.items()}
        if self.templates.is_nested:
            nested = {"path": names | {"path": folder, "segments": segments}}
            return {prefix: nested} if prefix else nested
        flat = {"path": folder} | {f"path.{name}": text for name, text in names.items()}
        flat |= {f"path[{index}]": segment for index, segment in enumerate(segments)}
        return {f"{prefix}.{name}" if prefix else name: text for name, text in flat.items()}

    async def _with_values(self, parameters: Manifest, generator: _Generator, outer: Manifest) -> Manifest:
        if not generator.values:
            return parameters
        values = await self.templates.render(generator.values, _merged(outer, parameters))
        return parameters | self.templates.shaped({"values": values})

    async def _matrix(self, generator: _Generator, outer: Manifest | None) -> list[Manifest]:
        if len(generator.generators) != 2:
            raise InvalidSpec("the matrix generator needs exactly two generators")
        found: list[Manifest] = []
        for first in await self.generate(generator.generators[0], outer):
            for second in await self.generate(generator.generators[1], _merged(outer or {}, first)):
                clashes = [name for name in first.keys() & second.keys() if first[name] != second[name]]
                if clashes and not self.templates.is_nested:
                    raise InvalidSpec(f"the matrix generator: both of its generators give {min(clashes)}")
                found.append(_merged(second, first))
            if len(found) > _MOST_SETS:
                break
        return found

    async def _merge(self, generator: _Generator, outer: Manifest | None) -> list[Manifest]:
        if len(generator.generators) < 2 or not generator.merge_keys:
            raise InvalidSpec("the merge generator needs mergeKeys, and at least two generators")
        tables = []
        for entry in generator.generators:
            found = await self.generate(entry, outer)
            tables.append({json.dumps([each.get(name) for name in generator.merge_keys]): each for each in found})
            if len(tables[-1]) < len(found):
                raise InvalidSpec(
                    f"the merge generator: {', '.join(generator.merge_keys)} repeats within one generator"
                )
        merged, *overrides = tables
        for table in overrides:
            merged = {key: _merged(each, table.get(key, {})) for key, each in merged.items()}
        return list(merged.values())


def kind_of_generator(entry: Manifest) -> str:
    kinds = [name for name, block in entry.items() if name != "selector" and block is not None]
    if refused := [name for name in kinds if name not in _KINDS]:
        raise InvalidSpec(f"the {refused[0]} generator is not supported; use {', '.join(_KINDS)}")
    if len(kinds) != 1 or not isinstance(entry[kinds[0]], dict):
        raise InvalidSpec(f"each entry of generators must have one of {', '.join(_KINDS)}")
    return kinds[0]


def _parameter_maps(name: str, content: bytes) -> Iterator[Manifest]:
    value = next((value for _, value in load_documents(decode_text(content, name), name)), None) or {}
    for each in value if isinstance(value, list) else [value]:
        if not isinstance(each, dict):
            raise InvalidSpec(f"the git generator: {name} must hold a map, or a list of maps")
        yield each


def _merged(weaker: Manifest, stronger: Manifest) -> Manifest:
    return weaker | {
        name: _merged(weaker[name], each) if isinstance(each, dict) and isinstance(weaker.get(name), dict) else each
        for name, each in stronger.items()
    }


def _meets(selector: list[Requirement], parameters: dict[str, str]) -> bool:
    return all(each.matches(parameters) for each in selector)


def _selector(spec: Any) -> list[Requirement]:
    """A parameter is not a label, so its value may be any text, such as a URL."""
    if unknown := spec.keys() - {"matchLabels", "matchExpressions"}:
        raise InvalidSpec(f"a selector has no field {min(unknown)}")
    found = [Requirement(name, frozenset([str(each)])) for name, each in dig(spec, "matchLabels", default={}).items()]
    for each in dig(spec, "matchExpressions", default=()):
        if (operator := dig(each, "operator")) not in ("In", "NotIn", "Exists", "DoesNotExist"):
            raise InvalidSpec(f"a selector has no operator {operator}")
        values = frozenset(map(str, each.get("values") or ())) if operator.endswith("In") else None
        found.append(Requirement(str(each.get("key")), values, negated="Not" in operator))
    return found
