"""Generators, each of which gives sets of parameters. A failure is an error, and never an empty result."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any, Literal

from kubebus_application.coverage import APPLICATION_SET, MARKS
from kubebus_application.inputs.clusters import IN_CLUSTER, RegisteredCluster, registered_clusters
from kubebus_application.inputs.repositories import read_repositories
from kubebus_application.models import InvalidSpec, naming, require_none
from kubebus_application.sets.findings import Findings
from kubebus_application.sets.plugin_service import read_service
from kubebus_application.sets.surroundings import Surroundings
from kubebus_application.sets.templating import Templates, as_go_prints, as_go_reads, flattened
from kubebus_engine import Manifest, SourceError, dig, load_yaml
from kubebus_engine.core.globs import matches
from kubebus_engine.core.objects import dns_name_from
from kubebus_engine.core.selectors import Requirement
from kubebus_engine.manifests.files import decode_text
from kubebus_engine.manifests.yaml_load import load_documents
from kubebus_runtime import Model
from kubebus_templates import TextMap

_MOST_SETS = 10_000
_PLUGIN_POLL_SECONDS = 1800
_KINDS = ("list", "clusters", "git", "plugin", "matrix", "merge")
_GIVE_CLUSTERS = "give Argo CD's cluster Secrets as a further file (to plan: --with FILE); they need no credentials"


class _Pattern(Model):
    path: str
    exclude: bool = False


class _Expression(Model, extra="forbid"):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: tuple[str, ...] = ()


class _Selector(Model, extra="forbid"):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[_Expression, ...] = ()


class _Generator(Model):
    """The fields of all six."""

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
    config_map_ref: dict[str, str] = {}
    input: dict[str, Manifest | None] = {}
    generators: tuple[Manifest, ...] = ()
    merge_keys: tuple[str, ...] = ()


@dataclass
class Generators:
    """`max_age` is how old a look at a repository may be. `reads_version` is about the label `kubernetes-version`."""

    surroundings: Surroundings
    templates: Templates
    project: str
    max_age: float
    reads_version: bool
    findings: Findings = field(default_factory=Findings)

    async def generate(self, entry: Manifest, outer: Manifest) -> list[Manifest]:
        """`outer` are the parameters of a matrix's first generator, which the second may use."""
        kind = kind_of_generator(entry)
        written = block = entry[kind]
        if outer:
            # `values` may also use this generator's own parameters, so they are rendered later.
            rest = {name: each for name, each in block.items() if name not in ("values", "template", "generators")}
            block = block | await self.templates.render(rest, outer)
        with naming(f"the {kind} generator"):
            generator = _Generator.model_validate(block, by_name=False)
            match kind:
                case "list":
                    found = self._list(generator, written)
                case "clusters":
                    found = await self._clusters(generator, written, outer)
                case "git":
                    found = await self._git(generator, str(block.get("repoURL", "")), written, outer)
                case "plugin":
                    found = await self._plugin(generator, outer)
                case "matrix":
                    found = await self._matrix(generator, outer)
                case _:
                    found = await self._merge(generator, outer)
        if len(found) > _MOST_SETS:
            raise InvalidSpec(f"the {kind} generator gives more than {_MOST_SETS} sets of parameters")
        if not (selector := _selector(entry.get("selector") or {})):
            return found
        chosen = [each for each in found if _meets(selector, flattened(each))]
        self.findings.selector(entry["selector"], matched=bool(chosen))
        return chosen

    def _list(self, generator: _Generator, written: Manifest) -> list[Manifest]:
        more = load_yaml(generator.elements_yaml, "elementsYaml") or []
        if not (isinstance(more, list) and all(isinstance(each, dict) for each in more)):
            raise InvalidSpec("the list generator: elementsYaml must be a list of maps")
        if "{{" in (template := str(written.get("elementsYaml"))):
            self.findings.part(f"the elementsYaml {template[:80]!r} gives nothing", matched=bool(more))
        for element in () if self.templates.is_nested else generator.elements:
            values = element["values"] if isinstance(element.get("values"), dict) else {}
            given = {name: each for name, each in element.items() if name != "values" or not isinstance(each, dict)}
            if wrong := [name for name, each in (*given.items(), *values.items()) if not isinstance(each, str)]:
                raise InvalidSpec(f"the list generator: {wrong[0]} must be text; put it in quotes, or set goTemplate")
        return [*map(self.templates.shaped, generator.elements), *map(as_go_reads, more)]

    async def _clusters(self, generator: _Generator, written: Manifest, outer: Manifest) -> list[Manifest]:
        selector, found = _selector(generator.selector), []
        registered = registered_clusters(await self.surroundings.secrets(), await self.surroundings.config())
        for cluster in registered:
            labels = dig(cluster.secret.metadata, "labels", default={})
            if self.reads_version:
                require_none(MARKS.refusals(labels), str(cluster.secret))
            if not selector or (cluster.secret is not IN_CLUSTER and _meets(selector, labels)):
                if not (cluster.name and cluster.server):
                    self.findings.notes.append(f"{cluster.secret} needs a name and a server in its stringData")
                parameters = self.templates.shaped(_cluster_parameters(cluster))
                found.append(await self._with_values(parameters, generator, outer))
        if selector:
            self.findings.selector(written["selector"], matched=bool(found))
        if not found or all(each.secret is IN_CLUSTER for each in registered):
            what = "only in-cluster" if found else "no cluster"
            self.findings.notes.append(f"a clusters generator finds {what}; {_GIVE_CLUSTERS}")
        return [{"clusters": found}] if generator.flat_list else found

    async def _git(self, generator: _Generator, url: str, written: Manifest, outer: Manifest) -> list[Manifest]:
        around = self.surroundings
        settings, sources, options = around.settings, around.sources, await around.options()
        repositories = await read_repositories(around.reader, settings, await around.secrets(), self.project, [url])
        access = replace(repositories, submodules=options.submodules).access_for(url)
        self.findings.polls.append(generator.requeue_after_seconds or settings.poll_seconds)
        max_age = min(self.max_age, self.findings.polls[-1] / 2)
        commit = await sources.resolve({"repoURL": url, "targetRevision": generator.revision}, access, max_age)
        found: list[Manifest] = []
        if generator.directories:
            folders = await sources.directories(url, commit, access, hidden=options.hidden_directories)
            matched = [
                [each for each in folders if matches(one.path, each, separator="/")] for one in generator.directories
            ]
            for folder in self._chosen(generator.directories, written["directories"], matched):
                found.append(self._path_parameters(generator, folder))
        elif generator.files:
            contents = [
                await sources.files(url, commit, access, each.path, doublestar=options.doublestar)
                for each in generator.files
            ]
            files = {name: content for each in contents for name, content in each.items()}
            for name in self._chosen(generator.files, written["files"], list(map(list, contents))):
                place = self._path_parameters(generator, str(PurePosixPath(name).parent), PurePosixPath(name).name)
                found += (self.templates.shaped(each) | place for each in _parameter_maps(name, files[name]))
        else:
            raise InvalidSpec("the git generator needs directories or files")
        return [await self._with_values(each, generator, outer) for each in found]

    async def _plugin(self, generator: _Generator, outer: Manifest) -> list[Manifest]:
        around, given = self.surroundings, generator.input.get("parameters") or {}
        service = await read_service(generator.config_map_ref.get("name", ""), around.reader, around.settings)
        self.findings.polls.append(generator.requeue_after_seconds or _PLUGIN_POLL_SECONDS)
        name, max_age = around.reader.root.name, min(self.max_age, self.findings.polls[-1] / 2)
        question = (service, name, json.dumps(given, sort_keys=True))
        try:
            answer = await around.plugin_answers.get(question, max_age, partial(service.ask, name, given))
        except SourceError:
            around.plugin_answers.forget(question)  # or the next pass would hide the failure
            raise
        more = {"generator": {"input": {"parameters": given}}} if self.templates.is_nested else {}
        return [await self._with_values(self.templates.shaped(each | more), generator, outer) for each in answer]

    def _chosen(self, patterns: tuple[_Pattern, ...], written: list[Manifest], matched: list[list[str]]) -> list[str]:
        """The paths that some pattern includes, and none excludes."""
        included, excluded = set[str](), set[str]()
        for pattern, as_written, paths in zip(patterns, written, matched, strict=True):
            (excluded if pattern.exclude else included).update(paths)
            if not pattern.exclude:
                self.findings.part(f"the path {as_written['path']} matches nothing in git", matched=bool(paths))
        return sorted(included - excluded)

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
        """A value that a matrix's first generator can fill in by itself is filled in by that one."""
        values = TextMap()
        for name, written in generator.values.items():
            text = written
            with contextlib.suppress(InvalidSpec):
                text = await self.templates.render(written, outer, strict=True) if outer else written
            values[name] = await self.templates.render(text, _merged(outer, parameters))
        return parameters | self.templates.shaped({"values": values}) if values else parameters

    async def _matrix(self, generator: _Generator, outer: Manifest) -> list[Manifest]:
        if len(generator.generators) != 2:
            raise InvalidSpec("the matrix generator needs exactly two generators")
        one, other = await self._nested(generator, outer)
        found: list[Manifest] = []
        for first in await self.generate(one, outer):
            for second in await self.generate(other, _merged(first, outer)):
                found.append(_merged(second, first) if self.templates.is_nested else _combined(first, second))
            if len(found) > _MOST_SETS:
                break
        return found

    async def _merge(self, generator: _Generator, outer: Manifest) -> list[Manifest]:
        if len(generator.generators) < 2 or not generator.merge_keys:
            raise InvalidSpec("the merge generator needs mergeKeys, and at least two generators")
        # Only the first decides which Applications there are, so the others may well find nothing.
        overriding = replace(self, findings=Findings(polls=self.findings.polls))
        tables: list[dict[str, Manifest]] = []
        for entry in await self._nested(generator, outer):
            found = await (overriding if tables else self).generate(entry, outer)
            keys = (json.dumps([each.get(name) for name in generator.merge_keys], sort_keys=True) for each in found)
            tables.append(dict(zip(keys, found, strict=True)))
            if len(tables[-1]) < len(found):
                raise InvalidSpec(
                    f"the merge generator: {', '.join(generator.merge_keys)} repeats within one generator"
                )
        merged, *overrides = tables
        for table in overrides:
            merged = {key: _merged(each, table.get(key, {})) for key, each in merged.items()}
        return list(merged.values())

    async def _nested(self, generator: _Generator, outer: Manifest) -> list[Manifest]:
        """The generators inside, with `outer` filled into their selectors. No schema checks a second level."""
        require_none(APPLICATION_SET.refusals({"spec": {"generators": list(generator.generators)}}), "a nested list")
        return [
            each | {"selector": await self.templates.render(each.get("selector"), outer)} if outer else each
            for each in generator.generators
        ]


