import pytest

from tests.support import mirrors


@pytest.fixture(scope="session")
def mirror_crd(cluster):
    mirrors.install(cluster)


@pytest.fixture(scope="module")
def worker(mirror_crd, run_worker):
    return run_worker(mirrors.WORKER, mirrors.ENV)
