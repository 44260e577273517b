"""What the worker does with its inputs. The Tenant is kubebus's own kind, so models.py has every field."""

from kubebus_runtime import Format, Keys, honoured

TENANT = Format(annotations=["kubebus.dev/start-afresh"])

COVERAGE = [
    Keys("Annotations of a Tenant", honoured("kubebus.dev/paused", "kubebus.dev/start-afresh")),
    Keys(
        "Labels and annotations of a Route or a Secret",
        honoured("app.kubernetes.io/managed-by", note="it marks what the worker may adopt and delete"),
        honoured("app.kubernetes.io/instance", "argocd.argoproj.io/tracking-id", note="they mark what Argo CD holds"),
    ),
    Keys(
        "Keys of the ConfigMap and the Secrets",
        honoured("config.yaml", note="an unknown key below its `tenantResources` is refused"),
        honoured("tls.crt", "tls.key", note="in the Secret that `tlsSecretName` names"),
        honoured("ca.pem", note="in the Secret with the Service's CA, unless `KUBEBUS_ROUTES_CA_KEY` names another"),
    ),
]
