import json
from types import SimpleNamespace

import pytest

from kubebus.commands.render import _plan_of
from kubebus_engine import Client, Kind, dig, dump_yaml, key_of, kind_of, with_metadata
from kubebus_engine.manifests.files import Document
from kubebus_engine.ssa.overlay import applied_over, likely_applier
from kubebus_runtime import Apply, Effect, Outcome, Root, Worker
from kubebus_runtime.api.crds import stand_in_crd
from kubebus_runtime.offline.preview import preview
from tests.applicationset.pipelines import Inputs, live_elements
from tests.cli.test_render_workloads import URL, app, argo, thing
from tests.runtime.mirror import CONFIG_MAP, SECRET, Mirror
from tests.runtime.mirror import worker as mirror_worker
from tests.support import mirrors
from tests.support.git import write_files
from tests.support.mirrors import config_map, mirror
from tests.support.services import kubebus, running, wait_until_quiet
from tests.support.waiting import condition, eventually, live


@pytest.fixture(scope="module")
def worker(cluster, run_worker):
    mirrors.install(cluster)
    return run_worker(mirrors.WORKER, mirrors.ENV)


@pytest.fixture
def run(stack, namespace, monkeypatch):
    """A preview, which may send the API server nothing but reads."""
    monkeypatch.setenv("KUBEBUS_NAMESPACES", namespace)

    async def run(*manifests, worker=mirror_worker):
        verbs = set()
        async with Client(stack.kubeconfig) as client:
            client.on_request(lambda record: verbs.add(record.verb))
            documents = [Document(manifest, "file.yaml", 1) for manifest in manifests]
            found = await preview([worker], documents, client, namespace=namespace)
        assert verbs <= {"get", "list"}
        plan = _plan_of(found)
        problems = [*map(str, found.refused), *(each.message for each in plan.errors)]
        return SimpleNamespace(differences=plan.changes, problems=problems, notes=plan.notes, roots=found.roots)

    return run


def changed_lines(text):
    lines = [line for line in text.splitlines() if line[0] in "+-" and not line.startswith(("--- ", "+++ "))]
    return [line[0] + line[1:].strip() for line in lines]


def changes(found):
    return {
        each.key.name: changed_lines(each.diff) if each.action == "update" else each.action
        for each in found.differences
    }


async def test_changed_files_reach_the_live_roots_that_read_them(cluster, namespace, worker, run):
    source, member = config_map(namespace, "input", a="x", b="y"), config_map(namespace, "member", {"team": "a"})
    reader = mirror(namespace, "reader", source="input", copies=["one", "two"])
    others = [mirror(namespace, "lister", selector="team=a"), mirror(namespace, "second", source="reader-one")]
    for root in cluster.apply(source, member, reader, *others, mirror(namespace, "stranger"))[2:]:
        condition(cluster, root)
    condition(cluster, *cluster.apply(mirror(namespace, "needy", source="new")), "ConfigMapMissing")

    unchanged = await run(source, member, reader, live(cluster, others[0]))
    assert (unchanged.differences, unchanged.problems) == ([], [])

    edited = await run(config_map(namespace, "input", a="z"))
    lines = ["-a: x", '-b: "y"', "+a: z"]
    assert changes(edited) == {"reader-one": lines, "reader-two": lines, "second-copy": lines}
    assert edited.roots == 2
    assert changes(await run(config_map(namespace, "member"))) == {"lister-copy": ["-members: member", '+members: ""']}
    assert changes(await run(config_map(namespace, "new"))) == {"needy-copy": "create"}

    pruned = await run(mirror(namespace, "reader", source="input", copies=["two", "three"]))
    assert changes(pruned) == {"reader-one": "delete", "reader-three": "create"}
    assert pruned.problems == [f"Mirror {namespace}/second: ConfigMap {namespace}/reader-one does not exist"]

    broken = await run(mirror(namespace, "reader", source="typo"))
    assert (changes(broken), broken.problems) == (
        {},
        [f"file.yaml:1: Mirror {namespace}/reader: ConfigMap {namespace}/typo does not exist"],
    )


