import base64
import re

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from kubebus_appserver.secrets import keys
from kubebus_engine import load_yaml


def test_fresh_keys_have_the_forms_that_rails_needs():
    text = keys.complete_rails_secrets("", False)
    made = load_yaml(text)["production"]
    bases = {made[f"{name}_key_base"] for name in ("secret", "otp", "db", "encrypted_settings")}
    assert [bool(re.fullmatch("[0-9a-f]{128}", each)) for each in bases] == [True] * 4
    for name in ("openid_connect", "ci_jwt"):
        assert load_pem_private_key(made[f"{name}_signing_key"].encode(), None).key_size == 2048
    [primary], [deterministic] = (made[f"active_record_encryption_{name}_key"] for name in ("primary", "deterministic"))
    for each in (primary, deterministic, made["active_record_encryption_key_derivation_salt"]):
        assert re.fullmatch("[A-Za-z0-9]{32}", each)
    assert keys.complete_rails_secrets(text, False) == text
    assert len(base64.b64decode(keys.complete_workhorse_secret("", False), validate=True)) == 32
    assert re.fullmatch("[A-Za-z0-9]{64}", keys.complete_token("", False))


@pytest.mark.parametrize(
    "text",
    [
        "production:\n  db_key_base: 0123e45\n  otp_key_base:\n",
        "\ufeff---\r\nproduction:\r\n    db_key_base: 0123e45\r\n",
        '{"production": {"db_key_base": 0123e45}}',
        "base: &base\n  db_key_base: 0123e45\nproduction:\n  <<: *base\n",
    ],
)
def test_an_existing_key_keeps_its_spelling(text):
    completed = keys.complete_rails_secrets(text, True)
    assert re.findall(r'\bdb_key_base"?: (\S+)', completed) == ["0123e45"]
    assert [bool(value) for value in load_yaml(completed)["production"].values()] == [True] * 9


@pytest.mark.parametrize("text", ["production: [hunter2", "hunter2", "production: hunter2", "db_key_base: hunter2"])
def test_an_unusable_file_is_refused_without_being_quoted(text):
    with pytest.raises(ValueError, match=r"YAML|production") as raised:
        keys.complete_rails_secrets(text, False)
    assert "hunter2" not in str(raised.value)
