"""What an Application's pass makes of Argo CD's settings, in a cluster and in a preview."""

import math

import pytest

from kubebus_application.inputs.setup import is_served, read_setup
from kubebus_application.models import InvalidSpec
from kubebus_application.settings import Settings
from kubebus_engine import Key, dig, key_of, merge_patch
from kubebus_engine.ssa.ignore import with_live_values
from kubebus_runtime import Halt, Reader
from kubebus_runtime.api.state import Mode, PassState
from kubebus_runtime.offline.simulation import Simulation
from tests.application.manifests import HOME, IN_CLUSTER, application, project, secret, settings_map
from tests.engine.apps import A, config_map, deployment

URL, EU = "https://git.example.com/shop.git", "https://eu.example.com"
SHOP = application("shop", URL, "shop")


def reader_of(root, *inputs, mode=Mode.SIMULATED):
    cluster = Simulation()
    for each in inputs:
        cluster.put(each)
    return Reader(cluster, key_of(root), state=PassState(mode, sees_live_cluster=mode is not Mode.OFFLINE))


async def setup_of(*inputs, mode=Mode.SIMULATED, metadata=None, **spec):
    root = merge_patch(SHOP, {"spec": spec, "metadata": metadata or {}})
    return await read_setup(root, reader_of(root, *inputs, mode=mode), Settings())


def named(name):
    return {"server": None, "name": name}


def argocd_cm(data):
    return settings_map("argocd-cm", data)


@pytest.mark.parametrize("namespace", [HOME, "default", "openshift-gitops"])
async def test_a_preview_needs_no_project_no_cluster_and_no_particular_namespace(namespace):
    setup = await setup_of(mode=Mode.OFFLINE, metadata={"namespace": namespace}, destination=named("eu"))
    setup.require_sources(setup.spec)
    assert (setup.app.name, setup.cluster.name, setup.cluster.kubeconfig()) == ("shop", "eu", {})


async def test_a_preview_obeys_the_project_that_it_finds_anywhere():
    strict = project(home="argo-cd", destinations=[{"server": EU, "namespace": "shop"}])
    options = {"mode": Mode.OFFLINE, "metadata": {"namespace": "default"}}
    assert await setup_of(strict, destination=named("eu"), **options)
    with pytest.raises(InvalidSpec, match="does not permit namespace other"):
        await setup_of(strict, destination=named("eu") | {"namespace": "other"}, **options)


@pytest.mark.parametrize(
    ("inputs", "spec", "message"),
    [
        ([], {"destination": named("eu")}, "no cluster Secret has eu"),
        ([], {"syncPolicy": {"automated": {"selfheal": True}}}, "did you mean spec.syncPolicy.automated.selfHeal"),
        ([], {"sourceHydrator": {"drySource": {}}}, "spec.sourceHydrator is not supported"),
        ([project(signatureKeys=[{"keyID": "1"}])], {}, "project default: spec.signatureKeys is not supported"),
        ([argocd_cm({"application.sync.impersonation.enabled": "true"})], {}, "impersonation.enabled: true is not"),
        ([argocd_cm({"cluster.inClusterEnabled": "false"})], {}, "inClusterEnabled in argocd-cm switches"),
        ([argocd_cm({"resource.exclusions": "kinds: [A]"})], {}, "argocd-cm: resource.exclusions: must be a list"),
    ],
)
async def test_what_is_refused_by_name(inputs, spec, message):
    with pytest.raises(InvalidSpec, match=message):
        await setup_of(project(), *inputs, **spec)


async def test_a_destination_with_no_namespace_is_permitted_by_an_entry_with_none():
    only_the_cluster = project(destinations=[{"server": IN_CLUSTER}])
    assert await setup_of(only_the_cluster, destination={"namespace": None})
    with pytest.raises(InvalidSpec, match="does not permit namespace shop"):
        await setup_of(only_the_cluster)


async def test_a_namespace_that_is_not_served_names_the_settings():
    root = application("shop", URL, "shop", "team")
    with pytest.raises(Halt, match=r"KUBEBUS_APPLICATION_SOURCE_NAMESPACES, or to application\.namespaces"):
        await is_served(root, reader_of(root), settings=Settings())
    listed = settings_map("argocd-cmd-params-cm", {"application.namespaces": "other, te*"})
    assert await is_served(root, reader_of(root, listed), settings=Settings())


