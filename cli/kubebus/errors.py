from kubebus_engine import EngineError


class CommandError(EngineError):
    """An expected failure of a command. Its text gives the cause and the fix."""
