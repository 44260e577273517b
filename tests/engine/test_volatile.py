"""Generated values are no drift, and what the user edits beside them is still applied."""

import base64
import itertools
import json
from random import Random
from urllib.parse import quote_plus

import bcrypt
import pytest
import trustme

from kubebus_engine import dig, key_of
from kubebus_engine.manifests.generated import further_renders, hide_volatile, keep_live, volatile_fields
from kubebus_engine.manifests.volatile import find_volatile

_COUNTER = itertools.count(1000)


def generated():
    return f"Zq{next(_COUNTER)}xT"


def encoded(values):
    return {name: base64.b64encode(text.encode()).decode() for name, text in values.items()}


def secret(section, **values):
    content = encoded(values) if section == "data" else values
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, section: content}


def workload(checksum):
    template = {"metadata": {"annotations": {"checksum/secret": checksum}}}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"template": template}}


def rendered(make):
    return find_volatile([make(), make()])


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("a: {{ randAlphaNum 8 | quote }}", True),
        ('{{- $ca := genCA "x" 1 }}', True),
        ("{{ default (now) .Values.at }}", True),
        ("# now {{ .Values.now }} {{ $now }} {{/* randAlpha */}}", False),
    ],
)
def test_only_a_call_further_renders(template, expected):
    assert bool(further_renders(template)) is expected


@pytest.mark.parametrize("section", ["data", "stringData"])
def test_a_live_password_stays_until_the_user_sets_one(section):
    live = secret("data", password="pä ss", user="old") | {"metadata": {"name": "db", "namespace": "prod"}}
    (wanted,), volatile = rendered(lambda: [secret(section, password=generated(), user="new", added=generated())])
    wanted["metadata"]["namespace"] = "prod"
    expected = secret(section, password="pä ss", user="new")[section] | {"added": wanted[section]["added"]}
    assert volatile.keep(wanted, live)[section] == expected
    assert volatile.keep(wanted, None) == wanted
    (wanted,), volatile = rendered(lambda: [secret(section, password="chosen", added=generated())])
    assert volatile.keep(wanted, live)[section]["password"] == wanted[section]["password"]


@pytest.mark.parametrize(
    ("template", "live", "expected"),
    [
        ("level: debug\npassword: {}\n", "level: info\npassword: OLD\n", "level: debug\npassword: OLD\n"),
        ("password: {}\nnew: 1\nlevel: a\n", "level: a\npassword: p@ss!\n", "password: p@ss!\nnew: 1\nlevel: a\n"),
        ("db?password={}", "db?password=Ab1234cd&debug=true", "db?password=Ab1234cd"),
        ("run --token {}\n", "run --token Ab1234cd --debug\n", "run --token Ab1234cd\n"),
        ("password={};a=2", "password=Ab1234cd&a=1", "password=Ab1234cd;a=2"),
        ("password={}", "password=set by hand&so on", None),
        ("postgres://app:{}@new/db", "postgres://app:OLD@old/db", "postgres://app:OLD@new/db"),
        ("postgres://bob:{}@host/db", "postgres://app:12345678@host/db", "postgres://bob:12345678@host/db"),
        ('{{"one":"{}","two":"{}"}}', '{"two":"B","one":"A"}', '{"one":"A","two":"B"}'),
        ("built: 2031-01-01 10:00:{:.6}", "built: 2030-05-05 09:09:09", None),
    ],
)
def test_an_edit_beside_a_generated_word_is_applied(template, live, expected):
    def render():
        return {"text": template.format(generated() if expected else str(next(_COUNTER)), generated())}

    fields = volatile_fields(wanted := render(), render())
    assert keep_live(wanted, {"text": live}, fields) == {"text": expected or live}


@pytest.mark.parametrize("quoted", [str, json.dumps, quote_plus])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("level: info\npassword: {}\n", "level: debug\npassword: {}\n"),
        ("password={}\nold=1\nport=1\n", "password={}\nport=2\nnew=1\n"),
        ("password={}", "password={};timeout=5"),
        ("redis://app:{}@old/db", "redis://app:{}@new/db"),
        ("{{one:{},size:1,two:{},end}}", "{{one:{},size:2,two:{},end}}"),
        ("size: 1\nkeys:\n- {}\n- {}\n", "size: 2\nkeys:\n- {}\n- {}\n"),
        ("user:\n  password: {}\nuser:\n  password: {}\n", "#\nuser:\n  password: {}\nuser:\n  password: {}\n"),
        ("salt: {0}\nsize: 1\ntoken: {word}\n", "salt: {0}\nsize: 2\ntoken: {word}\n"),
        ("pass: {}\nsize: 1\n", "secret: {}\nsize: 1\n"),
        ("{}", "{}"),
    ],
)
def test_an_edit_beside_generated_signs_is_applied(old, new, quoted):
    random = Random(old)

    def values():
        return [quoted("".join(chr(random.randint(32, 126)) for _ in range(24))) for _ in range(2)], generated()

    for _ in range(10):
        (kept, word), renders = values(), [values() for _ in range(1 + further_renders("{{ randAscii 24 }}"))]
        wanted, *others = (new.format(*signs, word=each) for signs, each in renders)
        fields = volatile_fields(wanted, *others)
        for live in (old, new):
            assert keep_live(wanted, live.format(*kept, word=word), fields) == new.format(*kept, word=word)
        assert {hide_volatile(each, fields) for each in others} == {hide_volatile(wanted, fields)}


