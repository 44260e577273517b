"""What the page makes of fixed data, in a real browser. No server runs: the browser's requests are answered here."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from importlib.resources import files
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from kubebus.insight.explanation import explanation
from kubebus.insight.fleet.progress import fleet_of
from kubebus.insight.overview import RootState
from kubebus.ui.grid import grid_of
from kubebus.ui.history import History
from kubebus.ui.server import matches
from kubebus_application.metrics import app_info
from kubebus_engine import Key, key_of
from kubebus_runtime.bus.messages import Change, Registration, Report, now
from tests.cli.test_fleet import API, chart, feature, release, summary
from tests.support.browser import MARKUP

ADDRESS = "http://127.0.0.1/"
HOME, FAR = "https://kubernetes.default.svc", "https://edge.example.com"
WEB = Key("apps", "Deployment", "shop", "web")
# Each text whose colour is too close to what lies behind it, by WCAG's formula. A canvas does the blending.
FAINT_TEXTS = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const paint = (colour) => { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); };
  const luminance = () => [0.2126, 0.7152, 0.0722].reduce((sum, weight, channel) => {
    const value = pen.getImageData(0, 0, 1, 1).data[channel] / 255;
    return sum + weight * (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
  }, 0.05);
  const hasText = (node) => node.placeholder || [...node.childNodes].some((each) => each.data?.trim());
  return [...document.querySelectorAll("body *")].filter(hasText).flatMap((node) => {
    const styles = [];
    for (let each = node; each; each = each.parentElement) styles.unshift(getComputedStyle(each));
    pen.globalAlpha = 1;
    styles.forEach((style) => paint(style.backgroundColor));
    const behind = luminance();
    pen.globalAlpha = styles.reduce((all, style) => all * style.opacity, 1);
    paint(getComputedStyle(node, node.placeholder && "::placeholder").color);
    const ratio = Math.max(luminance() / behind, behind / luminance());
    return ratio < 4.5 ? [`${ratio.toFixed(2)} ${node.placeholder || node.textContent}`] : [];
  });
}"""


def application(name, server=HOME):
    source = {"repoURL": "https://robot:hunter2@git.example.com/shop.git?token=hunter2", "path": f"apps/{MARKUP}"}
    packaged = {"repoURL": "robot:hunter2@oci.example.com/charts", "chart": "redis", "targetRevision": "1.2.3"}
    resources = [
        {"kind": "ConfigMap", "namespace": "shop", "name": "settings", "status": "Synced"},
        WEB.as_json() | {"status": "OutOfSync", "health": {"status": "Degraded", "message": MARKUP}},
        {"kind": "Service", "namespace": "shop", "name": "old", "status": "OutOfSync", "requiresPruning": True},
    ]
    return {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": {"name": name, "namespace": "argocd"},
        "spec": {"sources": [source, packaged], "destination": {"server": server, "namespace": "shop"}},
        "status": {
            "sync": {"status": "OutOfSync", "revisions": ["0123456789" * 4, "1.2.3"]},
            "health": {"status": "Degraded"},
            "operationState": {"phase": "Failed", "message": "a webhook refused it"},
            "resources": resources,
        },
    }


def report(root, state, reason="Reconciled", worker="mirror", **fields):
    usual = {"cause": Change(object=root, type="added"), "objects": [], "children": [], "message": "as the worker says"}
    blank = {"pass_id": "1", "fingerprint": "", "lists": [], "missing_kinds": [], "since": now() - timedelta(minutes=5)}
    return Report(worker=worker, root=root, state=state, reason=reason, **usual | blank | fields)


def mirror(name):
    return Key("test.kubebus.dev", "Mirror", "shop", name)


def fleet():
    names = ["dns", "ingress", "certs", "logs"]
    spec = {"helmCharts": list(map(chart, names))}
    releases = [release(name, f"{number}.0.0") for number, name in enumerate(names, 1)]
    late = {
        "apiVersion": "lib.projectsveltos.io/v1beta1",
        "kind": "SveltosCluster",
        "namespace": "fleet",
        "name": "new",
    }
    profile = {"apiVersion": API, "kind": "ClusterProfile", "metadata": {"name": "web"}, "spec": spec}
    states = ("Provisioned", "Failed", "FailedNonRetriable", "Conflict")
    summaries = [summary(spec, [feature(each, failureMessage="no")], releases, each.lower()) for each in states]
    return grid_of(fleet_of([profile | {"status": {"matchingClusters": [late]}}], summaries, []))


