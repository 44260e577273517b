"""What becomes of the keys and annotations that Argo CD's notifications controller reads."""

from kubebus_runtime import Keys, honoured, refused

NOTIFICATIONS = Keys(
    "argocd-notifications-cm",
    honoured("{context,subscriptions,defaultTriggers,defaultTriggers.*,service.{slack,email,webhook}{,.*}}"),
    honoured("{trigger,template}.*", note="[Notifications](../notifications.md) lists what in them is refused"),
    refused("service.*", why="use a slack, email or webhook service"),
    refused("config.yaml", why="write trigger.NAME, template.NAME and subscriptions as keys of their own"),
)
NOTIFICATION_MARKS = Keys(
    "Annotations for notifications",
    honoured("notifications.argoproj.io/{subscribe.*,subscriptions*}", note="on an Application or a project"),
    honoured("notified.notifications.argoproj.io", note="on an Application"),
    refused(
        "*recipients.argocd-notifications.argoproj.io", why="use notifications.argoproj.io/subscribe.TRIGGER.SERVICE"
    ),
)
