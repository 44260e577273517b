import json

import pytest

from kubebus_engine import InputError, read_manifests
from kubebus_engine.manifests.yaml_load import MAX_BYTES

A, B = ({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"k": "é\n"}} for name in "ab")
ONE = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {}\ndata:\n  k: |\n    é\n"
YAML = ONE.format("a") + "---\n" + ONE.format("b")
LIST = {"apiVersion": "v1", "kind": "List", "items": [A, B]}
TYPED = {
    "apiVersion": "v1",
    "kind": "ConfigMapList",
    "items": [{k: each[k] for k in ("metadata", "data")} for each in (A, B)],
}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.yaml", YAML.encode()),
        ("bom.yaml", YAML.encode("utf-8-sig")),
        ("powershell.yaml", YAML.replace("\n", "\r\n").encode("utf-16")),
        ("big-endian.json", f"\ufeff{json.dumps(LIST)}".encode("utf-16-be")),
        ("crlf.yaml", YAML.replace("\n", "\r\n").encode()),
        ("empty documents.yml", f"---\n# nothing\n---\n{YAML}---\n---\n".encode()),
        ("list.json", json.dumps(LIST, indent="\t").encode("utf-8-sig")),
        ("list.yaml", json.dumps(LIST).encode()),
        ("typed.json", json.dumps(TYPED).encode()),
        ("array.json", json.dumps([A, B]).encode()),
        ("stream.json", f"{json.dumps(A)}\n{json.dumps(B)}\n".encode()),
        ("mixed.yaml", f"{json.dumps(A)}\n---\n{ONE.format('b')}".encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_manifests(tmp_path / name) == [A, B]


def test_a_folder_is_read_in_order_without_hidden_files_or_loops(tmp_path):
    for path, text in {
        "1/deep/x.YAML": ONE.format("a"),
        "2.json": json.dumps(B),
        ".git/c.yaml": "[",
        "notes.md": "[",
    }.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    (tmp_path / "1" / "loop").symlink_to(tmp_path)
    assert read_manifests(tmp_path) == [A, B]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.yaml", ONE.format("a") + ONE.format("b"), "a.yaml:8: the key 'apiVersion' is given twice; is a --- line"),
        ("a.yaml", ONE.format("a") + "---\nreplicas: 1", "a.yaml:9: not a Kubernetes object: it has no apiVersion"),
        ("a.yaml", ONE.format("123"), "a.yaml:1: ConfigMap: metadata.name must be text"),
        ("a.yaml", ONE.format(""), "a.yaml:1: ConfigMap: metadata.name is missing"),
        ("a.yaml", "kind:\xa0Pod", "a.yaml:1: a no-break space follows a colon"),
        ("a.yaml", f"```yaml\n{YAML}```", "remove the ``` lines"),
        ("a.yaml", "just words", "a.yaml:1: not a Kubernetes object"),
        ("a.yaml", YAML.encode("latin-1"), "a.yaml:7: not UTF-8"),
        ("a.json", '{\n"kind": "x",\n}', "a.json:3: not valid JSON"),
        ("a.json", '{"kind": "x", "kind": "y"}', "a.json:1: the key 'kind' is given twice"),
        pytest.param("a.json", "[" * 200 + "]" * 200, "a.json:1: nested deeper", id="deep"),
        pytest.param("a.json", "[" * 200_000, "a.json:1: nested deeper", id="deeper"),
        pytest.param("a.yaml", b" " * (MAX_BYTES + 1), "a.yaml: larger than the limit of 32 MiB", id="large"),
        ("absent.yaml", None, "absent.yaml: cannot be read: No such file"),
    ],
)
def test_errors_name_the_file_and_the_line(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError) as caught:
        read_manifests(tmp_path / name)
    assert message in str(caught.value)
