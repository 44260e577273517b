"""Summaries and releases store these hashes. If one changed, upgrading kubebus would deploy everything again."""

from kubebus_engine.sources.access import Access
from kubebus_engine.sources.fetch.charts import ChartRef
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.fields.charts import Options, ReleaseId
from kubebus_helm_template.helm.releases import receipt
from kubebus_helm_template.models import ProfileSpec
from kubebus_helm_template.wanted.desired import Chart, Desired
from kubebus_helm_template.wanted.wanted import Wanted


def test_a_charts_hashes():
    switches = {"insecure": True, "plain_http": True, "pass_credentials": True}
    access = Access(username="u", password="p", ca=b"ca", keyring=b"k", **switches)
    chart = Chart(ChartRef("https://example.com", "web", "1.0.0", access), {"a": 1}, patches=[{"patch": "[]"}])
    wanted = Wanted([Desired(ReleaseId("apps", "web"), Options(), chart)])
    assert chart.fingerprint == "167f615160e40e31135814b1a7b21776d732"
    assert receipt(chart) == "+dhgKMbg1k4iUYb5astpM4ss716OHNftpuSkmVUdl19U//TU"
    assert naming.status_hash(wanted.inputs_of("Helm")) == "9roC9pJUgzMFT0HqN9z0576s"


def test_a_specs_hash():
    chart = {"repositoryURL": "https://example.com", "releaseName": "web", "releaseNamespace": "apps"}
    spec = {
        "clusterSelector": {"matchLabels": {"a": "b"}},
        "helmCharts": [chart | {"options": {"wait": True}}],
        "policyRefs": [{"kind": "ConfigMap", "name": "p"}],
    }
    assert naming.spec_hash(ProfileSpec.model_validate(spec)) == "7JthPY8fKI4COgatJMtWLMbG"
