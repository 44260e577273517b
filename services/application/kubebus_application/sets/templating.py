"""An ApplicationSet's two kinds of template: Go's, and plain `{{key}}` substitution."""

import json
import re
from collections.abc import Iterator
from typing import Any

from cachetools import LRUCache

from kubebus_application.models import ApplicationSetSpec, InvalidSpec
from kubebus_engine import Manifest
from kubebus_templates import Functions, TemplateError, render_isolated

_PLACEHOLDER = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
# A set has a pass whenever one of its Applications changes, and nearly always renders what it did before.
_RENDERED: LRUCache[tuple[str, str, bool], str] = LRUCache(2**22, lambda text: min(len(text) + 512, 2**22))


class Templates:
    """Parameters are nested maps under `goTemplate`. Otherwise they are flat, with dots in their names."""

    def __init__(self, spec: ApplicationSetSpec) -> None:
        self.is_nested = spec.go_template
        self._is_strict = "missingkey=error" in spec.go_template_options

    async def render(self, value: Any, parameters: Manifest) -> Any:
        """Every text in `value`, keys too."""
        if "{{" not in (source := json.dumps(value)):
            return value
        key = (source, json.dumps(parameters, sort_keys=True), self._is_strict)
        if not self.is_nested:
            return await self._render(value, parameters)
        if (found := _RENDERED.get(key)) is None:
            found = _RENDERED[key] = json.dumps(await self._render(value, parameters))
        return json.loads(found)

    def shaped(self, parameters: Manifest) -> Manifest:
        return parameters if self.is_nested else flattened(parameters)

    async def _render(self, value: Any, parameters: Manifest) -> Any:
        if isinstance(value, dict):
            return {
                await self._text(name, parameters): await self._render(each, parameters) for name, each in value.items()
            }
        if isinstance(value, list):
            return [await self._render(each, parameters) for each in value]
        return await self._text(value, parameters) if isinstance(value, str) else value

    async def _text(self, source: str, parameters: Manifest) -> str:
        if not self.is_nested:
            return _PLACEHOLDER.sub(lambda found: str(parameters.get(found[1].strip(), found[0])), source)
        try:
            return await render_isolated(source, parameters, functions=Functions.ARGO_CD, strict=self._is_strict)
        except TemplateError as error:
            raise InvalidSpec(f"the template {source[:80]!r} fails: {error.problem}") from None


def flattened(parameters: Manifest) -> dict[str, str]:
    def leaves(value: Any, name: str) -> Iterator[tuple[str, str]]:
        if isinstance(value, dict | list):
            for key, each in value.items() if isinstance(value, dict) else enumerate(value):
                yield from leaves(each, f"{name}.{key}" if name else str(key))
        else:
            yield name, value if isinstance(value, str) else "<nil>" if value is None else json.dumps(value)

    return dict(leaves(parameters, ""))
