"""Every failure that the engine expects. Their text is fit to show to a user."""

from collections.abc import Callable
from typing import Any

# Takes a message about something that is wrong but does not stop the work.
Warn = Callable[[str], object]


class EngineError(Exception):
    pass


class InputError(EngineError):
    """Text or a file that cannot be read. It names the source and, where known, the line."""

    def __init__(self, problem: str, source: str = "", line: int | None = None) -> None:
        place = source
        if line:
            place = f"{source}:{line}" if source else f"line {line}"
        super().__init__(f"{place}: {problem}" if place else problem)
        self.problem = problem
        self.source = source
        self.line = line


class ConnectionFailed(EngineError):
    """There are no usable credentials, or the API server did not answer."""


class UnknownKind(EngineError):
    """The cluster does not serve this kind. That never means that it has no objects."""

    def __init__(self, kind: object) -> None:
        super().__init__(f"the cluster does not serve {kind}; install its CustomResourceDefinition")


class SourceError(EngineError):
    """A source cannot be fetched or rendered. That never means that it has no objects."""


class UnsupportedSource(SourceError):
    """The description of a source is invalid, or asks for something that is not offered."""


class NoSuchChart(SourceError):
    """The chart repository answered, but it does not list that chart or version."""


class RepositoryUnavailable(SourceError):
    """A repository did not answer, or refused the credentials. `status` is that of its HTTP answer, if it gave one."""

    def __init__(self, message: str = "", status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class RunFailed(SourceError):
    """Another program failed. The text is its own, and may hold Secret values that it was given."""


class OverLimit(RunFailed):
    """It took more time, memory or output than it may. Running it again would only cost the same."""


class ApiError(EngineError):
    """The API server refused a request."""

    def __init__(self, status: int, reason: str, message: str, details: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        self.details = details or {}

    @property
    def missing_namespace(self) -> str:
        """The namespace, if the request was refused because that did not exist. It may exist by now."""
        return self.details.get("name", "") if self.status == 404 and self.details.get("kind") == "namespaces" else ""


class NotFound(ApiError):
    pass


class Conflict(ApiError):
    """The object exists already, or is no longer the one that was read."""


class Expired(ApiError):
    """A resourceVersion or continue token is too old; list again."""


def api_error(status: int, body: Any, fallback: str = "") -> ApiError:
    """The error for an HTTP status and its body, which need not be a Status object."""
    fields = body if isinstance(body, dict) else {}
    error = {404: NotFound, 409: Conflict, 410: Expired}.get(status, ApiError)
    message = fields.get("message") or f"the API server answered HTTP {status} {fallback}".strip()
    return error(status, fields.get("reason") or fallback, message, fields.get("details"))