def history():
    counts, seconds = [step % 5 for step in range(60)], [step / 100 for step in range(60)]
    passes = dict.fromkeys(["ready", "failed", "stalled"], counts)
    latency, pass_time = {"p50": seconds, "p99": [2.5] * 60}, {"p50": seconds, "p99": [7.5] * 60}
    return History(start=time.time(), passes=passes, queued={"mirror": counts}, latency=latency, pass_time=pass_time)


class Site:
    """Answers as `kubebus ui` would for these reports and objects."""

    def __init__(self, page):
        self.page, self.is_down, self.objects, self.reports = page, False, {}, []
        edited = Change(object=WEB, type="modified", elsewhere=True)
        self.add(application("near"), "stalled", "SyncError")
        self.add(application("far", FAR), "stalled", "Degraded", cause=edited, wrote_elsewhere=[WEB])
        self.add(application("resting"), "paused", "Paused", info={})
        self.reports += [report(mirror(state), state) for state in ("failed", "waiting", "progressing", "ready")]
        self.reports.append(report(mirror("late"), "progressing", degraded=[WEB]))
        page.route("**/*", self._answer)

    def add(self, manifest, state, reason, **fields):
        self.objects[key := key_of(manifest)] = manifest
        info = app_info(manifest, manifest["spec"]["destination"]["server"])
        self.reports.append(report(key, state, reason, "application", **{"info": info} | fields))

    def open(self, name=""):
        key = next((each.root for each in self.reports if each.root.name == name), None)
        self.page.goto(ADDRESS + (f"#{urlencode(key.as_json())}" if key else ""))

    def _answer(self, route):
        url = urlsplit(route.request.url)
        if not url.path.startswith("/api/"):
            route.fulfill(path=files("kubebus.ui") / (url.path[1:] or "index.html"))
        elif self.is_down:
            route.fulfill(status=503, json={"error": "Cannot reach NATS."})
        else:
            query = dict(parse_qsl(url.query, keep_blank_values=True))
            route.fulfill(json=self._data(url.path.removeprefix("/api/"), query))

    def _data(self, name, query):
        if name == "overview":
            return self._overview(query["search"].casefold().split())
        if name == "explanation":
            return self._explanation(Key(**query))
        pipelines = {"pipelines": [], "more": 0}
        return {"fleet": fleet(), "history": history().model_dump(), "pipelines": pipelines, "tree": []}[name]

    def _overview(self, words):
        roots = [root.model_dump(mode="json") for root in map(RootState.of, self.reports) if matches(root, words)]
        worker = {"name": "mirror", "replicas": ["a"], "queued": 0, "in_flight": 0, "deliveries": 0, "overdue": 0}
        return {
            "watcher": {"active": ["a"], "standby": [], "changes": 0, "kinds": []},
            "workers": [worker | {"roots": {"failed": 1, "stalled": 2, "ready": 1}}],
            "roots": roots,
            "matching": len(roots),
            "problems": [{"text": "Pods cannot be watched", "severe": False}],
            "installation": "kubebus",
            "server": HOME,
            "server_answers": True,
            "clock": time.monotonic(),
        }

    def _explanation(self, key):
        async def get(kind, name, namespace, metadata_only):
            return self.objects.get(Key(*kind, namespace, name))

        replicas = [Registration(service=name, replica="a") for name in ("watcher", "mirror", "application")]
        with ThreadPoolExecutor(1) as thread:  # Playwright has this thread's event loop
            found = thread.submit(asyncio.run, explanation(SimpleNamespace(get=get), key, self.reports, replicas))
        return found.result().model_dump(mode="json")


@pytest.fixture
def site(page):
    return Site(page)


def test_an_application_shows_its_sources_and_what_is_out_of_sync(site, page):
    site.open("near")
    detail = page.locator("#explanation")
    expect(detail).to_contain_text(f"Repositoryhttps://git.example.com/shop.gitPathapps/{MARKUP}RevisionHEAD (0123456)")
    expect(detail).to_contain_text("Repositoryoci.example.com/chartsChartredisRevision1.2.3Destination")
    expect(detail.locator("li:has(a)")).to_have_text(
        [f"Deployment shop/webOutOfSyncDegraded{MARKUP}", "Service shop/oldto prune", "ConfigMap shop/settingsSynced"]
    )
    assert "hunter2" not in page.content() and page.locator("img").count() == 0

    page.get_by_label("Filter roots").fill("outofsync syncerror")
    expect(page.locator(".root .why")).to_have_text(["OutOfSync. SyncError: as the worker says"])


