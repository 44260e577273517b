"""What set comes of which inputs. The worker runs offline, so each case is inputs and an answer."""

import asyncio
import copy

import pytest

from kubebus.workers import is_application, offline_workers
from kubebus_engine import load_yaml
from kubebus_engine.manifests.files import Document
from kubebus_runtime.offline.render import render
from kubebus_templates import render as render_template
from tests.applicationset.pipelines import Inputs, elements

INPUTS = Inputs("team")
ONE = [INPUTS.server(), *INPUTS.application("api"), INPUTS.pipeline("api"), INPUTS.stage("dev")]
BASIC_KEYS = {"stage", "codebase", "imageTag", "imageRepository", "cluster", "namespace", "gitUrlPath", "versionType"}
EXTENDED_KEYS = BASIC_KEYS | {"repoURL", "customValues", "imageDigest"}
BRANCH = "app.edp.epam.com/codebasebranch"


class Decision:
    """Of objects with one name, the last wins."""

    def __init__(self, *objects):
        documents = [Document(copy.deepcopy(each), "test", 1) for each in objects]
        rendered = asyncio.run(
            render(offline_workers(["applicationset", "application"]), documents, skip=is_application)
        )
        self.problems = "\n".join(rendered.problems)
        self.objects = rendered.objects
        self.set = next(iter(self.of("ApplicationSet")), None)
        self.elements = elements(self.set)
        self.sources = {each["metadata"]["name"]: each["spec"]["source"] for each in self.of("Application")}

    def of(self, kind):
        return [each for each in self.objects if each["kind"] == kind]


def deployed(*objects, **keys):
    application_set = Decision(*objects).set
    for element in application_set["spec"]["generators"][0]["list"]["elements"]:
        element |= {"imageTag": "v1"} | keys
    return application_set


def test_the_basic_shape():
    decision = Decision(*ONE, INPUTS.codebase("api", versioning={"type": "edp"}))
    element = {"stage": "dev", "codebase": "api", "imageTag": "NaN", "cluster": "in-cluster", "namespace": "team-dev"}
    element |= {"imageRepository": "registry.example.com/team/api", "gitUrlPath": "team/api", "versionType": "edp"}
    revision = '{{ if eq .versionType "edp" }}build/{{ .imageTag }}{{ else }}{{ .imageTag }}{{ end }}'
    parameters = [
        {"name": "image.tag", "value": "{{ .imageTag }}"},
        {"name": "image.repository", "value": "{{ .imageRepository }}"},
    ]
    labels = {"app-name": "{{ .codebase }}", "pipeline": "demo", "stage": "{{ .stage }}"}
    assert decision.set["spec"] == {
        "goTemplate": True,
        "goTemplateOptions": ["missingkey=error"],
        "generators": [{"list": {"elements": [element]}}],
        "template": {
            "metadata": {
                "name": "demo-{{ .stage }}-{{ .codebase }}",
                "finalizers": ["resources-finalizer.argocd.argoproj.io"],
                "labels": {f"app.edp.epam.com/{name}": value for name, value in labels.items()},
            },
            "spec": {
                "project": "team",
                "destination": {"name": "{{ .cluster }}", "namespace": "{{ .namespace }}"},
                "source": {
                    "repoURL": "ssh://git@git.example.com:22/{{ .gitUrlPath }}",
                    "path": "deploy-templates",
                    "targetRevision": revision,
                    "helm": {"releaseName": "{{ .codebase }}", "parameters": parameters},
                },
            },
        },
    }


def test_without_stages_there_is_one_empty_list():
    assert Decision(*ONE[:-1]).set["spec"]["generators"] == [{"list": {"elements": []}}]


def test_elements_are_sorted_by_name_and_repeats_count_once():
    stages = [INPUTS.stage("qa", order=1), INPUTS.stage("prod", order=2)]
    decision = Decision(*ONE, *stages, *INPUTS.application("abc"), INPUTS.pipeline("api", "abc", "api"))
    listed = decision.set["spec"]["generators"][0]["list"]["elements"]
    assert [(each["stage"], each["codebase"]) for each in listed] == [
        (stage, codebase) for stage in ("dev", "prod", "qa") for codebase in ("abc", "api")
    ]


@pytest.mark.parametrize(
    "cause",
    [
        [INPUTS.values_repository()],
        [INPUTS.codebase("api", versioning={"type": "semver"})],
        [INPUTS.server("second"), *INPUTS.application("web", gitServer="second"), INPUTS.pipeline("api", "web")],
    ],
    ids=["values repository", "semver", "second GitServer"],
)
def test_the_extended_shape_comes_in_one_write_and_never_goes(cause):
    extended = Decision(*ONE, deployed(*ONE), *cause)
    assert not extended.problems
    assert all(element.keys() == EXTENDED_KEYS for element in extended.elements.values())
    assert extended.elements["dev/api"]["imageTag"] == "v1"
    assert [each["name"] for each in extended.sources["demo-dev-api"]["helm"]["parameters"]][2] == "image.digest"
    later = Decision(*ONE, extended.set)
    assert later.elements["dev/api"].keys() == EXTENDED_KEYS
    assert later.set["spec"].get("templatePatch") == extended.set["spec"].get("templatePatch")


