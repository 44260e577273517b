"""A chart entry's options as helm 4 flags. Each value is joined to its flag, so it cannot become another."""

from kubebus_engine.client.protocol import Capabilities
from kubebus_helm_template.fields.charts import Options
from kubebus_helm_template.helm.releases import FINGERPRINT
from kubebus_helm_template.inputs import fields

_STEPS = 5  # helm's timeout bounds each of them: hooks, waiting, hooks, and a rollback's
_SPARE_SECONDS = 60


def deadline_of(options: Options) -> float:
    """How many seconds one helm process may take."""
    return _STEPS * fields.seconds(options.timeout) + _SPARE_SECONDS


def upgrade_flags(options: Options, fingerprint: str, *, installing: bool) -> list[str]:
    """For `helm install` if `installing`, and otherwise for `helm upgrade`."""
    install, upgrade = options.install_options, options.upgrade_options
    operation = install if installing else upgrade
    replacing = upgrade.force and not installing
    switches = {
        "--server-side=true": not replacing,
        "--force-conflicts": not replacing,
        "--server-side=false": replacing,
        "--force-replace": replacing,
        "--wait=legacy": options.wait or options.atomic,
        "--wait-for-jobs": options.wait_for_jobs,
        "--rollback-on-failure": options.atomic,
        "--skip-crds": options.skip_crds,
        "--skip-schema-validation": options.skip_schema_validation,
        "--disable-openapi-validation": options.disable_openapi_validation,
        "--dependency-update": options.dependency_update,
        "--no-hooks": options.disable_hooks or operation.disable_hooks,
        "--take-ownership": operation.take_ownership,
        f"--description={options.description}": bool(options.description),
        "--render-subchart-notes": upgrade.sub_notes,
    }
    if installing:
        switches |= {"--replace": True, "--create-namespace": install.create_namespace}
    else:
        switches |= {
            "--reset-values": not upgrade.keeps_old_values,
            "--reuse-values": upgrade.keeps_old_values and upgrade.reuse_values,
            "--reset-then-reuse-values": upgrade.keeps_old_values and not upgrade.reuse_values,
            "--cleanup-on-fail": upgrade.cleanup_on_fail,
            f"--history-max={max(1, upgrade.max_history)}": True,
        }
    labels = [f"--labels={name}={value}" for name, value in (options.labels | {FINGERPRINT: fingerprint}).items()]
    return [f"--timeout={options.timeout}", *labels, *_on(switches)]


def template_flags(options: Options, capabilities: Capabilities) -> list[str]:
    version = capabilities.kube_version  # with any vendor's suffix, which templates see in a real install too
    switches = {
        "--skip-schema-validation": options.skip_schema_validation,
        "--dependency-update": options.dependency_update,
        f"--kube-version={version}": bool(version),
    }
    return _on(switches) + [f"--api-versions={each}" for each in capabilities.api_versions]


def uninstall_flags(options: Options) -> list[str]:
    uninstall = options.uninstall_options
    switches = {
        "--wait=legacy": options.wait,
        "--no-hooks": options.disable_hooks or uninstall.disable_hooks,
        "--keep-history": uninstall.keep_history,
    }
    always = [f"--timeout={options.timeout}", f"--cascade={uninstall.deletion_propagation}", "--ignore-not-found"]
    return always + _on(switches)


def _on(switches: dict[str, bool]) -> list[str]:
    return [flag for flag, on in switches.items() if on]
