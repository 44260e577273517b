"""Every object that one GitLab should have."""

from collections.abc import Sequence
from dataclasses import dataclass

from kubebus_appserver.components.appserver import appserver
from kubebus_appserver.components.migrations import job, migrations
from kubebus_appserver.components.shell import shell, shell_config, shell_service
from kubebus_appserver.components.sidekiq import sidekiq
from kubebus_appserver.fields.workloads import Workload
from kubebus_appserver.manifests.ingress import ingress
from kubebus_appserver.manifests.pod import Component, PodInputs, patched, pod_template
from kubebus_appserver.manifests.service import service
from kubebus_appserver.manifests.workload import deployment, scaling
from kubebus_appserver.secrets.credentials import SecretFile
from kubebus_runtime import Manifest


@dataclass(frozen=True)
class Inventory:
    config_maps: list[Manifest]
    deployments: list[Manifest]
    job: Manifest
    services: list[Manifest]
    ingress: Manifest
    scaling: list[Manifest]


def render_inventory(inputs: PodInputs, host_keys: Sequence[SecretFile]) -> Inventory:
    gitlab, spec = inputs.gitlab, inputs.gitlab.spec
    config_maps, services = list(inputs.config), [service(gitlab)]
    workloads: dict[str, tuple[Component, Workload]] = {"appServer": (appserver(inputs), spec.app_server)}
    if spec.sidekiq:
        workloads["sidekiq"] = sidekiq(inputs, spec.sidekiq), spec.sidekiq
    if spec.shell:
        config_maps.append(config := shell_config(gitlab, host_keys))
        services.append(shell_service(gitlab, spec.shell))
        workloads["shell"] = shell(inputs, spec.shell, config, host_keys), spec.shell
    migration = migrations(inputs)
    enabled = [migration, *(component for component, _ in workloads.values())]

    deployments: list[Manifest] = []
    scalers: list[Manifest] = []
    for field, (component, options) in workloads.items():
        shared = pod_template(inputs, component, enabled)
        template = patched(gitlab, component, shared, options.pod_template, f"spec.{field}.podTemplate")
        deployments.append(deployment(gitlab, component.name, options, template))
        scalers += scaling(gitlab, component.name, options)
    migration_job = job(gitlab, pod_template(inputs, migration, enabled), deployments[0]["spec"]["template"]["spec"])
    return Inventory(config_maps, deployments, migration_job, services, ingress(gitlab), scalers)
