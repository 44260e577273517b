from prometheus_client import Counter

REQUESTS = Counter("kubebus_webhook_requests", "Requests from git servers, by the status of the answer.", ("code",))
REFRESHES = Counter("kubebus_webhook_refreshes", "Applications and sets that a push has woken.", ("kind",))
