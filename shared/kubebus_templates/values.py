"""What templates see besides JSON data: times and versions, with Go's method names."""

from datetime import UTC, datetime
from typing import Any

from gotpl.funcs.sprig import dates, semver
from gotpl.funcs.sprig.reflect import kind_of

from kubebus_templates.gotpl_adapter import format_time


def kind_name(value: Any) -> str:
    kind = kind_of(value)
    return {"invalid": "nil", "slice": "list", "float64": "float"}.get(kind, kind)


def to_bytes(text: str) -> bytes:
    """A Go string can hold any bytes. Those that are not UTF-8 are kept as surrogates."""
    return text.encode(errors="surrogateescape")


class Time(datetime):
    def Format(self, layout: str) -> str:
        return format_time(self, layout)

    def UTC(self) -> "Time":
        return self.astimezone(UTC)

    def Unix(self) -> int:
        return int(dates.unix_epoch(self))

    def Year(self) -> int:
        return self.year

    def Month(self) -> str:
        return self.Format("January")

    def Weekday(self) -> str:
        return self.Format("Monday")

    def Day(self) -> int:
        return self.day

    def Hour(self) -> int:
        return self.hour

    def Minute(self) -> int:
        return self.minute

    def Second(self) -> int:
        return self.second

    def __str__(self) -> str:
        return self.Format("2006-01-02 15:04:05.999999999 -0700 MST")


class Version(semver.Version):
    def String(self) -> str:
        return str(self)

    def IncMajor(self) -> "Version":
        return Version(self.Major + 1, 0, 0)

    def IncMinor(self) -> "Version":
        return Version(self.Major, self.Minor + 1, 0)

    def IncPatch(self) -> "Version":
        return Version(self.Major, self.Minor, self.Patch + (not self.Prerelease()))

    def LessThan(self, other: "Version") -> bool:
        return self < other

    def GreaterThan(self, other: "Version") -> bool:
        return other < self

    def Equal(self, other: "Version") -> bool:
        return self == other


def with_methods(value: Any) -> Any:
    if isinstance(value, datetime):
        return Time.combine(value.date(), value.timetz())
    if isinstance(value, semver.Version):
        return Version(value.Major, value.Minor, value.Patch, value.Prerelease(), value.Metadata(), value.Original())
    return value


def copy_tree(value: Any, *, for_json: bool = False) -> Any:
    """Unlike deepcopy, two uses of one map become two maps."""
    if isinstance(value, dict):
        return {key: copy_tree(item, for_json=for_json) for key, item in value.items()}
    if isinstance(value, list):
        return type(value)(copy_tree(item, for_json=for_json) for item in value)
    if for_json and isinstance(value, datetime):
        return with_methods(value).Format("2006-01-02T15:04:05.999999999Z07:00")
    return str(value) if for_json and isinstance(value, Version) else value


# All that a template may reach on anything but a map. Otherwise gotpl offers every Python attribute, and through a
# string's `format` the whole process.
FIELDS = ("Cert", "Key", "Major", "Minor", "Patch")
METHODS = tuple(name for name in (*dir(Time), *dir(Version)) if name[0].isupper() and name not in FIELDS)
