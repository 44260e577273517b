"""Given the same files, flags and environment, we send what kubectl sends, to the server that it sends it to."""

import json
import time

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from kubebus_engine import dump_yaml
from tests.connecting.certificates import ALICE, BOB, INTERMEDIATE, ROOT, STRANGER, issue
from tests.connecting.machine import V1, encoded
from tests.connecting.servers import ApiServer, Proxy

CA_DATA = "certificate-authority-data"
ALICE_DATA = {"client-certificate-data": encoded(ALICE.pem), "client-key-data": encoded(ALICE.key)}
RESTRICTED = {"token": "t", "as": "jo", "as-uid": "7", "as-groups": ["a", "b, c"]}


def sent(authorization="Bearer t", **rest):
    headers = {name.replace("_", "-"): value for name, value in rest.items()}
    return {"path": "/version"} | ({"authorization": authorization} if authorization else {}) | headers


@pytest.fixture
def files(machine):
    """Beside the kubeconfig, and not in the current folder."""
    contents = {"token": " from-file\n", "empty": "", "ca.pem": ROOT.pem, "pki/bob.pem": BOB.pem, "bob.key": BOB.key}
    for name, content in contents.items():
        machine.write(f".kube/{name}", content)


@pytest.fixture
def staging_and_prod(machine):
    prod = machine.serve("prod", ApiServer())
    return machine.config(name="staging"), machine.config({"token": "p"}, {"server": prod.url}, name="prod")


def use_all(machine, *configs):
    paths = [machine.write(f"{number}/config", config) for number, config in enumerate(configs)]
    machine.setenv("KUBECONFIG", ":".join(["", str(machine.home / "absent"), *paths]))
    return paths


async def test_the_first_current_context_wins_and_flags_beat_it(machine, staging_and_prod):
    _, prod_path = use_all(machine, *staging_and_prod)
    assert await machine.both_send() == {"api": sent()}
    assert await machine.both_send("--context=prod", context="prod") == {"prod": sent("Bearer p")}
    assert await machine.both_send("--kubeconfig", prod_path, kubeconfig=prod_path) == {"prod": sent("Bearer p")}
    assert "no context named 'typo'" in await machine.both_refuse("--context=typo", context="typo")
    assert "no kubeconfig at typo" in await machine.both_refuse("--kubeconfig=typo", kubeconfig="typo")


async def test_empty_files_and_an_empty_current_context_are_passed_over(machine, staging_and_prod):
    staging, prod = staging_and_prod
    use_all(machine, "", "# nothing\n", "clusters: null\nusers:\n", staging | {"current-context": ""}, prod)
    assert await machine.both_send() == {"prod": sent("Bearer p")}


async def test_the_first_entry_of_a_name_wins_whole_and_keeps_its_own_folder(machine):
    machine.write("0/token", "first")
    machine.write("1/token", "second")
    first = {"users": machine.config({"tokenFile": "token"})["users"]}
    use_all(machine, first, machine.config({"tokenFile": "token", "as": "root"}))
    assert await machine.both_send() == {"api": sent("Bearer first")}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_file_saved_on_windows(machine, encoding):
    machine.write(".kube/config", dump_yaml(machine.config()).replace("\n", "\r\n").encode(encoding))
    assert await machine.both_send() == {"api": sent()}


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"current-context": ""}, "it has no current-context"),
        ({"current-context": "gone"}, "no context named 'gone'"),
        ({"clusters": []}, "no cluster named 'main'"),
        ({"users": [{"name": "main", "user": {"token": "t"}}] * 2}, "two users are named 'main'"),
        ({"users": {"main": "hunter2"}}, "users: must be a valid list"),
    ],
)
async def test_files_that_lead_nowhere(machine, change, problem):
    machine.write(".kube/config", machine.config() | change)
    assert problem in await machine.both_refuse()


