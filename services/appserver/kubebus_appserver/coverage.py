"""What the worker does with its inputs. A field that models.py or fields/ declares is honoured, unless listed here."""

from kubebus_runtime import Format, Keys, harmless, honoured

_ANNOTATIONS = ("kubebus.dev/allow-version", "kubebus.dev/start-afresh")

GITLAB = Format(
    [harmless("spec.{postgresql,redis}.name", why="it only labels the connection")], annotations=_ANNOTATIONS
)

COVERAGE = [
    Keys("Annotations of a GitLab", honoured("kubebus.dev/paused", *_ANNOTATIONS)),
    Keys(
        "Keys of Secrets",
        honoured("username", "password", note="for PostgreSQL, Redis and SMTP"),
        honoured("token", "provider", "ca.crt", note="unless the reference names another `key`"),
        honoured("ssh_host_*_key", note="in `shell.hostKeys`"),
    ),
]