async def test_skip_reconcile_on_a_cluster_pauses_its_applications():
    paused = merge_patch(secret("cluster", "eu", server=EU), {"metadata": {"annotations": {A + "skip-reconcile": "1"}}})
    with pytest.raises(Halt, match="skip-reconcile from Secret eu"):
        await setup_of(project(), paused, destination={"server": EU})


async def test_a_login_for_our_own_cluster_is_used_in_place_of_ours():
    plain, limited = (secret("cluster", "it", server=IN_CLUSTER, config=each) for each in ({}, {"BearerToken": "t"}))
    assert (await setup_of(project(), plain)).cluster.is_local
    cluster = (await setup_of(project(), limited)).cluster
    assert (cluster.is_local, cluster.kubeconfig()["users"][0]["user"]) == (False, {"token": "t"})


async def test_a_projects_own_secrets_permit_their_cluster_and_repository():
    own = [secret("cluster", "eu", server=EU, project="default"), secret("repository", "r", url=URL, project="default")]
    setup = await setup_of(project(sourceRepos=[], destinations=[]), *own, destination={"server": EU})
    assert (setup.rules.permits_source(URL), setup.rules.permits_source(f"{URL}2")) == (True, False)


async def test_a_dependency_that_the_project_does_not_permit_gets_no_credentials():
    ours, theirs = "https://charts.example.com/ours", "https://charts.example.com/theirs"
    logins = [
        secret("repository", "ours", url=ours, name="ours", password="1"),
        secret("repository", "theirs", url=theirs, name="theirs", password="2"),
        secret("repo-creds", "registry", url="registry.example.com", password="3"),
    ]
    found = (await setup_of(project(sourceRepos=[URL, ours]), *logins)).repositories
    passwords = [found.access_for(url).password for url in (ours, theirs, "oci://registry.example.com/a")]
    assert (passwords, found.helm_names) == (["1", "", ""], (("ours", ours),))


async def test_argocd_cm_is_read_as_argo_cd_reads_it():
    filters = "[{APIGroups: ['*.io'], Kinds: [Backup, 'Rest*']}]"
    setup = await setup_of(project(), argocd_cm({"resource.exclusions": filters}))
    kinds = [("velero.io", "Backup"), ("velero.io", "Restore"), ("", "Backup"), ("coordination.k8s.io", "Lease")]
    assert [setup.excludes(Key(*each, "", "a")) for each in kinds] == [True, False, False, True]


async def test_the_administrators_options_reach_the_sync():
    assert (await setup_of(project())).sync_options().timeout == math.inf
    given = [
        argocd_cm({"resource.compareoptions": "ignoreAggregatedRoles: true"}),
        settings_map("argocd-cmd-params-cm", {"controller.sync.timeout.seconds": "60"}),
    ]
    annotations = {A + "compare-options": "ServerSideDiff=true, IncludeMutationWebhook=true"}
    options = (await setup_of(project(), *given, metadata={"annotations": annotations})).sync_options()
    assert (options.timeout, set(options.settings)) == (60, {"IgnoreAggregatedRoles", "IncludeMutationWebhook"})


@pytest.mark.parametrize("option", ["Prune=False", "prune=false", "Delete: false", "ServerSideApply=false"])
async def test_an_option_that_would_not_do_what_it_says_is_refused(option):
    setup = await setup_of(project())
    assert setup.targets([config_map("a", options="Prune=false, Retry=true")])
    with pytest.raises(InvalidSpec, match=r"ConfigMap.*(would protect nothing|is not supported)"):
        setup.targets([config_map("a", options=f"Validate=false,{option}")])
    with pytest.raises(InvalidSpec, match="syncOptions"):
        setup.sync_options([option])


@pytest.mark.parametrize(
    ("component", "namespace", "is_stopped"),
    [
        ("application-controller", HOME, True),
        ("applicationset-controller", HOME, True),
        ("server", HOME, False),
        ("application-controller", "another-argo-cd", False),
    ],
)
async def test_argo_cds_own_controllers_are_not_started_again(component, namespace, is_stopped):
    def controller(replicas):
        labels = {"app.kubernetes.io/component": component}
        return merge_patch(deployment("it", namespace, replicas), {"metadata": {"labels": labels}})

    setup = await setup_of(project())
    (created,), kept = setup.targets([controller(1)]), with_live_values(controller(1), controller(0), setup.app.ignore)
    assert [dig(each, "spec", "replicas") for each in (created, kept)] == [0 if is_stopped else 1] * 2