async def test_a_broken_file_is_not_passed_over(machine):
    broken, _ = use_all(machine, "users: [{token: *hunter2}]", machine.config())
    problem = await machine.both_refuse()
    assert f"{broken}:1: it is not a valid kubeconfig" in problem
    assert "hunter2" not in problem


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        ({"tokenFile": "token"}, sent("Bearer from-file")),
        ({"tokenFile": "token", "token": "t"}, sent("Bearer from-file")),
        ({"tokenFile": "absent", "token": "t"}, sent()),
        ({"username": "jö", "password": "a:b"}, sent(f"Basic {encoded('jö:a:b')}")),
        ({"token": "t", "password": "", "exec": None, "unknown": 1}, sent()),
        ({"token": "t", "token_file": "token", "token-file": "token", "TokenFile": "token", "as_user": "jo"}, sent()),
        (ALICE_DATA, sent(None, certificate="alice")),
        ({"client-certificate": "pki/bob.pem", "client-key": "pki/../bob.key", "token": "t"}, sent(certificate="bob")),
        (RESTRICTED, sent(impersonate_user="jo", impersonate_uid="7", impersonate_group="a, b, c")),
        (
            {"token": "t", "as": "jö", "as-user-extra": {"acme.com/Scope%é": ["x", "y"]}},
            sent(impersonate_user="jö".encode().decode("latin-1"))
            | {"impersonate-extra-acme.com%2fscope%25%c3%a9": "x, y"},
        ),
    ],
)
async def test_users(machine, files, user, expected):
    machine.use(user)
    assert await machine.both_send() == {"api": expected}


@pytest.mark.parametrize(
    ("user", "cluster", "problem"),
    [
        ({"tokenFile": "absent"}, {}, ".kube/absent: No such file"),
        ({"token": "hunter2", "username": "u"}, {}, "both a token and a username"),
        ({"token": "hunter2\nX-Other: 1"}, {}, "Authorization has a line break"),
        ({"token": 12345}, {}, "the user 'main': token: must be a valid string"),
        ({"token": "t", "as-groups": ["admins"]}, {}, "add --as"),
        ({"client-certificate": "pki/bob.pem"}, {}, "no client-key"),
        (ALICE_DATA | {"client-key-data": encoded(BOB.key)}, {}, "not a matching pair"),
        (ALICE_DATA | {"client-key": "bob.key"}, {}, "both client-key and client-key-data"),
        ({"auth-provider": {"name": "gcp"}}, {}, "use its credential plugin"),
        (None, {CA_DATA: "/etc/hunter2"}, "not"),
        (None, {CA_DATA: encoded("hunter2")}, "not a PEM certificate"),
        (None, {CA_DATA: encoded(STRANGER.pem)}, "certificate verify failed"),
        (None, {CA_DATA: None}, "certificate verify failed"),
        (None, {"certificate-authority": "ca.pem"}, "both certificate-authority and"),
        (None, {"insecure-skip-tls-verify": True}, "both a certificate authority and insecure"),
        (None, {CA_DATA: None, "insecure-skip-tls-verify": "false"}, "must be a valid boolean"),
        (None, {"tls-server-name": "other.test"}, "not valid for 'other.test'"),
        (None, {"proxy-url": "ftp://u:hunter2@127.0.0.1"}, "proxy-url must be"),
    ],
)
async def test_users_and_clusters_that_are_refused(machine, files, user, cluster, problem):
    machine.use(user, cluster)
    refusal = await machine.both_refuse()
    assert problem in refusal
    assert "hunter2" not in refusal


async def test_each_impersonation_flag_replaces_only_its_own_field(machine):
    machine.use(RESTRICTED)
    seen = await machine.both_send("--as=al", as_user="al")
    assert seen == {"api": sent(impersonate_user="al", impersonate_uid="7", impersonate_group="a, b, c")}
    seen = await machine.both_send("--as-group=x", "--as-group=y", "--as-uid=8", as_groups=("x", "y"), as_uid="8")
    assert seen == {"api": sent(impersonate_user="jo", impersonate_uid="8", impersonate_group="x, y")}


@pytest.mark.parametrize(
    ("cluster", "expected"),
    [
        ({CA_DATA: None, "certificate-authority": "ca.pem"}, sent()),
        ({CA_DATA: encoded(INTERMEDIATE.pem)}, sent()),
        ({CA_DATA: encoded(f"# Főtanúsítvány\n{STRANGER.pem}\n{ROOT.pem}".replace("\n", "\r\n"))}, sent()),
        ({CA_DATA: None, "insecure-skip-tls-verify": True}, sent()),
        ({"tls-server-name": "api.cluster.test"}, sent(tls_server_name="api.cluster.test")),
        ({"disable-compression": True}, sent(uncompressed=True)),
    ],
)
async def test_clusters(machine, files, cluster, expected):
    machine.use(cluster=cluster)
    assert await machine.both_send() == {"api": expected}


