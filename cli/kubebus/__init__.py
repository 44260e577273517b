"""The `kubebus` command, the local stack and the demo. It has no importable interface."""

__all__: list[str] = []
