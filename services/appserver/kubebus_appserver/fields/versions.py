"""GitLab's versions: what each can do, and where an upgrade must stop."""

import re
from typing import NamedTuple, Self

PATTERN = r"(0|[1-9]\d{0,3})\.(0|[1-9]\d{0,3})\.(0|[1-9]\d{0,3})"
_EARLY_STOPS = ((16, 11), (17, 3), (17, 5), (17, 8), (17, 11))
_YEARLY_STOPS = (2, 5, 8, 11)  # from 18 on


class Version(NamedTuple):
    major: int
    minor: int
    patch: int = 0

    @classmethod
    def read(cls, text: object) -> Self | None:
        match = re.fullmatch(PATTERN, text, re.ASCII) if isinstance(text, str) else None
        return cls(*map(int, match.groups())) if match else None

    @property
    def series(self) -> tuple[int, int]:
        return self.major, self.minor

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"


OLDEST = Version(16, 11)
SHARED_SECURE_FILES = Version(17, 0)
REDIS_USERNAME = Version(17, 3)
SUB_PATHS = Version(18, 4)
# gitlab-shell has versions of its own. These are the ones that GitLab's chart uses.
SHELL = {(16, 11): "14.35.0", (17, 0): "14.35.0", (17, 1): "14.36.0", (17, 2): "14.37.0", (17, 3): "14.38.0"}


def next_stop(version: Version) -> tuple[int, int]:
    """The furthest series that a database at this version can be migrated to."""
    major = max(version.major, 18)
    later = ((year, minor) for year in (major, major + 1) for minor in _YEARLY_STOPS)
    return next(stop for stop in (*_EARLY_STOPS, *later) if stop > version.series)


def refusal(wanted: Version, migrated: Version | None, deployed: Version | None) -> str | None:
    """Why the database cannot be taken to `wanted`, if it cannot.

    Until a migration has finished, the database may be as old as `deployed`, the oldest version deployed so far.
    """
    if migrated and wanted.series < migrated.series:
        return f"the database was migrated to {migrated}, and {wanted} cannot use it"
    if (start := migrated or deployed) and wanted.series > (stop := next_stop(start)):
        return f"the upgrade from {start} to {wanted} must stop at {stop[0]}.{stop[1]} until its migrations finish"
    return None
