"""A pull request is untrusted input."""

import pytest

from tests.plan.objects import thing
from tests.plan.repositories import URL, application, config
from tests.plan.scenes import SHOP, chart, planned, templated
from tests.support.git import Repository, write_files
from tests.support.services import kubebus

CANARY, OTHER = "c4nary-of-the-runner", "https://git.example.com/other"


def _hostile_edits(outside):
    """Each asks for the file `outside`, which the test has made, or for a variable or an ignored file."""
    up = "../" * 12 + str(outside).lstrip("/")

    def source(**fields):
        return {"roots/shop.yaml": [application("shop", fields)]}

    def template(text):
        return chart(leak=templated("ConfigMap", "data", text))

    def jsonnet(path):
        body = f"{{apiVersion: 'v1', kind: 'ConfigMap', metadata: {{name: 'a'}}, data: {{a: importstr '{path}'}}}}"
        return {"apps/shop/main.jsonnet": body}

    def generated(path):
        return {"kustomization.yaml": f"configMapGenerator: [{{name: a, files: ['a={path}']}}]"} | source(path=".")

    def with_settings(data):
        return {"settings.yaml": [thing("ConfigMap", "argocd-cm", data=data)]}

    def from_other(path):
        block = {"repoURL": URL, "path": "apps/shop", "helm": {"fileParameters": [{"name": "tag", "path": path}]}}
        return chart() | {"roots/shop.yaml": [application("shop", sources=[block, {"repoURL": OTHER, "ref": "o"}])]}

    loose = with_settings({"kustomize.buildOptions": "--enable-helm --load-restrictor LoadRestrictionsNone"})
    inflated = f"helmGlobals: {{chartHome: apps}}\nhelmCharts: [{{name: shop, valuesFile: '{outside}'}}]"
    return {
        "a generator with no restrictor": generated(outside) | loose,
        "a chart in a kustomization": chart() | {"kustomization.yaml": inflated} | source(path=".") | loose,
        "an allowed scheme": chart()
        | source(helm={"valueFiles": [outside.as_uri()]})
        | with_settings({"helm.valuesFileSchemes": "file"}),
        "another checkout's settings": from_other("$o/.git/config"),
        "env": template('{{ env "RUNNER_TOKEN" }}'),
        "expandenv": template('{{ expandenv "$RUNNER_TOKEN" }}'),
        "a variable in a parameter": chart()
        | source(helm={"parameters": [{"name": "tag", "value": "v$RUNNER_TOKEN"}]}),
        "a values file above": chart() | source(helm={"valueFiles": [up]}),
        "an absolute values file": chart() | source(helm={"valueFiles": [str(outside)]}),
        "a values URL": chart() | source(helm={"valueFiles": [outside.as_uri()]}),
        "a file parameter": chart() | source(helm={"fileParameters": [{"name": "tag", "path": up}]}),
        "a jsonnet import": jsonnet(outside),
        "a relative jsonnet import": jsonnet(up),
        "an ignored file": jsonnet("../../.env"),
        "git's settings": generated(".git/config"),
        "a generator's file": generated(outside),
        "a base": {"apps/shop/kustomization.yaml": f"resources: ['{outside.parent}']"},
        "a file URL": source(repoURL=outside.parent.as_uri(), path="."),
        "a path above": source(path=up.rpartition("/")[0]),
        "a link to a manifest": {"apps/shop/link.yaml": outside},
        "a link to a root": {"roots/link.yaml": outside},
        "a link to a folder": {"apps/link": outside.parent} | source(path="apps/link"),
        "a link in a chart": template('{{ .Files.Get "link" | quote }}') | {"apps/shop/link": outside},
    }


def test_no_file_or_variable_of_the_runner_reaches_the_output(gitops, renderers, tmp_path):
    runner = Repository(tmp_path / "runner")
    runner.commit(
        {"token.yaml": [config(CANARY, CANARY) | {"tag": CANARY}], "kustomization.yaml": "resources: [token.yaml]"}
    )
    gitops.commit(SHOP | {".gitignore": ".env\n", ".env": CANARY})
    (other := Repository(tmp_path / "other")).commit({"a.yaml": ""})
    for each in (gitops, other):
        each.git("config", "http.extraheader", CANARY)
    for name, edit in _hostile_edits(runner.folder / "token.yaml").items():
        write_files(gitops.folder, {path: each for path, each in edit.items() if isinstance(each, str | list)})
        for path in (path for path, each in edit.items() if not isinstance(each, str | list)):
            (gitops.folder / path).symlink_to(edit[path])
        result = kubebus("plan", f"--repo={OTHER}={other.folder}", cwd=gitops.folder, env={"RUNNER_TOKEN": CANARY})
        assert CANARY not in result.stdout + result.stderr, name
        assert result.returncode == (name not in ("a variable in a parameter", "a link to a root")), (
            name,
            result.stdout,
        )
        gitops.git("checkout", "-q", ".")
        gitops.git("clean", "-fdq")


def test_a_login_in_a_remotes_url_is_not_shown(gitops):
    gitops.git("remote", "set-url", "origin", URL.replace("//", f"//ci:{CANARY}@"))
    plan = planned(gitops, SHOP, {"roots/shop.yaml": [application("shop", {"path": "missing"})]}, code=1)
    assert "missing" in plan["errors"][0]["message"]
    assert CANARY not in str(plan)


@pytest.mark.parametrize(
    "files",
    [
        {"a.yaml": f"apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\nstringData:\n  a: *{CANARY}\n"},
        {"a.yaml": f"apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\nstringData:\n  a: {CANARY}: b\n"},
        {"kustomization.yaml": f"secretGenerator: [{{name: a, literals: [{CANARY}]}}]"},
        {"kustomization.yaml": f"secretGenerator: [{{name: a, literals: [a={CANARY}, a={CANARY}]}}]"},
        {
            "kustomization.yaml": "resources: [all.yaml]\npatches: [{path: a.yaml}]",
            "a.yaml": f"apiVersion: v1\nkind: Secret\nstringData: {{a: {CANARY}}}\n",
        },
    ],
)
def test_an_error_quotes_no_secret_value(gitops, renderers, files):
    plan = planned(gitops, SHOP, {f"apps/shop/{name}": text for name, text in files.items()}, code=1)
    assert CANARY not in str(plan)
