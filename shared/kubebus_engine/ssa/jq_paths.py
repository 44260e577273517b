"""The fields that a jq path expression names in one object.

jq runs in this process, where nothing could stop it. So only a part of the language is accepted, in which an
expression can neither loop nor read anything but the object.
"""

import json
import re
from functools import lru_cache
from typing import Any

from kubebus_engine.core import fields
from kubebus_engine.core.errors import InputError
from kubebus_engine.core.objects import Manifest, dig

_WORDS = """
    all and any ascii_downcase contains elif else empty end endswith false has if in index keys length map not null or
    select startswith test then tostring true type values
"""
_TEXT = r'"(?:[^"\\]|\\[^(])*"'  # with no interpolation
_TOKEN = re.compile(rf"\s*({_TEXT}|\.\.|\.[A-Za-z_]\w*|-?\d+|[A-Za-z_]\w*|//|[=!<>]=|[.\[\]()|,?<>;:])")
_LONGEST, _MOST_BRANCHES = 1000, 8


@lru_cache(maxsize=256)
def compile_paths(expression: str) -> Any:
    import jq

    tokens = _TOKEN.findall(expression)
    words = {token for token in tokens if token[0].isalpha() or token[0] == "_"}
    if refused := sorted(words.difference(_WORDS.split())) or _TOKEN.sub("", expression).split():
        raise InputError(f"the jq expression {expression[:80]!r} uses {refused[0][:20]}, which is not supported")
    # Each comma and each descent multiplies the work, and a subexpression that builds a list can be iterated again.
    builds_list = re.search(r"(^|[(|,;])\s*\[", re.sub(_TEXT, '""', expression))
    if len(expression) > _LONGEST or tokens.count(",") + 5 * tokens.count("..") > _MOST_BRANCHES or builds_list:
        raise InputError(f"the jq expression {expression[:80]!r} is too complex; split it into several")
    try:
        return jq.compile(f"path({expression})")
    except ValueError:
        raise InputError(f"the jq expression {expression[:80]!r} is malformed") from None


def paths_in(live: Manifest, expression: str) -> list[fields.Path]:
    """Last first, so that removing one list item does not move the next. As in Argo CD, a failure names nothing."""
    try:
        found = compile_paths(expression).input_value(live).all()
    except ValueError:
        return []
    return [_steps(live, path) for path in reversed(found) if path and all(isinstance(s, str | int) for s in path)]


def _steps(value: Any, path: list[str | int]) -> fields.Path:
    """A list item goes by its name where it has one, because the files may list the items in another order."""
    steps = []
    for part in path:
        if isinstance(part, str):
            steps.append(f"f:{part}")
            value = dig(value, part)
            continue
        value = value[part] if isinstance(value, list) and -len(value) <= part < len(value) else None
        name = dig(value, "name")
        steps.append("k:" + json.dumps({"name": name}) if isinstance(name, str) else f"i:{part}")
    return tuple(steps)
