"""Steps in between the writes of passes that run in this process."""

import contextlib
from unittest import mock

from kubebus_runtime.reconcile.wrappers import Fenced


@contextlib.contextmanager
def before_each_write(act):
    """`act` gets the object that is about to be written. If it raises, the write is not sent."""
    send_write = Fenced.around_write

    async def around_write(cluster, target, send):
        act(target)
        return await send_write(cluster, target, send)

    with mock.patch.object(Fenced, "around_write", around_write):
        yield