def test_each_repository_is_on_its_own_git_server():
    servers = [INPUTS.server("second", gitUser="bot", sshPort=2222), INPUTS.server("third")]
    objects = [*ONE, *servers, *INPUTS.application("web", gitServer="second"), INPUTS.pipeline("api", "web")]
    decision = Decision(*objects, INPUTS.values_repository(gitServer="third"))
    assert {name: source["repoURL"] for name, source in decision.sources.items()} == {
        "demo-dev-api": "ssh://git@git.example.com:22/team/api",
        "demo-dev-web": "ssh://bot@second.example.com:2222/team/web",
    }
    assert "repoURL: 'ssh://git@third.example.com:22/team/gitops'" in decision.set["spec"]["templatePatch"]


def test_an_application_swapped_for_one_on_another_server_leaves_no_old_host():
    swapped = [INPUTS.server("second"), *INPUTS.application("web", gitServer="second"), INPUTS.pipeline("web")]
    decision = Decision(*ONE, deployed(*ONE), *swapped)
    assert decision.sources["demo-dev-web"]["repoURL"] == "ssh://git@second.example.com:22/team/web"
    assert "git.example.com" not in str(decision.set)


def test_the_values_patch_is_nothing_when_off_and_follows_its_repository():
    before = deployed(*ONE, INPUTS.values_repository())
    decision = Decision(*ONE, before, INPUTS.values_repository(gitUrlPath="/moved"))
    patch, element = decision.set["spec"]["templatePatch"], decision.elements["dev/api"]
    assert "\t" not in patch
    assert render_template(patch, element) == ""
    values, chart = load_yaml(render_template(patch, element | {"customValues": True}))["spec"]["sources"]
    assert values == {"ref": "values", "repoURL": "ssh://git@git.example.com:22/moved", "targetRevision": "main"}
    assert chart["helm"]["valueFiles"] == ["$values/demo/dev/api-values.yaml"]


@pytest.mark.parametrize("extended", [[], [INPUTS.values_repository()]], ids=["alone", "with values"])
@pytest.mark.parametrize(("versioning", "revision"), [("edp", "build/v1"), ("semver", "build/v1"), ("default", "v1")])
def test_revisions(versioning, revision, extended):
    decision = Decision(*ONE, deployed(*ONE), INPUTS.codebase("api", versioning={"type": versioning}), *extended)
    assert decision.sources["demo-dev-api"]["targetRevision"] == revision


@pytest.mark.parametrize("path", ["/group/app", "group/app"])
def test_a_url_has_exactly_one_slash(path):
    decision = Decision(*ONE, INPUTS.codebase("api", gitUrlPath=path))
    assert decision.sources["demo-dev-api"]["repoURL"] == "ssh://git@git.example.com:22/group/app"


@pytest.mark.parametrize(
    ("streams", "listed", "chosen"),
    [
        ({"api-release-1.0": "api", "api-release-1-0": "api"}, [], "api-release-1.0"),
        ({"api-release-1.0": "other", "api-release-1-0": "api"}, [], "api-release-1-0"),
        ({"web-x": "web", "api-x": "api"}, ["web-x", "api-x"], "api-x"),
        ({"api-y": "api"}, ["branch-of-api-y"], "api-y"),
        ({"demo-dev-api-verified": "api"}, ["demo-dev-api-verified"], None),
    ],
)
def test_stream_choice(streams, listed, chosen):
    objects = [
        INPUTS.stream(codebase, name, {BRANCH: f"branch-of-{name}"}, imageName=name)
        for name, codebase in streams.items()
    ]
    codebase = INPUTS.codebase("api", defaultBranch="release/1.0")
    decision = Decision(*ONE, codebase, *objects, INPUTS.pipeline("api", inputDockerStreams=listed))
    assert decision.elements.get("dev/api", {}).get("imageRepository") == chosen
    assert ("create api-release-1.0" in decision.problems) == (chosen is None)


def test_identity_is_a_pair():
    objects = [*INPUTS.application("a-b"), *INPUTS.application("a"), INPUTS.pipeline("a-b", "a")]
    decision = Decision(INPUTS.server(), *objects, INPUTS.stage("cd"), INPUTS.stage("b-cd"))
    assert list(decision.elements) == ["b-cd/a", "b-cd/a-b", "cd/a", "cd/a-b"]


def test_of_two_equal_application_names_the_existing_one_stays():
    before = [INPUTS.server(), *INPUTS.application("api"), INPUTS.pipeline("api"), INPUTS.stage("qa-eu")]
    added = [*INPUTS.application("eu-api"), INPUTS.pipeline("api", "eu-api"), INPUTS.stage("qa")]
    decision = Decision(*before, deployed(*before), *added)
    assert list(decision.elements) == ["qa/api", "qa-eu/api", "qa-eu/eu-api"]
    assert decision.elements["qa-eu/api"]["imageTag"] == "v1"
    assert "would be the Application demo-qa-eu-api, which api in stage qa-eu has" in decision.problems


