"""A bad Secret never replaces a good one."""

from datetime import UTC, datetime, timedelta

import pytest
import trustme

from kubebus_engine import merge_patch
from kubebus_routes.models import ROUTE, SECRET
from kubebus_runtime import mounted_files
from tests.routes.certificates import PUBLIC_CA, ca_text, pair
from tests.routes.tenants import CA, CERTIFICATE, DELEGATED, DIRECT, KEY, UI, public_secret
from tests.routes.world import OWN, SITE, World

NOW, DAY = datetime.now(UTC), timedelta(days=1)
NEW, RSA = pair(), pair(key_type=trustme.KeyType.RSA)


def served(world):
    if world.status("mode") == "direct":
        return tuple(
            world.get(ROUTE, UI, "spec", "tls", name) for name in ("certificate", "key", "destinationCACertificate")
        )
    public, ca = (mounted_files(world.get(SECRET, name)) for name in (UI, "managed-central-ca"))
    return public["tls.crt"].decode(), public["tls.key"].decode(), ca["tls.crt"].decode()


@pytest.mark.parametrize("mode", [DIRECT, DELEGATED])
@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        (("junk", "junk"), "has no PEM certificate in tls.crt"),
        (("", ""), "has no PEM certificate"),
        ((NEW.key, NEW.certificate), "has no PEM certificate"),
        ((NEW.certificate, KEY), "not that of the first certificate"),
        ((NEW.certificate, RSA.key), "not that of the first certificate"),
        ((ca_text(PUBLIC_CA) + NEW.certificate, NEW.key), "not that of the first certificate"),
        ((NEW.certificate[:300], NEW.key), "cut short"),
        ((NEW.certificate.replace("MII", "MIJ", 1), NEW.key), "cannot be read"),
        ((NEW.certificate, NEW.key + NEW.certificate), "and nothing else"),
        (pair(not_before=NOW - 2 * DAY, not_after=NOW - DAY), "has expired"),
        (pair(not_before=NOW + DAY), "not valid yet"),
        (pair("other.example.org"), f"is not for {SITE.ui_host}"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_pair_is_named_and_the_ca_still_rotates(mode, bad, problem):
    world, new_ca = World(values=mode), ca_text()
    world.apply(public_secret(*bad, namespace=OWN), SITE.ca_secret(new_ca))
    assert (served(world), world.condition.reason) == ((CERTIFICATE, KEY, new_ca), "InvalidSecret")
    assert world.condition.message.startswith(f"Secret {OWN}/public ")
    assert problem in world.condition.message


@pytest.mark.parametrize("mode", [DIRECT, DELEGATED])
@pytest.mark.parametrize("bad", ["junk", KEY, CA[:200]], ids=["junk", "a key", "cut short"])
def test_a_bad_ca_is_named_and_the_pair_still_rotates(mode, bad):
    world = World(values=mode).apply(public_secret(*NEW, namespace=OWN), SITE.ca_secret(bad))
    assert served(world) == (*NEW, CA)
    assert world.condition.message.startswith(f"Secret {SITE.namespace}/central-tls ")


@pytest.mark.parametrize(
    "good",
    [
        RSA,
        tuple(text.replace("\n", "\r\n") for text in NEW),
        tuple(f"Bag Attributes\n{text.strip()}" for text in NEW),
        (NEW.certificate + ca_text(PUBLIC_CA), NEW.key),
        (NEW.certificate + NEW.key, NEW.key),
        pair(SITE.ui_host),
    ],
    ids=["RSA", "CRLF", "with a heading", "a chain", "with its key", "for one host"],
)
def test_a_pair_as_people_save_it_is_served(good):
    world = World().apply(public_secret(*good, namespace=OWN))
    assert (served(world), world.condition.reason) == ((*good, CA), "Reconciled")


def test_a_flip_gives_the_chart_what_is_being_served():
    assert served(World().apply(public_secret("junk", "junk", namespace=OWN)).configure(DELEGATED)) == (
        CERTIFICATE,
        KEY,
        CA,
    )


def test_junk_does_not_replace_the_routers_own_certificate():
    world = World(SITE.tenant(uiEndpoint={"tlsSecretName": None}), public_secret("junk", "junk", namespace=OWN))
    assert served(world.apply(SITE.tenant())) == (None, None, CA)


def test_a_new_tenant_gets_what_there_is_and_the_routers_verdict():
    world = World(public_secret("junk", "junk", namespace=OWN))
    assert (served(world), world.condition.reason) == (("junk", "junk", CA), "ExtendedValidationFailed")
    assert world.apply(public_secret(namespace=OWN)).condition.reason == "Reconciled"


@pytest.mark.parametrize("key", ["cert.pem", "tls.crt"])
def test_a_ca_that_did_not_sign_the_services_certificate_is_held_back(key):
    def secret(ca, signer):
        chain = signer.issue_cert("central").cert_chain_pems[0].bytes()
        return merge_patch(SITE.ca_secret(ca_text(ca)), {"stringData": {key: chain.decode()}})

    old, new = trustme.CA(), trustme.CA()
    world = World().apply(secret(old, old)).apply(secret(new, old))
    assert (served(world)[2], "did not sign" in world.condition.message) == (ca_text(old), True)
    assert (served(world.apply(secret(new, new)))[2], world.condition.reason) == (ca_text(new), "Reconciled")