def kind_of_generator(entry: Manifest) -> str:
    kinds = [name for name, block in entry.items() if name != "selector" and block is not None]
    if refused := [name for name in kinds if name not in _KINDS]:
        raise InvalidSpec(f"the {refused[0]} generator is not supported; use {', '.join(_KINDS)}")
    if len(kinds) != 1 or not isinstance(entry[kinds[0]], dict):
        raise InvalidSpec(f"each entry of generators must have one of {', '.join(_KINDS)}")
    return kinds[0]


def _cluster_parameters(cluster: RegisteredCluster) -> Manifest:
    secret = cluster.secret
    parameters: Manifest = {name: secret.text(name) for name in ("name", "server", "project")}
    parameters["nameNormalized"] = dns_name_from(cluster.name)
    if secret is IN_CLUSTER:
        return parameters
    # kubectl keeps a copy of the whole Secret in an annotation.
    annotations = {k: v for k, v in dig(secret.metadata, "annotations", default={}).items() if "last-applied" not in k}
    marks = {"labels": TextMap(secret.metadata["labels"]), "annotations": TextMap(annotations)}
    is_annotated = bool(secret.metadata.get("annotations"))
    return parameters | {"metadata": marks if is_annotated else {"labels": marks["labels"]}}


def _parameter_maps(name: str, content: bytes) -> Iterator[Manifest]:
    value = next((value for _, value in load_documents(decode_text(content, name), name)), None)
    for each in value if isinstance(value, list) else [{} if value is None else value]:
        if not isinstance(each, dict):
            raise InvalidSpec(f"the git generator: {name} must hold a map, or a list of maps")
        yield each


