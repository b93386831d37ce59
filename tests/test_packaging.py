"""Installing as users do: from a wheel, from a git URL, and through pre-commit.

Nothing is downloaded: the build backend and the dependencies are lent by this environment.
"""

import os
import shutil
import site
import subprocess
import sys
import zipfile
from pathlib import Path

import onnx
import pytest
from command_line import ROOT, input_shapes, write
from helpers import FIXTURES, ops

for tool in ("hatchling", "build", "pre_commit"):
    pytest.importorskip(tool)
pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")

OFFLINE = {
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one inverted
    "PIP_NO_DEPS": "1",
    "PIP_NO_INDEX": "1",
    "VIRTUALENV_NO_PERIODIC_UPDATE": "1",
}
# As plain folders, where the .pth file of an editable install is not followed.
LENT = os.pathsep.join(site.getsitepackages())


def call(*words, cwd, code=0, **env):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env = inherited | {"GIT_CONFIG_GLOBAL": os.devnull, "PYTHONPATH": LENT} | OFFLINE | env
    ran = subprocess.run(list(map(str, words)), cwd=cwd, env=env, capture_output=True, text=True)
    assert ran.returncode == code, ran.stdout + ran.stderr
    return ran.stdout


def commit_all(folder):
    call("git", "init", cwd=folder)
    call("git", "add", ".", cwd=folder)
    call("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "All", cwd=folder)
    return call("git", "rev-parse", "HEAD", cwd=folder).strip()


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository with the working tree's package."""
    folder = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / "onnxfold", folder / "onnxfold", ignore=lambda *_: ["__pycache__"])
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, folder)
    commit_all(folder)
    return folder


def assert_installs_and_runs(requirement, folder):
    call(sys.executable, "-m", "pip", "install", "--target", "site", requirement, cwd=folder)
    path = f"{folder / 'site'}{os.pathsep}{LENT}"
    (script,) = (folder / "site").glob("*/onnxfold" + (".exe" if os.name == "nt" else ""))
    job = (FIXTURES / "gru_spotter.onnx", "out.onnx", "--input-shape", "audio:5,1,20", "--strict")
    call(script, *job, cwd=folder, PYTHONPATH=path)
    assert input_shapes(folder / "out.onnx") == {"audio": [5, 1, 20]}
    assert "Shape" not in ops(onnx.load(folder / "out.onnx"))
    asking = "import onnxfold; print(onnxfold.__file__)"
    assert folder in Path(call(sys.executable, "-c", asking, cwd=folder, PYTHONPATH=path)).parents


def test_the_wheel_holds_the_whole_package_and_runs(source, tmp_path):
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, cwd=source)
    (wheel,) = tmp_path.glob("*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = (path for path in (source / "onnxfold").rglob("*") if path.is_file())
    assert packed == {path.relative_to(source).as_posix() for path in files}
    assert "onnxfold/py.typed" in packed
    assert_installs_and_runs(wheel, tmp_path)


def test_a_git_url_installs_and_runs(source, tmp_path):
    assert_installs_and_runs(f"git+{source.as_uri()}", tmp_path)


def test_real_pre_commit(source, tmp_path):
    project = tmp_path / "project"
    models = [write(project / "models" / name) for name in ("a b.onnx", "c.ONNX")]
    revision = call("git", "rev-parse", "HEAD", cwd=source).strip()
    (project / ".pre-commit-config.yaml").write_text(
        f"repos:\n- repo: {source.as_uri()}\n  rev: '{revision}'\n"
        "  hooks:\n  - id: onnxfold\n  - id: onnxfold-check\n"
    )
    (project / "onnxfold.toml").write_text("models.'a*'.dims.batch = 4")
    commit_all(project)

    def pre_commit(hook, code):
        words = (sys.executable, "-m", "pre_commit", "run", hook, "--all-files")
        return call(*words, cwd=project, code=code, PRE_COMMIT_HOME=str(tmp_path / "cache"))

    assert pre_commit("onnxfold-check", 1).count("would be simplified") == 2
    assert call("git", "status", "--porcelain", cwd=project) == ""
    assert "files were modified" in pre_commit("onnxfold", 1)
    assert [input_shapes(model)["x"][0] for model in models] == [4, "batch"]
    assert "Passed" in pre_commit("onnxfold", 0)
