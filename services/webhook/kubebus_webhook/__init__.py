"""The webhook service: it takes git servers' push events, and wakes the Applications and sets that they concern."""

from kubebus_webhook.service import run_webhook

__all__ = ["run_webhook"]
