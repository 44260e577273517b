import os
import shutil
import subprocess
from pathlib import Path

from kubebus.demo.tour import Tour
from kubebus.errors import CommandError
from kubebus.plan.git.clone import Clone
from kubebus.stack.programs import KUBEBUS

_URL = "https://forge.example.com/shop/gitops"
_AUTHOR = {f"GIT_{role}_{part}": "demo" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


def walk(tour: Tour) -> None:
    tour.chapter("what a change in git would do, with no cluster")
    if not shutil.which("git"):
        tour.remark("Left out, because git is not on PATH.")
        return
    folder = tour.stack.folder / "gitops"
    tour.step(
        "Raise a tag in a chart that two clusters share, delete one's values file, and ask `kubebus plan`",
        lambda: prepare(folder),
        lambda: summary(folder, tour.stack.search_path),
    )


def prepare(folder: Path) -> None:
    """A checkout with two edits that are not committed."""
    shutil.copytree(Path(__file__).with_name("gitops"), folder)
    clone = Clone(folder, _AUTHOR | {"GIT_CONFIG_GLOBAL": os.devnull})
    for command in ("init", f"remote add origin {_URL}", "add --all", "commit --message=Start"):
        clone.git(*command.split())
    (folder / "shop" / "values.yaml").write_text('tag: "1.5"\n')
    (folder / "shop" / "values-eu.yaml").unlink()


def summary(folder: Path, path: str) -> str:
    command = [*KUBEBUS, "plan", "--hide", "Deployment,PersistentVolumeClaim"]
    done = subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    if done.returncode or "data-loss" not in done.stdout:
        raise CommandError(f"the plan does not name the claim that would go:\n{done.stdout}{done.stderr}")
    return done.stdout
