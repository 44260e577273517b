"""As much of a Pod's start as can be run without its images: real volumes on disk, sh, Ruby and Go templates."""

import functools
import json
import os
import re
import shutil
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path

from kubebus.stack.programs import debian_program, program
from kubebus_engine import dump_yaml, load_yaml
from kubebus_runtime.api.digest import mounted_files
from tests.appserver.gitlabs import containers, env, pod

AWKWARD = [
    "x<%= 6*7 %>y",
    "<%% a %%> -%>",
    "'single' \"double\"",
    "back\\slash\\n\\1\\",
    "p@ss:w/rd?#&+ %41",
    "null",
    "0123",
    "#{1 + 1} {{ .a }} {% 1 %}",
    "*a: [b, {c}] # d",
    "pässwörd🔑",
    "two\nlines\tand\u0085a\u2028break",
]


@dataclass
class Booted:
    files: dict  # by container, then by path below /etc/gitlab
    rails: dict  # by file name
    workhorse: dict
    volumes: Path


class Pod:
    """A workload's volumes on disk, after its `configure` container has run."""

    def __init__(self, workload, objects, folder):
        self.containers, self.volumes, self._folder = containers(workload), folder / "volumes", folder
        for volume in pod(workload)["volumes"]:
            _write_volume(self.volumes / volume["name"], _files_of(volume, objects))
        *shell, script = self.containers["configure"]["command"]
        for _ in range(2):  # a Pod that restarts runs it again
            subprocess.run([*shell, _relocated(script, self.mounts("configure"))], check=True)
        for name in self.containers:
            assert all(path.exists() for path in self.mounts(name).values()), name

    def mounts(self, name):
        listed = self.containers[name]["volumeMounts"]
        return {each["mountPath"]: self.volumes / each["name"] / each.get("subPath", "") for each in listed}

    def templates(self, name):
        source = self.mounts(name)[env(self.containers[name])["CONFIG_TEMPLATE_DIRECTORY"]]
        secrets = str(self.mounts(name).get("/etc/gitlab"))
        # Only the tags are moved, so that paths which are values stay as they are.
        tag = re.compile(r'(?<=[Rr]ead[( ]")/etc/gitlab')
        return {file.name: tag.sub(secrets, file.read_text()) for file in source.glob("[!.]*")}

    def files(self, name, path="/etc/gitlab"):
        root = self.mounts(name)[path]
        assert not any(path.is_symlink() for path in root.rglob("*"))
        return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}

    def rails(self, name):
        secrets = self.mounts(name)["/srv/gitlab/config/secrets.yml"]
        return _load_rails(self.templates(name), secrets, self._folder / "rails")

    def mail(self, name):
        assert self.mounts(name)["/srv/gitlab/config/initializers/smtp_settings.rb"].is_file()
        (initializer := self._folder / "smtp_settings.rb").write_text(self.templates(name)[initializer.name])
        return _run_ruby("load_mail.rb", initializer)


def boot(deployment, objects, folder):
    started = Pod(deployment, objects, folder)
    return Booted(
        {name: started.files(name) for name in ("webservice", "gitlab-workhorse")},
        started.rails("webservice"),
        _load_workhorse(started.templates("gitlab-workhorse")["workhorse-config.toml.tpl"], folder / "chart"),
        started.volumes,
    )


def assert_references_resolve(workload, objects, listening=()):
    """Every mount has a volume and every volume a mount, each source and key exists, and each probe has a port.

    `listening` are ports that the config files open, and that the Pod does not list.
    """
    found, volumes = containers(workload).values(), pod(workload)["volumes"]
    assert {mount["name"] for each in found for mount in each["volumeMounts"]} == {each["name"] for each in volumes}
    for volume in volumes:
        assert "emptyDir" in volume or all(_files_of(volume, objects).values())
    for each in found:
        probed = {probe["httpGet"]["port"] for name, probe in each.items() if "Probe" in name and "httpGet" in probe}
        assert probed <= {*listening, *(port["containerPort"] for port in each.get("ports", ()))}


