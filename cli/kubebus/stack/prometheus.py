"""The stack's Prometheus. It finds the services in a file that follows them as they come and go."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit

from kubebus.stack.control_plane import ControlPlane
from kubebus.stack.programs import program
from kubebus.stack.state import State, write_private
from kubebus.stack.supervisor import Process, answers
from kubebus_engine import Manifest, dump_yaml


class Prometheus:
    def __init__(self, stack_folder: Path, state: State, plane: ControlPlane) -> None:
        self._folder = stack_folder / "prometheus"
        self._log = stack_folder / "logs" / "prometheus.log"
        self._state = state
        self._plane = plane
        self._address = f"127.0.0.1:{state.port('prometheus')}"
        self.url = f"http://{self._address}"

    def process(self) -> Process:
        command: list[str | Path] = [
            program("prometheus"),
            f"--config.file={write_private(self._folder / 'prometheus.yml', dump_yaml(self._config()))}",
            f"--web.listen-address={self._address}",
            f"--storage.tsdb.path={self._folder / 'data'}",
            "--storage.tsdb.retention.time=1d",
            "--log.level=warn",
        ]
        ready = answers(f"{self.url}/-/ready")
        return Process("prometheus", command, self._log, ready, {"PATH": os.defpath}, stop_seconds=5)

    def follow(self, processes: Iterable[Process]) -> None:
        targets = [
            {"targets": [urlsplit(each.metrics_url).netloc], "labels": {"service": each.name}}
            for each in processes
            if each.metrics_url
        ]
        write_private(self._folder / "services.json", json.dumps(targets, indent=2))

    def _config(self) -> Manifest:
        files = self._plane.certificates
        trust = {"ca_file": str(files.ca)}
        # These two have thousands of series, and no dashboard of ours needs them fresh.
        slow = {"scheme": "https", "scrape_interval": "30s"}
        jobs = [
            {"job_name": "kubebus", "file_sd_configs": [{"files": ["services.json"]}]},
            {"job_name": "kubebus-sync", "file_sd_configs": [{"files": ["sync*.json"]}]},  # written by the user
            _job("prometheus", self.url) | {"scrape_interval": "30s"},
            _job("etcd", self._plane.etcd_url)
            | slow
            | {"tls_config": trust | {"cert_file": str(files.cert), "key_file": str(files.key)}},
            _job("kube-apiserver", self._plane.server())
            | slow
            | {"tls_config": trust, "authorization": {"credentials": self._state.secret("admin")}},
        ]
        return {"global": {"scrape_interval": "2s"}, "scrape_configs": jobs}


def _job(name: str, url: str) -> Manifest:
    return {"job_name": name, "static_configs": [{"targets": [urlsplit(url).netloc]}]}
