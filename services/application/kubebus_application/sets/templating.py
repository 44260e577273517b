"""An ApplicationSet's two kinds of template: Go's, and plain `{{key}}` substitution."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from cachetools import LRUCache

from kubebus_application.models import ApplicationSetSpec, InvalidSpec
from kubebus_engine import Manifest
from kubebus_templates import Functions, TemplateError, render_isolated

_PLACEHOLDER = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
_OPTIONS = tuple(f"missingkey={name}" for name in ("default", "invalid", "zero", "error"))
# A set has a pass whenever one of its Applications changes, and nearly always renders what it did before.
_RENDERED: LRUCache[tuple[str, str, bool, bool], str] = LRUCache(2**22, lambda text: min(len(text) + 512, 2**22))


class Templates:
    """Parameters are nested maps under `goTemplate`. Otherwise they are flat, with dots in their names."""

    def __init__(self, spec: ApplicationSetSpec) -> None:
        self.is_nested, options = spec.go_template, spec.go_template_options
        if self.is_nested and (unknown := [each for each in options if each not in _OPTIONS]):
            raise InvalidSpec(f"spec.goTemplateOptions: {unknown[0]} is not one of {', '.join(_OPTIONS)}")
        self._is_strict, self._is_zero = options[-1:] == ("missingkey=error",), options[-1:] == ("missingkey=zero",)

    async def render(self, value: Any, parameters: Manifest, *, strict: bool = False) -> Any:
        """Every text in `value`, keys too. As in Argo CD, a map loses its nulls on the way."""
        strict = strict or self._is_strict
        if not self.is_nested or "{{" not in (source := json.dumps(value)):
            return await self._render(value, parameters, strict)
        key = (source, repr(parameters), strict, self._is_zero)
        if (found := _RENDERED.get(key)) is None:
            found = _RENDERED[key] = json.dumps(await self._render(value, parameters, strict))
        return json.loads(found)

    def shaped(self, parameters: Manifest) -> Manifest:
        return dict(as_go_reads(parameters)) if self.is_nested else flattened(parameters)

    async def _render(self, value: Any, parameters: Manifest, strict: bool) -> Any:
        if isinstance(value, dict):
            return {
                await self._text(name, parameters, strict): await self._render(each, parameters, strict)
                for name, each in value.items()
                if each is not None
            }
        if isinstance(value, list):
            return [await self._render(each, parameters, strict) for each in value]
        return await self._text(value, parameters, strict) if isinstance(value, str) else value

    async def _text(self, source: str, parameters: Manifest, strict: bool) -> str:
        def substitute(found: re.Match[str]) -> str:
            return value if isinstance(value := parameters.get(found[1].strip()), str) else found[0]

        if not self.is_nested:
            return _PLACEHOLDER.sub(substitute, source)
        try:
            return await render_isolated(
                source, parameters, functions=Functions.ARGO_CD, strict=strict, zero=self._is_zero
            )
        except TemplateError as error:
            raise InvalidSpec(f"the template {source[:80]!r} fails: {error.problem}") from None


def as_go_reads(value: Any) -> Any:
    """Go reads every JSON number as a float, which decides what `eq`, `printf` and `{{ .n }}` make of it."""
    if isinstance(value, dict):
        return type(value)({name: as_go_reads(each) for name, each in value.items()})
    if isinstance(value, list):
        return list(map(as_go_reads, value))
    return float(value) if type(value) is int else value


def as_go_prints(value: Any) -> str:
    """With `%v`, by which a million is 1e+06."""
    if isinstance(value, dict):
        return f"map[{' '.join(f'{name}:{as_go_prints(value[name])}' for name in sorted(value))}]"
    if isinstance(value, list):
        return f"[{' '.join(map(as_go_prints, value))}]"
    if type(value) not in (int, float):
        return value if isinstance(value, str) else "<nil>" if value is None else json.dumps(value)
    number = Decimal(repr(float(value))).normalize()
    if -4 <= number.adjusted() < 6:
        return f"{number:f}"
    return f"{number.scaleb(-number.adjusted()):f}e{number.adjusted():+03}"


def flattened(parameters: Manifest) -> dict[str, str]:
    def leaves(value: Any, name: str) -> Iterator[tuple[str, str]]:
        if isinstance(value, dict | list):
            for key, each in value.items() if isinstance(value, dict) else enumerate(value):
                yield from leaves(each, f"{name}.{key}" if name else str(key))
        else:
            yield name, as_go_prints(value)

    return dict(leaves(parameters, ""))
