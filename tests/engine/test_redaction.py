"""Secret values in other programs' messages: nothing of them gets out, and the rest stays readable."""

import json
import string
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubebus.stack.programs import program
from kubebus_engine import redact
from kubebus_engine.core.redaction import MASK
from kubebus_engine.core.secrets import secret_values
from tests.application.manifests import secret

KUBECONFIG = """apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: LS0tLS1CRUdJTiBDRVJU
    server: https://10.0.0.1:6443
  name: production
users:
- user:
    token: k3Jd8sPq0aLx7VbN
"""


def shown(text, *values):
    return redact(text, values).replace(MASK, "█")


@pytest.mark.parametrize(
    ("value", "text", "expected"),
    [
        ("*MARKERthree", "unknown anchor 'MARKERthree' referenced", "unknown anchor '█' referenced"),
        ("*ab", "can't find anchor 'ab'", "can't find anchor '█'"),
        ("swordfish-1", "cannot unmarshal !!str `swordfi...` into int", "cannot unmarshal !!str `█` into int"),
        ("pg://jo:w0rd/x@db", 'invalid port ":w0rd" after host', 'invalid port "█" after host'),
        ("red fox ran far", "no such user: fox ran far.", "no such user: █."),
        ("hunter2-dragon", "lookup dragon: no such host", "lookup █: no such host"),
        ("Tr0ub4dor&3", "name app-tr0ub4dor is taken", "name app-█ is taken"),
        ("hunter2", "no bucket myhunter2s", "no bucket █"),
        ("a<b>&c", r'body {"p":"a\u003cb\u003e\u0026c"}', 'body {"p":"█"}'),
        ("p@s/s w", "GET /?key=p%40s%2Fs%20w failed", "GET /?key=█ failed"),
        ("hunter2", "bad data aHVudGVyMg==", "bad data █"),
        ("it's\tme", r"KeyError: it's\tme", "KeyError: █"),
        ("first line\nsecond dragon\n", "near second dragon, or dragon", "near █, or █"),
        ("admin", "user admin is no administrator", "user █ is no administrator"),
        ("x7Q", "not a key x7Q at all", "not a key █ at all"),
        ("1", 'Invalid value: 1: want {Value:1} or "1", not 1.1', 'Invalid value: █: want {Value:█} or "█", not 1.1'),
        ("a: 1\nb: *dragon\n", "key 'b': unknown anchor 'dragon'", "key 'b': unknown anchor '█'"),
        (KUBECONFIG, "token k3Jd8sPq0a... has expired", "token █... has expired"),
    ],
)
def test_values_and_their_parts_are_masked(value, text, expected):
    assert shown(text, value) == expected


@pytest.mark.parametrize(
    "value", ["1", "2", "a", "e", "on", "art", "1.2", "true", "stall", " ", "-", "replicas: 1", KUBECONFIG]
)
@pytest.mark.parametrize(
    "text",
    [
        'cannot install chart 1.2.1: 1 error occurred: a.yaml:1:2: line 1: "replicas" is true on a cluster',
        "cannot reach the API server at https://10.0.0.1:6443: [SSL: CERTIFICATE_VERIFY_FAILED] bad certificate",
    ],
)
def test_what_is_in_a_message_by_chance_stays(value, text):
    assert shown(text, value) == text


def test_the_masks_do_not_tell_which_short_value_it_is():
    text = 'chart 1.2.1 in "web": replicas=3, tier "2", status: 404'
    assert {shown(text, digit) for digit in string.digits} == {
        'chart 1.2.1 in "web": replicas=█, tier "█", status: 404'
    }


@given(st.text(string.ascii_letters + string.digits + string.punctuation, min_size=8, max_size=60), st.data())
def test_no_run_of_eight_characters_gets_out(password, data):
    start = data.draw(st.integers(0, len(password) - 8))
    part = password[start : data.draw(st.integers(start + 8, len(password)))].replace("+", "#")
    padding = data.draw(st.sampled_from(["", "… " * 600]))
    assert shown(f"{padding}«{part}»", password.replace("+", "#")) == f"{padding}«█»"


@pytest.mark.parametrize(
    ("template", "password", "expected"),
    [
        ("{{ .Values.p }}", "*MARKERthree", "unknown anchor '█' referenced"),
        ("{{ .Values.p }}", "!!int dragon", "cannot decode !!str `█` as a !!int"),
        ("{{ .Values.p }}", "{[MARK, er]: x}", '{"█", "█"}'),
        ("{{ fail (upper .Values.p) }}", "Secret-pass", "): █\n"),
        ("{{ mustFromJson .Values.p }}", "Zsecret", "invalid character '█' looking"),
        ('{{ mustToDate "2006" .Values.p }}', 'é"<x>é', 'parsing time "█" as "2006"'),
        ('{{ fail (print "chart " .Chart.Version " is too old") }}', "1", "a.yaml:1:6): chart 1.2.1 is too old"),
    ],
)
def test_the_errors_of_real_helm(tmp_path, template, password, expected):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: demo, version: 1.2.1}")
    (tmp_path / "templates/a.yaml").write_text(f"p: {template}\n")
    (tmp_path / "values.yaml").write_text(json.dumps({"p": password}))
    done = subprocess.run(
        [program("helm"), "template", tmp_path], env={"HOME": tmp_path}, capture_output=True, text=True
    )
    assert expected in shown(done.stderr, password)


@pytest.mark.parametrize("value", ["http", "https", "https://jo:w0rd@db.internal", "http://git.internal/a", KUBECONFIG])
def test_a_urls_scheme_is_no_secret(value):
    text = 'cannot get http://go.example or https://jam.example: unsupported protocol "http"'
    assert shown(text, value) == text


@pytest.mark.parametrize(("url", "is_secret"), [("http://git.example/a", False), ("http://jo:w0rd@git.example", True)])
def test_the_address_in_a_secret_of_argo_cd_is_secret_only_with_a_login(url, is_secret):
    values = secret_values(secret("repository", "a", url=url, password="hunter2"))
    assert (url in values, "hunter2" in values) == (is_secret, True)