async def test_the_systems_authorities_are_trusted_only_where_the_cluster_names_none(machine):
    machine.setenv("SSL_CERT_FILE", machine.write("system.pem", ROOT.pem))
    machine.use(cluster={CA_DATA: None})
    assert await machine.both_send() == {"api": sent()}
    machine.use(cluster={CA_DATA: encoded(STRANGER.pem)})
    assert "certificate verify failed" in await machine.both_refuse()


async def test_serving_certificates(machine):
    def use(name, serving, authority, **cluster):
        server = machine.serve(name, ApiServer(serving, chain=()))
        machine.use(cluster={"server": server.url, CA_DATA: encoded(authority.pem)} | cluster)

    hosts = ["127.0.0.1"]
    use("self-signed", own := issue("api", hosts=hosts), own)
    assert await machine.both_send()
    use("pinned", leaf := issue("api", ROOT, hosts=hosts), leaf)
    assert await machine.both_send()
    use("small key", issue("api", ROOT, hosts=hosts, private_key=rsa.generate_private_key(65537, 1024)), ROOT)
    assert await machine.both_send()
    use("expired", issue("api", ROOT, hosts=hosts, days=-1), ROOT)
    assert "certificate has expired" in await machine.both_refuse()
    use("common name only", issue("api.test", ROOT), ROOT, **{"tls-server-name": "api.test"})
    assert "Hostname mismatch" in await machine.both_refuse()


async def test_the_servers_address(machine):
    machine.use(cluster={"server": f"{machine.api.url}/k8s/clusters/c-1/"})
    assert await machine.both_send() == {"api": sent(path="/k8s/clusters/c-1/version")}
    machine.use(cluster={"server": machine.api.url.replace("//", "//u:p%40@")})
    assert await machine.both_send() == {"api": sent(f"Basic {encoded('u:p@')}")}


@pytest.mark.parametrize("scheme", ["http://", ""])
async def test_no_credentials_go_over_plain_http(machine, scheme):
    plain = machine.serve("plain", ApiServer(serving=None))
    machine.use({"token": "t", "as": "jo"}, {"server": f"{scheme}127.0.0.1:{plain.port}"})
    assert await machine.both_send() == {"plain": sent(None, impersonate_user="jo")}


@pytest.mark.parametrize(
    ("url", "asked"),
    [
        ("http://", "connect api.cluster.test"),
        ("http://u:p%40@", f"connect api.cluster.test Basic {encoded('u:p@')}"),
        ("https://", "connect api.cluster.test"),
        ("socks5://", "socks api.cluster.test"),
        ("socks5://u:p%40@", "socks api.cluster.test u p@"),
    ],
)
async def test_proxy_url(machine, url, asked):
    serving = issue("proxy", INTERMEDIATE, hosts=["127.0.0.1"]) if url == "https://" else None
    proxy = machine.serve("proxy", Proxy(machine.api, serving))
    machine.setenv("NO_PROXY", "*")
    # Only the proxy knows this name.
    machine.use(cluster={"server": "https://api.cluster.test", "proxy-url": f"{url}127.0.0.1:{proxy.port}"})
    assert await machine.both_send() == {"api": sent(tls_server_name="api.cluster.test"), "proxy": asked}


async def test_tls_server_name_through_a_socks_proxy(machine):
    proxy = machine.serve("proxy", Proxy(machine.api))
    machine.use(cluster={"proxy-url": f"socks5://127.0.0.1:{proxy.port}", "tls-server-name": "api.cluster.test"})
    assert await machine.both_send() == {"api": sent(tls_server_name="api.cluster.test"), "proxy": "socks 127.0.0.1"}


