"""Health from users' Lua scripts."""

import pytest

from kubebus_engine import GroupKind, HealthScripts, InputError, health_of
from kubebus_engine.health import app_health, scripts
from kubebus_engine.lua.sandbox import LuaLimits

KEY = "resource.customizations"


def says(message, status="Healthy"):
    return f"return {{status = '{status}', message = '{message}'}}"


def widget(group="example.com", kind="Widget", **fields):
    return {"apiVersion": f"{group}/v1".lstrip("/"), "kind": kind, "metadata": {"name": "a"}} | fields


def for_widgets(script, **more):
    return HealthScripts.from_config({f"{KEY}.health.example.com_Widget": script} | more)


def write(folder, files):
    for name, text in files.items():
        (folder / name).mkdir(parents=True)
        (folder / name / "health.lua").write_text(text)
    return folder


@pytest.mark.parametrize(
    ("group", "kind", "chosen"),
    [
        ("a.io", "Split", "split key"),
        ("a.io", "Older", "older map"),
        ("a.io", "Other", "short glob"),
        ("a.io", "Listed", "long glob"),
        ("", "ConfigMap", "core key"),
        ("", "Secret", "Secret"),
        ("b.io", "Exact", "b.io/Exact"),
        ("b.io", "Other", "_.io/_"),
        ("c.org", "Other", "c.org/_"),
        ("apps", "Deployment", "apps/Deployment"),
        ("batch", "Job", None),
    ],
)
def test_the_order_of_lookup(tmp_path, group, kind, chosen):
    names = (
        "a.io/Split",
        "a.io/Other",
        "b.io/Exact",
        "b.io/_",
        "_.io/_",
        "c.org/_",
        "Secret",
        "apps/Deployment",
        "..d/Job",
    )
    folder = HealthScripts.from_folder(write(tmp_path, {name: says(name) for name in names} | {"batch/Job": ""}))
    older = {"a.io/*": "short glob", "a.*/{Listed,Older}": "long glob", "a.io/Older": "older map", "a.io/Split": "lost"}
    data = {
        KEY: "".join(f'"{key}":\n  health.lua: "{says(text)}"\n' for key, text in older.items()) + "b.io/Exact: {}",
        f"{KEY}.health.a.io_Split": says("split key"),
        f"{KEY}.health.ConfigMap": says("core key"),
        f"{KEY}.ignoreDifferences.all": "jsonPointers: [/spec]",
    }
    manifest = widget(group, kind)
    health = health_of(manifest, HealthScripts.from_config(data, folder))
    assert health == (("Healthy", chosen) if chosen else health_of(manifest))


def test_all_means_every_kind_that_has_a_group():
    every = HealthScripts.from_config({f"{KEY}.health.all": says("all")})
    assert (GroupKind("apps", "Deployment") in every, GroupKind("", "Pod") in every) == (True, False)


@pytest.mark.parametrize(
    ("script", "status", "message"),
    [
        ("return {status = obj.status.phase, message = 'n=' .. obj.status.count}", "Degraded", "n=3"),
        ("return {status = 'Suspended'}", "Suspended", ""),
        ("return {status = 'Fine'}", "Unknown", "the status must be one of Healthy, "),
        ("return {message = 'only'}", "Unknown", "the status must be one of"),
        ("return {status = 'Healthy', message = {1}}", "Unknown", "the message must be a string"),
        ("return 'Healthy'", "Unknown", "it must return a table"),
        ("return obj.spec.size", "Unknown", "the script for example.com/Widget:1: attempt to index field 'spec'"),
        ("return {}", None, None),
        ("return nil", None, None),
    ],
)
def test_what_a_script_returns(script, status, message):
    manifest = widget(status={"phase": "Degraded", "count": 3})
    health = health_of(manifest, for_widgets(script))
    assert health is None if status is None else (health.status == status and message in health.message)
    assert app_health([(manifest, manifest)], for_widgets(script)) == (status or "Healthy")


def test_the_string_library_is_open_to_a_folder_and_on_request(tmp_path):
    script = "return {status = string.format('%s', 'Healthy')}"
    sets = [
        for_widgets(script),
        for_widgets(script, **{f"{KEY}.useOpenLibs.example.com_Widget": "true"}),
        for_widgets(script, **{KEY: "example.com/Widget: {health.lua.useOpenLibs: true}"}),
        HealthScripts.from_folder(write(tmp_path, {"example.com/Widget": f"\ufeff-- é\r\n{script}\r\n"})),
    ]
    assert [health_of(widget(), each).status for each in sets] == ["Unknown", "Healthy", "Healthy", "Healthy"]


def test_a_script_that_keeps_running_out_of_time_is_rested(monkeypatch):
    monkeypatch.setattr(scripts, "_LIMITS", LuaLimits(seconds=0.05))
    looping = for_widgets(f"while obj.spec do end {says('ran')}")
    assert all("ran for more than" in health_of(widget(spec={}), looping).message for _ in range(3))
    assert "keeps running out of time" in health_of(widget(), looping).message
    monkeypatch.setattr(scripts, "_REST_SECONDS", 0)
    assert health_of(widget(), looping).message == "ran"


@pytest.mark.parametrize(
    ("older", "problem"),
    [
        ("a: [", KEY),
        ("- a", "must map each"),
        ("a/B: {health.lua: 1}", "must be text"),
        ("a/[: {health.lua: x}", "glob"),
    ],
)
def test_a_malformed_config_is_refused(older, problem):
    with pytest.raises(InputError, match=problem):
        HealthScripts.from_config({KEY: older})


@pytest.mark.parametrize(("name", "problem"), [("absent", "no such folder"), ("", "GROUP/KIND/health.lua")])
def test_a_folder_without_scripts_is_refused(tmp_path, name, problem):
    with pytest.raises(InputError, match=problem):
        HealthScripts.from_folder(tmp_path / name)