def test_nothing_in_another_cluster_is_looked_for_in_ours(site, page):
    site.open("far")
    detail = page.locator("#explanation")
    expect(detail).to_contain_text("Objects in its destination clusterDeployment shop/webOutOfSync")
    expect(detail).to_contain_text("Woken byDeployment shop/web modified in its destination cluster")
    expect(detail).to_contain_text("WroteDeployment shop/webin its destination cluster")
    expect(detail.locator("a, .absent, .missing")).to_have_count(0)


def test_a_paused_application_does_not_pass_old_status_for_new(site, page):
    site.open("resting")
    expect(page.locator(".root[aria-current] .badge")).to_have_text("paused")
    expect(page.locator("#explanation .doubted")).to_contain_text("OutOfSync Degraded when it was paused")


def test_wrote_has_only_what_the_pass_wrote(site, page):
    made, gone, refused = (Key("", "ConfigMap", "shop", name) for name in ("made", "gone", "refused"))
    site.objects[made] = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "made"}}
    objects = [(made, "1"), (gone, ""), (refused, "")]
    site.reports.append(report(mirror("m"), "failed", objects=objects, children=[made, refused], wrote=[made, gone]))
    site.open("m")
    expect(page.locator("#explanation")).to_contain_text(
        "WroteConfigMap shop/madeConfigMap shop/gonedeletedNot written in this passConfigMap shop/refusedMissing"
    )


def test_the_grid_names_each_version_and_a_pending_cell_leads_to_its_reason(site, page):
    site.open()
    versions = page.locator("#grid tr", has_text="fleet/provisioned").locator(".release")
    expect(versions).to_have_text(["dns 1.0.0", "ingress 2.0.0", "certs 3.0.0", "logs 4.0.0"])
    page.locator("#grid").get_by_role("link", name="Pending").click()
    reason = page.locator("#explanation .notice")
    for _ in ("clicked", "copied"):
        expect(reason).to_contain_text("Pending: has no ClusterSummary yet: the cluster is not ready")
        expect(reason).to_be_in_viewport()
        expect(page.locator("#explanation a")).to_have_text("ClusterProfile web")
        page.reload()


@pytest.mark.parametrize("width", [1280, 390])
def test_a_copied_url_has_the_detail_on_screen_once_the_rest_has_arrived(site, page, width):
    page.set_viewport_size({"width": width, "height": 600})
    site.open("near")
    for part in ("#grid tbody", "figure", ".root", "#explanation li"):
        expect(page.locator(part).first).to_be_visible()
    expect(page.locator("#explanation .notice")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_no_row_moves_under_the_pointer(site, page):
    site.open()
    rows = page.locator(".root")
    target = rows.filter(has_text="shop/progressing")
    target.hover()
    place, names = target.bounding_box(), rows.locator(".name").all_text_contents()
    site.reports = [report(mirror("new"), "failed"), report(mirror("failed"), "ready"), *site.reports[:3:-1]]
    expect(rows.locator(".name")).to_have_text([*names, "Mirror shop/new"])
    expect(rows.locator(".badge").first).to_have_text("left")
    expect(rows.filter(has_text="shop/failed").locator(".badge")).to_have_text("ready")
    assert target.bounding_box() == place
    page.mouse.move(0, 0)
    expect(rows.locator(".name")).to_have_text([str(each.root) for each in site.reports])


def test_failures_differ_in_more_than_colour_and_passes_have_a_chart_of_their_time(site, page):
    site.open("near")
    signs = []
    for state in ("failed", "stalled", "degraded", "overdue", "conflict", "outofsync"):
        badge = page.locator(f".badge.{state}").first
        signs.append(badge.evaluate("(node) => getComputedStyle(node, '::before').content"))
    assert len(set(signs) - {"none"}) == len(signs)
    expect(page.locator("rect.failed").first).to_have_css("stroke", "none")
    expect(page.locator("rect.stalled").first).not_to_have_css("stroke", "none")
    expect(page.locator("figure", has_text="Time in a pass")).to_contain_text("p99 up to 7.5 s")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_all_text_has_a_contrast_of_4_5(site, page, theme):
    page.emulate_media(color_scheme=theme)
    site.open("near")
    for part in ("#grid tbody", "figure", ".root", "#explanation li"):
        expect(page.locator(part).first).to_be_visible()
    page.locator(".root", has_text="shop/waiting").hover()
    assert page.evaluate(FAINT_TEXTS) == []
    site.is_down = True
    expect(page.locator("#verdict")).to_have_text("stale")
    assert page.evaluate(FAINT_TEXTS) == []
