import pytest

from kubebus.finding import find_manifests, read_inputs
from kubebus_engine import InputError

APP = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: %s}\n"


def found(files):
    documents, broken = find_manifests(files, files.__getitem__)
    return [each.manifest["metadata"]["name"] for each in documents], list(broken)


def test_only_manifests_are_found():
    files = {
        "apps/shop.yml": APP % "shop",
        "apps/kustomization.yaml": "resources: [shop.yml]\npatches: [{path: ../patches/one.yaml}, {patch: x}]\n"
        "patchesStrategicMerge: [two.yaml]",
        "patches/one.yaml": APP % "patch",
        "apps/two.yaml": APP % "patch",
        "b/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1\nkind: Kustomization\nmetadata: {name: k}",
        "chart/Chart.yaml": "apiVersion: v2\nname: chart\nversion: 1.0.0",
        "chart/values.yaml": "kind: Deployment\nreplicas: 1",
        "chart/templates/deep/app.yaml": APP % "'{{ .Release.Name }}'",
        "chart/application.yaml": APP % "beside-its-chart",
        "ansible/app.yaml": "{% if on %}\n" + APP % "x",
        "ci.yml": "stages: [a]\njob: !reference [.b, c]",
        "operations.yaml": "- {op: remove, path: /spec}",
        "package.json": '{"name": "x"}',
        "empty.yaml": "# nothing",
        "README.md": APP % "prose",
    }
    assert found(files) == (["shop", "beside-its-chart"], [])


@pytest.mark.parametrize(
    "text",
    [
        APP % "a" + "\tspec: {}",
        "\t" + APP % "a" + "values: |\n  {{ if .On }}",
        APP % "null",
        APP.replace("kind", "Kind") % "a",
        '{"apiVersion": "v1", "kind": ',
    ],
)
def test_a_broken_manifest_is_named_and_hides_no_other(text):
    assert found({"a.yaml": text, "b.yaml": APP % "b"}) == (["b"], ["a.yaml"])


def test_a_file_that_is_named_must_be_a_manifest(tmp_path):
    (tmp_path / "values.yaml").write_text("replicas: 1")
    assert read_inputs([str(tmp_path)], print) == ([], {})
    with pytest.raises(InputError, match="not a Kubernetes object"):
        read_inputs([str(tmp_path / "values.yaml")], print)
