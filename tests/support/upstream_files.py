"""Other projects' CRDs and fixtures. They are not ours to ship, so `upstream.yaml` pins them and they are fetched."""

import functools
import hashlib
import http.client
import urllib.request
from pathlib import Path

from kubebus.stack import programs
from kubebus_engine import load_yaml

BESIDE = Path(__file__).resolve().parents[3] / "shared" / "upstream"
PINS = Path(__file__).with_name("upstream.yaml")
SERVER = "https://raw.githubusercontent.com"


class UpstreamMissing(Exception):
    """A test that raises it is skipped."""


def upstream_folder(name):
    """`crds`, `gateway-api` or `health`: from beside the checkout if it is there, and otherwise from the cache."""
    found = _folder_or_problem(name)
    if isinstance(found, str):
        raise UpstreamMissing(found)
    return found


def pinned(name):
    """The URL and sha256 of each file in that folder."""
    return {
        Path(ours).relative_to(name): (f"{SERVER}/{commit}/{theirs}", sha256)
        for commit, files in load_yaml(PINS.read_text()).items()
        for ours, (theirs, sha256) in files.items()
        if Path(ours).is_relative_to(name)
    }


@functools.cache  # so that only one test waits for a server that does not answer
def _folder_or_problem(name):
    if (BESIDE / name).is_dir():
        return BESIDE / name
    files = pinned(name)
    digest = hashlib.sha256(repr(files).encode()).hexdigest()[:8]
    try:
        return programs.cached_install(f"upstream-{name}-{digest}", "GitHub", functools.partial(_fetch, files))
    except UpstreamMissing as error:
        return (
            f"{error}. Allow that host (HTTPS_PROXY is obeyed), "
            f"or put the files that {PINS} lists under {name}/ into {BESIDE / name}"
        )


def _fetch(files, folder):
    for path, (url, sha256) in files.items():
        try:
            with urllib.request.urlopen(url, timeout=20) as response:
                content = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise UpstreamMissing(f"cannot fetch {url}: {error}") from None
        if hashlib.sha256(content).hexdigest() != sha256:
            raise ValueError(f"{url} does not have the sha256 that {PINS} gives")
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