async def test_secret_values_are_masked_and_outside_work_is_compared(cluster, namespace, worker, run):
    async def reconcile(root, reader):
        data = (await reader.require(SECRET, "key"))["data"]
        copy = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "copy"}, "data": data}
        outside = config_map(namespace, "outside", length=str(len(data["token"])))
        inline = Apply(config_map(namespace, "inline", **data), sensitive=[("data", "token")])
        return Outcome([copy, inline, Effect("deploy", None, outside)])

    def secret(token):
        metadata = {"name": "key", "namespace": namespace}
        return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"token": token}}

    (root,) = cluster.apply(mirror(namespace, copies=[]))
    condition(cluster, root)
    marks = {"annotations": {"kubebus.dev/root": key_of(root).path}}
    copy, inline = secret("old"), config_map(namespace, "inline", token="b2xk")
    cluster.apply(secret("old"), copy | {"metadata": inline["metadata"] | marks | {"name": "copy"}})
    cluster.apply(inline | {"metadata": inline["metadata"] | marks})
    found = await run(secret("newer"), worker=Worker("copier", [Root(Mirror, reconcile)]))
    lines = changes(found)
    assert lines["outside"] == ['-length: "4"', '+length: "8"']
    assert [note.split(", which")[0] for note in found.notes] == [f"Mirror {namespace}/m reads Secret {namespace}/key"]
    for name in ("copy", "inline"):
        assert [line[:8] for line in lines[name] if "token" in line] == ["-token: ", "+token: "]
    assert not any(value in each.diff for each in found.differences for value in ("b2xk", "bmV3ZXI", "newer"))


async def test_a_kind_may_arrive_with_its_objects(cluster, namespace, worker, run):
    gadget = {"apiVersion": "preview.example.com/v1", "kind": "Gadget", "metadata": {"name": "g"}}
    root = mirror(namespace, otherKind=[gadget["apiVersion"], "Gadget"])
    assert (await run(gadget)).problems[0].startswith("file.yaml:1: the cluster does not serve Gadget")
    found = await run(stand_in_crd(Kind(gadget["apiVersion"], "Gadget")), gadget, root)
    assert [each.key for each in found.differences] == [CONFIG_MAP.key("m-copy", namespace)]
    assert '+others: "1"' in changed_lines(found.differences[0].diff)


async def test_an_apply_is_predicted_as_the_server_makes_it(stack, cluster, client, namespace):
    def deployment(labels, **container):
        template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "app", **container}]}}
        spec = {"selector": {"matchLabels": {"a": "b"}}, "replicas": 0, "template": template}
        metadata = {"name": "web", "namespace": namespace, "labels": labels}
        return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}

    env = [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]
    await client.apply(deployment({"old": "x"}, image="a:1", env=env, args=["x"], ports=[{"containerPort": 80}]))
    theirs = deployment({"theirs": "x"}, env=[{"name": "THEIRS", "value": "3"}])
    del theirs["spec"]["replicas"], theirs["spec"]["selector"]
    (current,) = cluster.apply(theirs)
    wanted = deployment({"new": "x"}, image="a:2", env=env[1:], ports=[{"containerPort": 80, "name": "http"}])
    assert likely_applier(current, wanted) == client.manager
    predicted, actual = applied_over(current, wanted, client.manager), await client.apply(wanted)
    assert predicted["spec"] == actual["spec"]
    assert predicted["metadata"]["labels"] == actual["metadata"]["labels"] == {"new": "x", "theirs": "x"}
    assert predicted["metadata"]["uid"] == actual["metadata"]["uid"]