def _merged(weaker: Manifest, stronger: Manifest) -> Manifest:
    merged = type(weaker)(weaker)
    for name, each in stronger.items():
        are_maps = isinstance(each, dict) and isinstance(weaker.get(name), dict)
        merged[name] = _merged(weaker[name], each) if are_maps else each
    return merged


def _combined(first: Manifest, second: Manifest) -> Manifest:
    """Flat parameters, which become text here."""
    one, other = ({name: as_go_prints(value) for name, value in each.items()} for each in (first, second))
    if clashes := [name for name in one.keys() & other.keys() if one[name] != other[name]]:
        raise InvalidSpec(f"the matrix generator: both of its generators give {min(clashes)}")
    return one | other


def _meets(selector: list[Requirement], parameters: dict[str, str]) -> bool:
    return all(each.matches(parameters) for each in selector)


def _selector(spec: Any) -> list[Requirement]:
    """A parameter is not a label, so its value may be any text, such as a URL."""
    with naming("a selector"):
        selector = _Selector.model_validate(spec, by_name=False)
    found = [Requirement(name, frozenset([text])) for name, text in selector.match_labels.items()]
    for each in selector.match_expressions:
        if (takes_values := each.operator.endswith("In")) != bool(each.values):
            raise InvalidSpec(f"a selector's operator {each.operator} takes {'some' if takes_values else 'no'} values")
        values = frozenset(each.values) if takes_values else None
        found.append(Requirement(each.key, values, negated="Not" in each.operator))
    return found
