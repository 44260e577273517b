"""The site that `make docs` has built, in a real browser."""

import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.support.browser import browser, page  # noqa: F401
from tests.support.pages import CHECKOUT

SITE = CHECKOUT / "site"


@pytest.fixture
def site(page):  # noqa: F811
    """The first page, opened. A request to any other server is not sent, and fails the test."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=SITE)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        home, elsewhere = f"http://127.0.0.1:{server.server_port}/", []
        page.context.route(
            lambda url: not url.startswith(home), lambda to: (elsewhere.append(to.request.url), to.abort())
        )
        page.goto(home)
        yield page
        server.shutdown()
    assert elsewhere == []


def test_no_page_loads_anything_from_elsewhere():
    pages = [each.read_text() for each in SITE.rglob("*.html")]
    assert len(pages) > 40
    assert [tag for text in pages for tag in re.findall(r'<(?!a )\w+ [^>]*(?:src|href)="(?:\w+:)?//[^>]*', text)] == []


def test_search_finds_a_setting_by_part_of_its_name(site):
    site.get_by_role("textbox", name="Search").press_sequentially("sweep_seconds")
    site.locator(".md-search-result__link[href*='/settings/']").first.click()
    expect(site.get_by_role("cell", name="KUBEBUS_SWEEP_SECONDS")).to_be_visible()


def test_links_lead_out_of_docs_and_back(site):
    article = site.get_by_role("article")
    article.get_by_role("link", name="What a change would do").click()
    article.get_by_role("link", name="GitHub Actions").click()
    expect(article).to_contain_text("on: pull_request")
    site.goto(site.url.partition("repository/")[0])
    article.get_by_role("link", name="Changelog").click()
    article.locator("a[href^='../../']").first.click()
    expect(site).not_to_have_url(re.compile("repository"))
    expect(article.get_by_role("heading", level=1)).to_be_visible()
