"""`pytest --fast`: only the tests that need no server and no download.

No test carries a marker. One that uses the shared stack is deselected by its fixtures. Any other is left out at the
moment when it asks for a downloaded program or starts a server. A download by another route fails the test.
"""

import ipaddress
import os
import socket
import sys

import pytest

from kubebus.stack import programs
from kubebus.stack.supervisor import Supervisor

REAL_INSTALL = programs.cached_install
_SERVER_FIXTURES = {"stack", "container_nats_url", "browser"}
_LEFT_OUT = "left out of the fast tests"
# For child processes, which the audit hook does not see. No folder can be made below /dev/null.
_OFFLINE = {"KUBEBUS_CACHE_DIR": f"{os.devnull}/fast-tests-may-not-download", "UV_OFFLINE": "1", "PIP_NO_INDEX": "1"}


def leave_out(what):
    pytest.skip(f"{_LEFT_OUT}: it needs {what}", allow_module_level=True)


def was_left_out(report):
    return report.skipped and _LEFT_OUT in str(report.longrepr)


def refuse_remote_connections(event, arguments):
    """An audit hook. It runs before the connection is attempted."""
    if event == "socket.connect" and arguments[0].family in (socket.AF_INET, socket.AF_INET6):
        host = arguments[1][0]
        try:
            is_local = ipaddress.ip_address(host).is_loopback
        except ValueError:
            is_local = host == "localhost"
        if not is_local:
            pytest.fail(f"a fast test may not connect to {host}")


class FastTests:
    """The pytest plugin."""

    def pytest_sessionstart(self):
        os.environ.update(_OFFLINE)
        sys.addaudithook(refuse_remote_connections)
        programs.cached_install = lambda name, *_: leave_out(name)
        Supervisor.start = lambda *_: leave_out("a server")

    def pytest_collection_modifyitems(self, config, items):
        config.hook.pytest_deselected(items=[item for item in items if _needs_server(item)])
        items[:] = [item for item in items if not _needs_server(item)]

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report):
        return ("left out", "", "LEFT OUT") if was_left_out(report) else None


def _needs_server(item):
    return not _SERVER_FIXTURES.isdisjoint(item.fixturenames)
