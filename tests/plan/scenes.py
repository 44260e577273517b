"""What the tests of the command share."""

from tests.plan.objects import workload
from tests.plan.repositories import app_files, application, config, shared_files
from tests.support.git import write_files

SHOP = {"roots/shop.yaml": [application("shop")], "apps/shop/all.yaml": [workload(), config("old", 1)]}
NEW_IMAGE = {"apps/shop/all.yaml": [workload(image="shop:2"), config("old", 1)]}
PARENT = application("parent", {"path": "roots"}, destination={"name": "in-cluster", "namespace": "argocd"})


def brief(plan):
    return sorted(" ".join([each["action"], each["kind"], each["name"], *each["risks"]]) for each in plan["changes"])


def failures(plan):
    return [(each["owner"]["name"], each["side"]) for each in plan["errors"]]


def planned(gitops, before, after, *arguments, **options):
    gitops.commit(before)
    write_files(gitops.folder, after)
    return gitops.plan(*arguments, **options)


def chart(**templates):
    files, source = app_files("chart", "shop")
    own = {f"apps/shop/templates/{name}.yaml": text for name, text in templates.items()}
    return shared_files("red") | files | own | {"roots/shop.yaml": [application("shop", source)]}


def templated(kind, field, text):
    return f"apiVersion: v1\nkind: {kind}\nmetadata: {{name: made}}\n{field}:\n  value: {text}\n"