def _files_of(volume, objects):
    data = {(each["kind"], each["metadata"]["name"]): mounted_files(each) for each in objects}
    if "configMap" in volume:
        return data["ConfigMap", volume["configMap"]["name"]]
    sources = volume.get("projected", {}).get("sources", ())
    if "secret" in volume:
        sources = [{"secret": volume["secret"] | {"name": volume["secret"]["secretName"]}}]
    return {
        item["path"]: data[kind[0].upper() + kind[1:], source["name"]][item["key"]]
        for each in sources
        for kind, source in each.items()
        for item in source["items"]
    }


def _write_volume(root, files):
    """As the kubelet lays it out: read-only files behind two symbolic links."""
    root.mkdir(parents=True)
    for path, value in files.items():
        file = root / "..2026_01_01" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(value)
        file.chmod(0o440)
    if files:
        (root / "..data").symlink_to("..2026_01_01")
    for top in {path.partition("/")[0] for path in files}:
        (root / top).symlink_to(f"..data/{top}")


def _relocated(script, mounts):
    """A path that lies in no mount raises KeyError."""
    return re.sub(r"(?<= )/[\w-]+", lambda match: str(mounts[match[0]]), script)


def _load_rails(templates, secrets_file, folder):
    folder.mkdir()
    for name, text in templates.items():
        (folder / name).write_text(text)
    return _run_ruby("load_config.rb", folder, secrets_file)


def _run_ruby(script, *arguments):
    command, variables = _ruby()
    arguments = [Path(__file__).with_name(script), *arguments]
    done = subprocess.run([*command, *arguments], env=os.environ | variables, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


@functools.cache
def _ruby():
    """The one on PATH, or Debian's, unpacked without root."""
    if on_path := shutil.which("ruby"):
        return [on_path], {}
    # The package `ruby` is only a link to the release's own version.
    name = debian_program("ruby", "usr/bin/ruby").readlink().name
    library, *others = (debian_program(each, "usr/lib") for each in (f"lib{name}", "libyaml-0-2", "libgmp10"))
    variables = {
        "LD_LIBRARY_PATH": [path for root in (library, *others) for path in root.glob("*-linux-*")],
        "RUBYLIB": [*library.glob("ruby/[0-9]*"), *library.glob("*-linux-*/ruby/[0-9]*")],
    }
    command = [debian_program(name, f"usr/bin/{name}"), "--disable-gems"]
    return command, {variable: os.pathsep.join(map(str, paths)) for variable, paths in variables.items()}


def _load_workhorse(template, chart):
    """gomplate is packaged in neither Debian nor conda-forge, so helm's Go engine runs the same pipelines."""
    (chart / "templates").mkdir(parents=True)
    values = {path: Path(path).read_text() for path in re.findall(r'file\.Read "(.*?)"', template)}
    for theirs, helms in {
        "{%": "{{",
        "%}": "}}",
        "file.Read": "index .Values.files",
        "strings.TrimSpace": "trim",
        "data.ToJSON": "toJson",
    }.items():
        template = template.replace(theirs, helms)
    (chart / "Chart.yaml").write_text("apiVersion: v2\nname: workhorse\nversion: 1.0.0\n")
    (chart / "values.yaml").write_text(dump_yaml({"files": values}))
    (chart / "templates" / "_config.tpl").write_text(f'{{{{ define "config" }}}}{template}{{{{ end }}}}')
    (chart / "templates" / "out.yaml").write_text('hex: "{{ include "config" . | printf "%x" }}"\n')
    done = subprocess.run([program("helm"), "template", chart], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    text = bytes.fromhex(load_yaml(done.stdout)["hex"]).decode()
    assert "[[listeners]]" in text.splitlines()
    return tomllib.loads(text)
