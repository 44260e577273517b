"""Mail, sign-in and free settings, as Ruby reads them from a Sidekiq Pod's files."""

import json

import pytest

from kubebus_appserver.objects import CONFIG_MAP, SECRET
from kubebus_engine import merge_patch
from tests.appserver.boot import AWKWARD, Pod
from tests.appserver.everything import EVERYTHING, harness, workloads

LINES = [*(text for text in AWKWARD if text.isprintable()), "#$x #@x #{x}", "it's a \\"]


@pytest.fixture
def sidekiq(tmp_path):
    def start(config, secrets=None):
        run = harness(merge_patch(EVERYTHING, {"appConfig": config}), secrets).run()
        assert run.condition.reason == "Migrating", run.condition
        return Pod(workloads(run)["sidekiq"], run.list(SECRET) + run.list(CONFIG_MAP), tmp_path)

    return start


def test_secrets_and_users_text_come_out_as_they_went_in(sidekiq):
    password, line = " ".join(AWKWARD), " ".join(LINES)
    provider = {"name": "saml", "args": {text: [text] for text in AWKWARD}}
    free = {"gitlab": {"time_zone": password}, "extra": {text: [text, {text: 1e-07}] for text in [*AWKWARD, "on"]}}
    config = {
        "smtp": {"address": line, "domain": line},
        "email": {"displayName": line},
        "ldap": {"servers": {"main": {"userFilter": line}}},
        "gitlabYml": free,
    }
    secrets = {
        "mail-login": {"username": f"{password}\n", "password": f"{password}\n"},
        "ldap-login": {"password": f"{password}\n"},
        "oidc": {
            "provider": "\ufeff"
            + json.dumps(provider, ensure_ascii=False).replace("\x85", "\\N").replace("\u2028", "\\L")
        },
    }
    started = sidekiq(config, secrets)
    mail, settings = started.mail("sidekiq"), started.rails("sidekiq")["gitlab.yml"]

    assert [mail[name] for name in ("address", "domain", "user_name", "password")] == [line, line, password, password]
    assert settings["ldap"]["servers"] == {
        "main": {"host": "ldap.example.com", "encryption": "start_tls", "user_filter": line, "password": password}
    }
    assert settings["omniauth"]["providers"] == [provider]
    assert settings["extra"] == free["extra"]
    assert settings["gitlab"] == {
        "host": "code.example.com",
        "https": True,
        "port": 443,
        "ssh_host": "code.example.com",
        "email_from": "gitlab@code.example.com",
        "email_reply_to": "noreply@code.example.com",
        "email_display_name": line,
        "email_subject_suffix": "",
        "time_zone": password,
    }


@pytest.mark.parametrize(
    ("security", "flags"),
    [
        ("starttls", {"tls": False, "enable_starttls": True}),
        ("tls", {"tls": True, "enable_starttls_auto": False}),
        ("none", {"tls": False, "enable_starttls_auto": False}),
    ],
)
def test_a_relay_with_no_login_needs_no_secret(sidekiq, security, flags):
    started = sidekiq({"smtp": {"authentication": None, "security": security}}, {"mail-login": None})
    assert started.mail("sidekiq") == {
        "delivery_methods": [":smtp", ":smtp"],
        "address": "mail.example.com",
        "port": 587,
        **flags,
        "openssl_verify_mode": "peer",
        "ca_file": "/etc/ssl/certs/ca-certificates.crt",
        "open_timeout": 30,
        "read_timeout": 60,
    }


def test_sign_in_and_proxies_have_gitlabs_own_names(sidekiq):
    config = {
        "smtp": {"authentication": {"method": "cram_md5"}},
        "omniauth": {"autoLinkUser": ["openid_connect"], "allowBypassTwoFactor": True},
        "ldap": {"preventSignIn": True},
        "trustedProxies": ["10.0.0.0/8", "::1"],
    }
    started = sidekiq(config)
    settings = started.rails("sidekiq")["gitlab.yml"]
    assert settings["omniauth"] == {
        "enabled": True,
        "providers": [{"name": "openid_connect", "args": {"client_options": {"secret": "change-me-oidc"}}}],
        "allow_single_sign_on": ["saml"],
        "block_auto_created_users": True,
        "auto_link_user": ["openid_connect"],
        "sync_profile_attributes": ["email"],
        "allow_bypass_two_factor": True,
    }
    assert (settings["ldap"]["prevent_ldap_sign_in"], settings["gitlab"]["trusted_proxies"]) == (
        True,
        ["10.0.0.0/8", "::1"],
    )
    assert started.mail("sidekiq")["authentication"] == ":cram_md5"
