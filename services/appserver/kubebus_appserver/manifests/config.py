"""The config files. They hold no secret, only tags with which the images read each one from its file at start-up."""

from collections.abc import Collection
from functools import cache
from importlib.resources import files

from kubebus_appserver.manifests.gitlab_yml import gitlab_yml
from kubebus_appserver.manifests.smtp import SMTP_FILE, smtp_settings
from kubebus_appserver.models import GitLab
from kubebus_appserver.objects import CONFIG_MAP, WORKHORSE, labels, new_object
from kubebus_appserver.secrets import credentials
from kubebus_runtime import Manifest
from kubebus_templates import Functions, render

_RAILS_FILES = ("cable.yml.erb", "database.yml.erb", "resque.yml.erb")
_WORKHORSE_FILES = ("workhorse-config.toml.tpl",)


def config_maps(gitlab: GitLab, paths: Collection[str], annotations: dict[str, str]) -> list[Manifest]:
    """`paths` are those of the secret files that the Pod will have. `annotations` go on the Rails ConfigMap."""
    values = _values(gitlab, paths)

    def rendered(names: tuple[str, ...]) -> dict[str, str]:
        return {name: render(_template(name), values, functions=Functions.SPRIG) for name in names}

    rails = rendered(_RAILS_FILES) | {"gitlab.yml.erb": gitlab_yml(gitlab)}
    if smtp := gitlab.spec.app_config.smtp:
        rails[SMTP_FILE] = smtp_settings(smtp)
    return [
        new_object(CONFIG_MAP, gitlab.name_of("rails"), labels(gitlab), annotations, data=dict(sorted(rails.items()))),
        new_object(CONFIG_MAP, gitlab.name_of("workhorse"), labels(gitlab), data=rendered(_WORKHORSE_FILES)),
    ]


@cache
def _template(name: str) -> str:
    folder = files("kubebus_appserver.manifests") / "templates"
    return "".join((folder / f"{part}.tmpl").read_text(encoding="utf-8") for part in ("tags", name))


def _values(gitlab: GitLab, paths: Collection[str]) -> Manifest:
    spec, aws = gitlab.spec, gitlab.spec.app_config.object_store.provider.aws
    return {
        "postgres": gitlab.address_of(spec.postgresql.provider, 5432)
        | {"database": spec.postgresql.database, "hasUsername": credentials.POSTGRES_USERNAME in paths},
        "redis": gitlab.address_of(spec.redis.provider, 6379)
        | {"hasUsername": credentials.REDIS_USERNAME in paths, "hasPassword": credentials.REDIS_PASSWORD in paths},
        "aws": {"region": aws.region, "endpoint": aws.endpoint or ""},
        "ports": {"workhorse": WORKHORSE.number},
    }
