class TemplateError(Exception):
    """A template that does not parse, fails on this data, or passes a limit.

    Its text names keys, variables and functions but quotes no value, as both template and data can hold Secrets.
    """

    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(problem, line)
        self.problem = problem
        self.line = line

    def __str__(self) -> str:
        return self.problem if self.line is None else f"line {self.line}: {self.problem}"


class LimitExceeded(TemplateError):
    """The template used too much time, memory or output."""


class SafeError(Exception):
    """A template function's error whose text is safe to show. The text of any other exception may quote a value."""
