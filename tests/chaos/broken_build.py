"""`kubebus`, with one safeguard taken out: `python -m tests.chaos.broken_build lease|reports run SERVICE`."""

import sys

from kubebus.main import main
from kubebus_runtime.bus.leases import Holder
from kubebus_runtime.controller.handler import Handler

SAFEGUARDS = {"lease": (Holder, "acquire"), "reports": (Handler, "_store_report")}


async def _do_nothing(*_):
    return True


if __name__ == "__main__":
    owner, method = SAFEGUARDS[sys.argv.pop(1)]
    assert hasattr(owner, method)
    setattr(owner, method, _do_nothing)
    main()
