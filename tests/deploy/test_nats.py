"""Real NATS servers with the shipped configuration, and the bus settings that each overlay gives a service."""

import asyncio
import base64
import binascii
import json
import time

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from kubebus.stack.certificates import certificates
from kubebus.stack.supervisor import Process, listens
from kubebus_runtime.bus.bus import BUS_ERRORS, BusError
from kubebus_runtime.bus.leases import Busy, Leases
from kubebus_runtime.process.settings import ServiceSettings
from tests.deploy.containers import from_pod, nats_servers, pod_host, secret
from tests.deploy.shipped import built, of_kind, tool
from tests.support.services import with_bus
from tests.support.waiting import eventually

# As configuration, these would be a number with a unit and a syntax error.
PASSWORDS = secret("kubebus-nats", {"password": "12k", "route-password": "9e9x"})


def service_settings(host, objects, **changes):
    env = host.process(from_pod(of_kind(objects, "Deployment")[0], objects)).env
    settings = {name.removeprefix("KUBEBUS_").lower(): value for name, value in env.items() if value}
    return ServiceSettings(**{name: value for name, value in settings.items() if name.startswith("nats_")} | changes)


def use_bus(settings):
    """Sets up the streams, stores something, and returns what NATS says about the stream that holds it."""

    async def work(bus):
        await bus.ensure_shared()
        await bus.reports.put("key", b"value")
        return await bus.js.stream_info("KV_kubebus_reports")

    return with_bus(settings, work)


def once_elected(settings):
    try:
        return use_bus(settings)
    except BUS_ERRORS as error:
        raise AssertionError(repr(error)) from None


def test_only_a_client_with_the_password_gets_in(supervisor, tmp_path):
    host, objects = pod_host(tmp_path), [*built("k8s"), PASSWORDS]
    supervisor.start(*nats_servers(host, objects))
    assert use_bus(service_settings(host, objects)).state.messages == 1
    for password in (None, "wrong"):
        with pytest.raises(BusError, match="Authorization Violation"):
            use_bus(service_settings(host, objects, nats_password=password))


def race_for_a_lease(settings, rounds):
    """How many of four rivals get it, in each round. From the second on, it has just been released."""

    async def work(bus):
        winners = []
        for _ in range(rounds):
            rivals = (Leases(bus).acquire("key", holder) for holder in (b"a", b"b", b"c", b"d"))
            answers = await asyncio.gather(*rivals, return_exceptions=True)
            revisions = [each.revision for each in answers if not isinstance(each, Busy)]
            winners.append(len(revisions))
            await Leases(bus).release("key", max(revisions))
        return winners

    return with_bus(settings, work)


def test_three_servers_give_a_lease_to_one_holder_and_carry_on_without_one(supervisor, tmp_path):
    host, objects = pod_host(tmp_path), [*built("k8s/overlays/high-availability"), PASSWORDS]
    servers = nats_servers(host, objects)
    supervisor.start(*servers)
    settings = service_settings(host, objects)
    before = eventually(lambda: once_elected(settings))
    assert before.config.num_replicas == 3
    assert race_for_a_lease(settings, 20) == [1] * 20
    leader = next(each for each in servers if each.name == before.cluster.leader)
    supervisor.stop(leader)
    survivor = next(each for each in servers if each is not leader)
    settings = service_settings(host, objects, nats_url=f"nats://{host.address(survivor.name, 4222)}")
    after = eventually(lambda: once_elected(settings))
    assert after.state.last_seq > before.state.last_seq
    assert after.cluster.leader != leader.name


def test_an_outside_nats_is_reached_with_tls_and_a_credentials_file(supervisor, tmp_path):
    host, files = pod_host(tmp_path), certificates(tmp_path / "pki")
    operator, system, account, user = (Nkey(role) for role in "OAAU")
    unlimited = dict.fromkeys(("subs", "data", "payload"), -1)
    limits = unlimited | dict.fromkeys(("conn", "mem_storage", "disk_storage", "streams", "consumer"), -1)
    address = host.address("outside", 4222)
    config = {
        "listen": address,
        "tls": {"cert_file": str(files.cert), "key_file": str(files.key)},
        "jetstream": {"store_dir": str(tmp_path / "store")},
        "operator": operator.sign(operator, "operator"),
        "system_account": system.public,
        "resolver": "MEMORY",
        "resolver_preload": {
            system.public: operator.sign(system, "account"),
            account.public: operator.sign(account, "account", limits=limits),
        },
    }
    (tmp_path / "nats.conf").write_text(json.dumps(config, indent=2))
    command = [tool("nats-server"), "--config", tmp_path / "nats.conf"]
    supervisor.start(Process("nats", command, tmp_path / "log", listens(int(address.rpartition(":")[2]))))
    blocks = {"NATS USER JWT": account.sign(user, "user", **unlimited), "USER NKEY SEED": user.seed}
    creds = "".join(f"-----BEGIN {name}-----\n{text}\n------END {name}------\n\n" for name, text in blocks.items())
    given = secret("kubebus-external-nats", {"nats.creds": creds, "ca.crt": files.ca.read_text()})
    objects, url = [*built("k8s/overlays/external-nats"), given], f"tls://{address}"

    assert use_bus(service_settings(host, objects, nats_url=url)).state.messages == 1
    with pytest.raises(BusError, match="Authorization Violation"):
        use_bus(service_settings(host, objects, nats_url=url, nats_credentials=None))
    eventually(lambda: "authentication error" in (tmp_path / "log").read_text())
    with pytest.raises(BusError, match="certificate"):
        use_bus(service_settings(host, objects, nats_url=url, nats_ca=certificates(tmp_path / "other").ca))


class Nkey:
    """A NATS identity. `role` is the letter that its public key begins with."""

    def __init__(self, role):
        self._key = Ed25519PrivateKey.generate()
        prefix, seed = ((ord(letter) - ord("A")) << 3 for letter in (role, "S"))
        self.public = _base32(bytes([prefix]) + self._key.public_key().public_bytes_raw())
        self.seed = _base32(bytes([seed | prefix >> 5, (prefix & 31) << 3]) + self._key.private_bytes_raw())

    def sign(self, subject, kind, **claims):
        body = {"iss": self.public, "sub": subject.public, "iat": int(time.time())}
        parts = [{"typ": "JWT", "alg": "ed25519-nkey"}, body | {"nats": {"type": kind, "version": 2} | claims}]
        signed = ".".join(_base64(json.dumps(part).encode()) for part in parts)
        return f"{signed}.{_base64(self._key.sign(signed.encode()))}"


def _base32(data):
    return base64.b32encode(data + binascii.crc_hqx(data, 0).to_bytes(2, "little")).decode().rstrip("=")


def _base64(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