def test_the_command_exits_1_until_the_cluster_matches(stack, cluster, namespace):
    inputs = Inputs(namespace)

    def diff(manifests, *flags):
        text = "---\n".join(map(dump_yaml, manifests))
        env = {"KUBECONFIG": stack.env["KUBECONFIG"], "KUBEBUS_NAMESPACES": namespace}
        return kubebus("render", "-", "--diff", *flags, env=env, input=text)

    fresh = diff(inputs.whole())
    assert (fresh.returncode, "error" in fresh.stderr) == (1, False), fresh.stderr
    assert f"+++ new/ApplicationSet.argoproj.io/{namespace}/demo" in fresh.stdout
    with running(stack, "applicationset") as worker:
        for root in cluster.apply(*inputs.whole())[-3:]:
            condition(cluster, root)
        wait_until_quiet(worker)
        same = diff(inputs.whole())
        assert (same.returncode, same.stdout, same.stderr) == (0, "", "3 roots rendered: no changes\n")

        moved = diff([inputs.stream("api", imageName="elsewhere/api")], "--expand", "-o", "json")
        found = {(each["kind"], each["name"]): each["diff"] for each in json.loads(moved.stdout)}
        assert moved.returncode == 1
        changed = sorted(name for (_, name), text in found.items() if "elsewhere/api" in text)
        assert changed == ["demo", "demo-dev-api", "demo-qa-api"]
        assert live_elements(cluster, namespace)["dev/api"]["imageRepository"] == "registry.example.com/team/api"

        pipeline = inputs.pipeline("api", "web")
        cluster.delete(Kind(pipeline["apiVersion"], "CDPipeline"), "demo", namespace)
        eventually(lambda: live(cluster, pipeline) is None and live(cluster, inputs.stage("qa")) is None)


def test_an_edit_to_a_source_shows_and_with_no_files_it_is_the_check_before_a_takeover(
    stack, cluster, namespace, tmp_path
):
    def web(image):
        container = {"name": "web", "image": image, "ports": [{"containerPort": 80}]}
        template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [container]}}
        return thing(
            "Deployment",
            "web",
            "apps/v1",
            spec={"replicas": 0, "selector": {"matchLabels": {"a": "b"}}, "template": template},
        )

    def login(password):
        return thing("Secret", "login", stringData={"password": password})

    def diff(*arguments):
        done = kubebus("render", "--diff", "--worker=application", "-o", "json", *arguments, env=env | stack.env)
        assert not any(value in done.stdout + done.stderr for value in ("hunter", "aHVudGVy"))
        return {(each["action"], each["name"]): each for each in json.loads(done.stdout)}, done

    write_files(tmp_path, {"web/all.yaml": [web("web:1"), login("hunter1"), thing("ConfigMap", "old")]})
    env = {f"KUBEBUS_{name}": namespace for name in ("NAMESPACES", "APPLICATION_NAMESPACE")}
    env |= {"KUBEBUS_APPLICATION_CHECKOUTS": f"{URL}={tmp_path}"}
    project = argo(
        "AppProject", "default", namespace, sourceRepos=["*"], destinations=[{"name": "*", "namespace": "*"}]
    )
    application = app("web", "web", namespace, namespace=namespace)
    application["spec"]["syncPolicy"] = {"automated": {"prune": True}}
    cluster.apply(project, application)
    assert diff()[0].keys() == {("create", name) for name in ("web", "login", "old")}
    with running(stack, "application", env):
        eventually(lambda: dig(live(cluster, application), "status", "sync", "status") == "Synced")
    changes, done = diff()
    assert (changes, done.returncode) == ({}, 0), done.stderr

    write_files(tmp_path, {"web/all.yaml": [web("web:2"), login("hunter2")], "project.yaml": [project]})
    changes, done = diff(tmp_path / "project.yaml")
    assert changes.keys() == {("change", "web"), ("change", "login"), ("delete", "old")}
    changed = changes["change", "web"]
    assert (changed_lines(changed["diff"]), changed["risks"], changed["owner"]["name"]) == (
        ["-- image: web:1", "+- image: web:2"],
        ["restart"],
        "web",
    )

    # The folder holds the source's files too, which are then no inputs.
    write_files(tmp_path, {"web/all.yaml": [with_metadata(web("web:2"), namespace=namespace), login("hunter2")]})
    assert diff(tmp_path)[0]["change", "web"]["diff"] == changed["diff"]

    cluster.delete(kind_of(project), "default", namespace)
    changes, done = diff()
    assert (changes, done.returncode, f"error: Application {namespace}/web: " in done.stderr) == ({}, 1, True)
    cluster.delete(kind_of(application), "web", namespace)
