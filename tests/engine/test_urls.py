import pytest

from kubebus_engine.core.urls import without_login


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://ada:hunter2@forge.example/shop.git", "https://forge.example/shop.git"),
        ("https://a-token@forge.example/shop.git", "https://forge.example/shop.git"),
        ("https://ada@example.com:hun@ter2@forge.example:8443/shop", "https://forge.example:8443/shop"),
        ("https://ada:hun/ter2@forge.example/shop", "https://forge.example/shop"),
        ("oci://ada:hunter2@registry.example/web@sha256:0a", "oci://registry.example/web@sha256:0a"),
        ("socks5://ada:hunter2@[::1]:1080", "socks5://[::1]:1080"),
        ("ada:hunter2@registry.example/charts", "registry.example/charts"),
        ("ssh://git:hunter2@forge.example/shop", "ssh://git@forge.example/shop"),
    ],
)
def test_a_login_is_left_out(url, shown):
    assert without_login(url) == shown


@pytest.mark.parametrize(
    "url",
    [
        "ssh://git@forge.example:22/shop",
        "git@forge.example:shop/web.git",
        "oci://registry.example:5000/charts/web@sha256:0a",
        "oci://[::1]:5000/web@sha256:0a",
        "web:1.0@sha256:0a",
        "https://forge.example/@shop/web",
        "",
    ],
)
def test_a_url_with_no_secret_stays_as_it_is(url):
    assert without_login(url) == url