def test_items_are_found_where_they_have_moved():
    def render():
        env = [{"name": "NEW", "value": generated()}, {"name": "KEY", "value": generated()}]
        return {"env": env, "args": ["--verbose", f"--token={generated()}"]}

    live = {"env": [{"name": "KEY", "value": "kept"}], "args": ["--token=kept"]}
    kept = keep_live(wanted := render(), live, volatile_fields(wanted, render()))
    assert kept == {"env": [wanted["env"][0], live["env"][0]], "args": ["--verbose", "--token=kept"]}


def test_a_checksum_restarts_pods_only_when_the_rest_of_the_configuration_changes():
    def deployed(live, user):
        (_, wanted), volatile = rendered(lambda: [secret("data", key=generated(), user=user), workload(generated())])
        return volatile.keep(wanted, live), volatile.hide(wanted)

    adopted, shown = deployed(workload("by-argo-cd"), "ann")
    assert adopted["spec"] == workload("by-argo-cd")["spec"]
    assert deployed(adopted, "ann") == (adopted, shown)
    restarted, shown_after = deployed(adopted, "bob")
    assert restarted["spec"] != adopted["spec"] and shown_after != shown
    assert deployed(restarted, "bob")[0] == restarted


def test_a_generated_name_follows_the_content():
    def names(image):
        def render():
            name = f"migrate-{generated().lower()}"
            return [{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {image: name}}]

        (job,), volatile = rendered(render)
        assert not volatile.paths(job) and dig(job, "spec", image) == key_of(job).name
        return key_of(job).name

    assert names("v1") == names("v1") != names("v2")
    assert names("v1").startswith("migrate-")


def test_a_new_field_or_object_gets_the_password_that_is_in_use():
    def render():
        password = generated()
        client = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "client"}, "data": {"key": password}}
        return [secret("data", password=password, uri=f"redis://app:{password}@host"), client]

    (wanted, client), volatile = rendered(render)
    live = secret("data", password="in-use")
    volatile = volatile.among([(wanted, live), (client, None)])
    assert volatile.keep(wanted, live) == secret("data", password="in-use", uri="redis://app:in-use@host")
    assert volatile.keep(client, None)["data"] == {"key": "in-use"}


def test_a_salted_hash_stays_until_its_password_is_changed():
    def deployed(password, live):
        renders = [[secret("data", auth=f"ann:{bcrypt.hashpw(password, bcrypt.gensalt(4)).decode()}")] for _ in "ab"]
        (wanted,), volatile = find_volatile(renders, {"users": [{"password": password.decode()}]})
        return volatile.keep(wanted, live), volatile.hide(wanted)

    first, shown = deployed(b"one", None)
    assert deployed(b"one", first) == (first, shown)
    second, shown_after = deployed(b"two", first)
    assert bcrypt.checkpw(b"two", base64.b64decode(second["data"]["auth"])[4:]) and shown_after != shown


def test_a_certificate_is_made_again_with_its_issuer_only_when_it_is_gone_or_lacks_a_host():
    def render(host):
        authority = trustme.CA()
        leaf, bundle = authority.issue_cert(host), base64.b64encode(authority.cert_pem.bytes()).decode()
        files = {"crt": leaf.cert_chain_pems[0].bytes().decode(), "key": leaf.private_key_pem.bytes().decode()}
        hook = {"apiVersion": "a/v1", "kind": "Webhook", "metadata": {"name": "a"}, "caBundle": bundle}
        return [secret("data", **files, password=generated()), hook]

    def deployed(host, live):
        wanted, volatile = rendered(lambda: render(host))
        volatile = volatile.among(pairs := list(zip(wanted, live, strict=True)))
        return wanted, [volatile.keep(*each) for each in pairs]

    live = render("old.example.com")
    assert deployed("old.example.com", live)[1] == live
    wanted, kept = deployed("old.example.com", [None, live[1]])
    assert kept == wanted
    wanted, kept = deployed("new.example.com", live)
    wanted[0]["data"]["password"] = live[0]["data"]["password"]
    assert kept == wanted
