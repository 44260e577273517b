import pytest

from kubebus_appserver.models import GitLab
from kubebus_appserver.reconcile.migrations import read_history
from kubebus_appserver.reconcile.restore import wait_for_restored_secrets
from kubebus_runtime import Halt, Reader
from kubebus_runtime.offline.simulation import Simulation
from tests.appserver.gitlabs import inputs, secret

LONG_AGO, NOT_YET = "2020-01-01T00:00:00Z", "2999-01-01T00:00:00Z"


async def check(gitlab_created, rails_created):
    annotations = {"gitlab.com/migrated-version": "16.11.2", "kubebus.dev/deployed-uid": "old"}
    root = inputs(metadata={"uid": "new", "creationTimestamp": gitlab_created, "annotations": annotations})[-1]
    rails = secret("forge-rails-secret", {"secrets.yml": "production: {db_key_base: a}"})
    rails["metadata"]["creationTimestamp"] = rails_created
    cluster, gitlab = Simulation(), GitLab.parse(root)
    cluster.put(rails)
    reader = Reader(cluster, gitlab.key)
    return await wait_for_restored_secrets(gitlab, await read_history(gitlab, reader), reader)


@pytest.mark.parametrize("created", [(NOT_YET, LONG_AGO), (LONG_AGO, NOT_YET)])
async def test_the_other_secrets_get_time_to_follow_the_rails_secret(created):
    with pytest.raises(Halt, match="restored without Secret forge-workhorse-secret") as halted:
        await check(*created)
    assert halted.value.requeue_after > 0


async def test_a_backup_of_the_rails_secret_alone_is_enough():
    assert await check(LONG_AGO, LONG_AGO) is None