@pytest.mark.parametrize(
    ("environment", "asked"),
    [
        ({"HTTPS_PROXY": "http://{}"}, "connect 0.0.0.0"),
        ({"https_proxy": "{}"}, "connect 0.0.0.0"),
        ({"HTTPS_PROXY": "socks5h://{}", "https_proxy": "http://{}"}, "socks 0.0.0.0"),
        ({"HTTP_PROXY": "http://{}", "ALL_PROXY": "http://{}"}, None),
        ({"HTTPS_PROXY": "http://{}", "NO_PROXY": "example.test, 0.0.0.0/8"}, None),
        ({"HTTPS_PROXY": "http://{}", "no_proxy": "10.0.0.0/8,0.0.0.0:1,.0"}, "connect 0.0.0.0"),
    ],
)
async def test_proxies_from_the_environment(machine, environment, asked):
    proxy = machine.serve("proxy", Proxy(machine.api))
    for name, value in environment.items():
        machine.setenv(name, value.format(f"127.0.0.1:{proxy.port}"))
    # This address reaches the server on 127.0.0.1, but is not exempt from proxies as that one is.
    machine.use(cluster={"server": f"https://0.0.0.0:{machine.api.port}"})
    assert (await machine.both_send()).get("proxy") == asked


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_proxy_that_refuses_is_named_without_its_password(machine, scheme):
    proxy = machine.serve("proxy", Proxy(machine.api))
    proxy.refusing = True
    machine.use(cluster={"proxy-url": f"{scheme}://u:hunter2@127.0.0.1:{proxy.port}"})
    problem = await machine.both_refuse()
    assert f"through the proxy {scheme}://127.0.0.1:{proxy.port}" in problem
    assert "hunter2" not in problem


@pytest.mark.parametrize(
    ("status", "beside", "expected"),
    [
        ({"token": "$1-$WHO"}, {}, sent("Bearer a b-jo")),
        ({"clientCertificateData": BOB.pem, "clientKeyData": BOB.key, "token": "t"}, {}, sent(certificate="bob")),
        (None, {"token": "t"}, sent()),
        (None, ALICE_DATA, sent(None, certificate="alice")),
        (None, {"as": "jo"}, sent("Bearer issued", impersonate_user="jo")),
    ],
)
async def test_plugins(machine, status, beside, expected):
    machine.use(machine.plugin(status=status, args=["a b"], env=[{"name": "WHO", "value": "jo"}]) | beside)
    assert await machine.both_send() == {"api": expected}


@pytest.mark.parametrize("fields", [{"apiVersion": f"{V1}beta1"}, {"provideClusterInfo": True}])
async def test_what_a_plugin_is_told(machine, files, fields):
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}
    cluster = {CA_DATA: None, "certificate-authority": "ca.pem", "tls-server-name": "api.cluster.test"}
    user = machine.plugin('printf "%s\\n" "$KUBERNETES_EXEC_INFO" >> "$HOME/told"', **fields)
    machine.use(user, cluster | {"extensions": [extension]})
    await machine.both_send()
    theirs, ours = map(json.loads, filter(None, (machine.home / "told").read_text().splitlines()))
    assert ours == theirs
    assert ("cluster" in ours["spec"]) == ("provideClusterInfo" in fields)


@pytest.mark.parametrize(
    ("plugin", "problem"),
    [
        ({"script": "echo 'log in first' >&2; exit 3"}, "it ended with status 3: log in first"),
        ({"script": "echo hunter2; exit"}, "its output is not an ExecCredential"),
        ({"status": {}}, "neither a token nor a certificate"),
        ({"command": "absent-plugin", "installHint": "brew install it"}, "it is not installed\nbrew install it"),
        ({"apiVersion": f"{V1}alpha1"}, "its apiVersion must be"),
        ({"interactiveMode": "Always"}, "there is no terminal"),
    ],
)
async def test_plugins_that_fail(machine, plugin, problem):
    machine.use(machine.plugin(**plugin))
    refusal = await machine.both_refuse()
    assert problem in refusal
    assert "hunter2" not in refusal


def id_token(seconds):
    return f"e30.{encoded(json.dumps({'exp': int(time.time()) + seconds})).rstrip('=')}.x"


async def test_an_oidc_token_is_renewed_only_at_an_issuer_that_is_trusted(machine):
    issuer, fresh = machine.serve("issuer", ApiServer()), id_token(600)
    trust = {"idp-certificate-authority-data": encoded(ROOT.pem)}

    def use(token, **more):
        config = {"idp-issuer-url": issuer.url, "client-id": "c", "id-token": token, "refresh-token": "r"}
        issuer.answers[:] = [{"token_endpoint": f"{issuer.url}/token"}, {"access_token": "a", "id_token": fresh}]
        machine.use({"auth-provider": {"name": "oidc", "config": config | more}})

    use(fresh)
    assert await machine.both_send() == {"api": sent(f"Bearer {fresh}")}
    use(id_token(-600))
    assert "certificate verify failed" in await machine.both_refuse()
    use(id_token(-600), **trust)
    theirs = machine.kubectl()
    use(id_token(-600), **trust)  # kubectl has saved its new token
    assert await machine.kubebus() == theirs
    assert theirs["api"] == sent(f"Bearer {fresh}")