def test_of_two_stages_with_one_name_the_deployed_one_keeps_it():
    decision = Decision(*ONE, deployed(*ONE), INPUTS.stage("dev", object_name="a-twin", namespace="elsewhere"))
    assert decision.elements["dev/api"]["namespace"] == "team-dev"
    assert "Stage team/a-twin: spec.name dev is taken by Stage demo-dev" in decision.problems


@pytest.mark.parametrize(
    ("spec", "namespace", "created"),
    [
        ({"namespace": "custom"}, "custom", True),
        ({"namespace": None}, "team-demo-dev", True),
        ({"namespace": "", "clusterName": ""}, "team-demo-dev", True),
        ({"namespace": "custom", "clusterName": "edge"}, "custom", False),
    ],
)
def test_stage_namespace(spec, namespace, created):
    decision = Decision(*ONE, INPUTS.stage("dev", **spec))
    assert decision.elements["dev/api"]["namespace"] == namespace
    assert [each["metadata"]["name"] for each in decision.of("Namespace")] == [namespace] * created


def test_what_others_wrote_is_kept():
    theirs = deployed(*ONE, imageDigest="sha256:ab", customValues=True, novel=[1])
    theirs["metadata"]["labels"] = {"team": "a"}
    spec = theirs["spec"]
    spec["generators"][0]["list"]["template"] = {"metadata": {}, "spec": {"destination": {}, "project": ""}}
    spec["generators"].append({"clusters": {}})
    spec["template"]["spec"]["syncPolicy"] = {"automated": {}}
    spec["template"]["spec"]["source"]["helm"]["parameters"].insert(0, {"name": "extra", "value": "x"})
    decision = Decision(*ONE, theirs)
    assert decision.set == theirs
    assert "map has no entry for key" in decision.problems  # a cluster's parameters have no stage


def test_upstreams_spelling_of_the_patch_is_understood():
    theirs = deployed(*ONE, INPUTS.values_repository(), customValues=True)
    theirs["spec"]["templatePatch"] = theirs["spec"]["templatePatch"].replace("repoURL:", "RepoURL:")
    (application,) = Decision(*ONE, theirs).of("Application")
    assert all("repoURL" in source for source in application["spec"]["sources"])


@pytest.mark.parametrize(
    ("wrong", "problem"),
    [
        ([INPUTS.server(gitHost="{{ fail }}")], "GitServer team/git: spec.gitHost must be a host name"),
        ([INPUTS.server(sshPort="22")], "spec.sshPort must be a valid integer"),
        ([INPUTS.codebase("api", gitUrlPath="/a'b")], "spec.gitUrlPath must be a repository path"),
        ([INPUTS.codebase("api", versioning=None)], "spec.versioning is required"),
        ([INPUTS.stream("api", imageName="")], "spec.imageName must be an image name"),
        ([INPUTS.pipeline("API")], "spec.applications[0] must be lower-case"),
        ([INPUTS.values_repository(), INPUTS.values_repository("two")], "Codebases gitops, two are all labelled"),
        ([INPUTS.values_repository(type="library")], "spec.type must be system"),
        ([INPUTS.values_repository(gitServer="absent")], "GitServer team/absent does not exist"),
    ],
)
def test_a_wrong_input_is_named_and_nothing_is_written(wrong, problem):
    decision = Decision(*ONE, *wrong)
    assert problem in decision.problems
    assert decision.set is None


def test_an_invalid_stage_keeps_its_elements_and_the_others_carry_on():
    decision = Decision(*ONE, deployed(*ONE), INPUTS.stage("dev", name="DEV"), INPUTS.stage("qa"))
    assert {slot: each["imageTag"] for slot, each in decision.elements.items()} == {"dev/api": "v1", "qa/api": "NaN"}
    assert "Stage team/demo-dev: spec.name must be lower-case" in decision.problems


@pytest.mark.parametrize("theirs_is_first", [False, True])
def test_another_teams_list_is_never_taken_for_ours(theirs_is_first):
    existing = deployed(*ONE) if theirs_is_first else deployed(*ONE[:-1])
    theirs = {"list": {"elements": [elements(deployed(*ONE))["dev/api"] | {"stage": "preview"}]}}
    existing["spec"]["generators"].insert(0 if theirs_is_first else 1, theirs)
    decision = Decision(*(ONE if theirs_is_first else ONE[:-1]), existing)
    assert decision.set == (None if theirs_is_first else existing)
    assert ("put the pipeline's list first" in decision.problems) == theirs_is_first


def test_the_selector_takes_in_a_selected_pipelines_stages(monkeypatch):
    monkeypatch.setenv("KUBEBUS_SELECTOR", "pilot=yes")
    pilot = INPUTS.pipeline("api")
    pilot["metadata"]["labels"] = {"pilot": "yes"}
    decision = Decision(*ONE, pilot, INPUTS.pipeline("api", name="other"), INPUTS.stage("qa", "other"))
    made = {f"{each['kind']} {each['metadata']['name']}" for each in decision.objects}
    assert made == {"Namespace team-dev", "ApplicationSet demo", "ConfigMap demo-dev"}
    assert list(decision.elements) == ["dev/api"]
