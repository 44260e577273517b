from kubebus_webhook.settings import WebhookSettings
from tests.deploy.shipped import REPOSITORY, built, of_kind


def test_the_service_leads_to_the_port_that_is_listened_on(tmp_path):
    (tmp_path / "k8s").symlink_to(REPOSITORY / "k8s")
    kustomization = "{resources: [k8s/overlays/application], components: [k8s/components/webhook]}"
    (tmp_path / "kustomization.yaml").write_text(kustomization)
    ours = [each for each in built(tmp_path) if each["metadata"]["name"] == "kubebus-webhook"]
    (deployment,), (service,), (policy,) = (of_kind(ours, each) for each in ("Deployment", "Service", "NetworkPolicy"))
    pod = deployment["spec"]["template"]
    ports = {each["name"]: each["containerPort"] for each in pod["spec"]["containers"][0]["ports"]}
    assert service["spec"]["selector"] == pod["metadata"]["labels"] and "http" in ports
    assert ports[service["spec"]["ports"][0]["targetPort"]] == WebhookSettings().webhook_port
    assert policy["spec"]["ingress"] == [{"ports": [{"port": WebhookSettings().webhook_port}]}]
