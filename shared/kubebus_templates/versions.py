"""Sprig's `semverCompare`. gotpl's refuses `>=1.28.x`, and differs at the edges of ranges."""

from gotpl.funcs.sprig.semver import semver

from kubebus_engine.core.versions import satisfies
from kubebus_templates.errors import SafeError


def semver_compare(constraint: str, version: str) -> bool:
    try:
        semver(version)
    except ValueError:
        raise SafeError("the second argument is not a version") from None
    try:
        return satisfies(constraint, version)
    except ValueError:
        raise SafeError("the first argument is not a version constraint") from None
