"""Sprig v3: gotpl's, without what reaches outside the template, and corrected where it differs from Go's."""

# gotpl enforces real annotations, and would then refuse nil for a map.
from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from gotpl.funcs.sprig import text_func_map
from gotpl.funcs.sprig.defaults import empty

from kubebus_templates.errors import SafeError
from kubebus_templates.formats import CONVERTERS
from kubebus_templates.gotpl_adapter import NilSlice
from kubebus_templates.request import current_variant
from kubebus_templates.values import copy_tree, kind_name, to_bytes
from kubebus_templates.versions import semver_compare

_GOTPL = text_func_map()
_LEFT_OUT = ("env", "expandenv", "getHostByName")


def _fail(message: str) -> None:
    raise SafeError(message)


def _b64dec(text: str) -> str:
    decoded = str(_GOTPL["b64dec"](text))
    return base64.b64decode(text).decode(errors="surrogateescape") if "\ufffd" in decoded else decoded


def _b64enc(text: str) -> str:
    return base64.b64encode(to_bytes(text)).decode()


def _digest(algorithm: str) -> Callable[[str], str]:
    def digest(text: str) -> str:
        return hashlib.new(algorithm, to_bytes(text)).hexdigest()

    return digest


def _bcrypt(password: str) -> str:
    return _with_go_prefix(_GOTPL["bcrypt"](password))


def _htpasswd(user: str, password: str) -> str:
    return _with_go_prefix(_GOTPL["htpasswd"](user, password))


def _with_go_prefix(hashed: object) -> str:
    """Python's bcrypt writes $2b$ and Go's $2a$. The algorithm is the same, but older servers read only $2a$."""
    return re.sub(r"\$2b(?=\$10\$.{53}$)", "$2a", str(hashed))


def _json_writer(name: str) -> Callable[[Any], Any]:
    return lambda value: _GOTPL[name](copy_tree(value, for_json=True))


def _merge(target: dict[str, Any], *sources: dict[str, Any]) -> dict[str, Any]:
    for source in sources:
        for key, value in source.items():
            if isinstance(target.get(key), dict) and isinstance(value, dict):
                _merge(target[key], value)
            elif value is not None and empty(target.get(key)):
                target[key] = value
    return target


def _regex_find_all(pattern: str, text: str, count: int) -> Any:
    return _GOTPL["regexFindAll"](pattern, text, count) or NilSlice()


def _regex_split(pattern: str, text: str, count: int) -> Any:
    return _GOTPL["regexSplit"](pattern, text, count) if count else NilSlice()


def _slice(items: Any, *bounds: Any) -> Any:
    return None if items == [] else _GOTPL["slice"](items, *bounds)


def _duration(seconds: Any) -> Any:
    return _GOTPL["duration"](str(seconds) if kind_name(seconds) == "int" else seconds)


def _duration_round(value: Any) -> Any:
    return _GOTPL["durationRound"](f"{value}ns" if kind_name(value) == "int" else value)


def _now() -> Any:
    """A variant differs in every field, from the year to the second."""
    moment: Any = _GOTPL["now"]()
    return moment + current_variant.get() * timedelta(days=400, hours=1, minutes=1, seconds=1)


def _ago(moment: Any) -> Any:
    return f"{current_variant.get()}s" if current_variant.get() else _GOTPL["ago"](moment)


def _rand_int(low: int, high: int) -> Any:
    return (_GOTPL["randInt"](low, high), low, high - 1)[current_variant.get()]


def _type_is(name: str, value: Any) -> bool:
    return _same_type(name, _GOTPL["typeOf"](value))


def _kind_is(name: str, value: Any) -> bool:
    return _same_type(name, _GOTPL["kindOf"](value))


def _same_type(asked: str, actual: object) -> bool:
    """In Go a literal is an int and an object's field an int64. Here there is one type, which matches both."""
    return actual == ("int" if asked == "int64" else asked)


def _with_must_forms(functions: dict[str, Callable[..., Any]]) -> dict[str, Callable[..., Any]]:
    return functions | {f"must{name[0].upper()}{name[1:]}": function for name, function in functions.items()}


SPRIG: dict[str, Callable[..., Any]] = {
    **{name: function for name, function in _GOTPL.items() if name not in _LEFT_OUT},
    **CONVERTERS,
    **{f"{algorithm}sum": _digest(algorithm) for algorithm in ("sha1", "sha256", "sha512")},
    **{name: _json_writer(name) for name in _GOTPL if re.fullmatch(r"(to|mustTo)\w*Json", name)},
    **_with_must_forms(
        {
            "deepCopy": copy_tree,
            "merge": _merge,
            "regexFindAll": _regex_find_all,
            "regexSplit": _regex_split,
            "slice": _slice,
        }
    ),
    "ago": _ago,
    "b64dec": _b64dec,
    "b64enc": _b64enc,
    "bcrypt": _bcrypt,
    "duration": _duration,
    "durationRound": _duration_round,
    "fail": _fail,
    "htpasswd": _htpasswd,
    "kindIs": _kind_is,
    "now": _now,
    "randInt": _rand_int,
    "semverCompare": semver_compare,
    "typeIs": _type_is,
}
