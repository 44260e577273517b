"""The status page: static files, and the JSON that they poll."""

from kubebus.ui.server import serve

__all__ = ["serve"]
