"""The config files. They hold no secret, only tags with which the images read each one from its file at start-up."""

from collections.abc import Collection
from functools import cache
from importlib.resources import files

from kubebus_appserver.fields import versions
from kubebus_appserver.models import GitLab, Provider
from kubebus_appserver.objects import CONFIG_MAP, METRICS, WORKHORSE, labels, new_object
from kubebus_appserver.secrets import credentials
from kubebus_runtime import Manifest
from kubebus_templates import Functions, render

BLACKOUT_SECONDS = 10
_RAILS_FILES = ("cable.yml.erb", "database.yml.erb", "gitlab.yml.erb", "resque.yml.erb")
_WORKHORSE_FILES = ("workhorse-config.toml.tpl",)


def config_maps(gitlab: GitLab, paths: Collection[str], annotations: dict[str, str]) -> list[Manifest]:
    """`paths` are those of the secret files that the Pod will have. `annotations` go on the Rails ConfigMap."""
    values = _values(gitlab, paths)

    def config_map(part: str, names: tuple[str, ...], annotations: dict[str, str]) -> Manifest:
        data = {name: render(_template(name), values, functions=Functions.SPRIG) for name in names}
        return new_object(CONFIG_MAP, gitlab.name_of(part), labels(gitlab), annotations, data=data)

    return [config_map("rails", _RAILS_FILES, annotations), config_map("workhorse", _WORKHORSE_FILES, {})]


@cache
def _template(name: str) -> str:
    folder = files("kubebus_appserver.manifests") / "templates"
    return "".join((folder / f"{part}.tmpl").read_text(encoding="utf-8") for part in ("tags", name))


def _values(gitlab: GitLab, paths: Collection[str]) -> Manifest:
    spec, url, store = gitlab.spec, gitlab.url, gitlab.spec.app_config.object_store

    def address(provider: Provider, port: int) -> Manifest:
        service = provider.service
        host = f"{service.name}.{service.namespace or gitlab.metadata.namespace}.svc"
        return {"host": host, "port": service.port or port}

    buckets = {name: destination.bucket_name if destination else "" for name, destination in store.destinations}
    buckets["terraform_state"] = buckets.pop("terraform_states")
    # Before 17.0, secure files need their own object_store block. Giving any other type one would make
    # GitLab ignore the shared block.
    own_block = "ci_secure_files" if gitlab.version < versions.SHARED_SECURE_FILES else None
    return {
        "url": {"host": url.host, "https": url.https, "port": url.port, "path": url.path},
        "postgres": address(spec.postgresql.provider, 5432)
        | {"database": spec.postgresql.database, "hasUsername": credentials.POSTGRES_USERNAME in paths},
        "redis": address(spec.redis.provider, 6379)
        | {"hasUsername": credentials.REDIS_USERNAME in paths, "hasPassword": credentials.REDIS_PASSWORD in paths},
        "gitaly": address(spec.repository.provider, 8075),
        "aws": {"region": store.provider.aws.region, "endpoint": store.provider.aws.endpoint or ""},
        "storage": [
            {"key": key, "bucket": bucket, "ownBlock": bool(bucket) and key == own_block}
            for key, bucket in buckets.items()
        ],
        "ports": {"workhorse": WORKHORSE.number, "metrics": METRICS.number},
        "blackoutSeconds": BLACKOUT_SECONDS,
    }
