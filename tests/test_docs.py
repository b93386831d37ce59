"""The manual's examples run. A block is left out by writing `notest` after its language."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import FIXTURES

import onnxfold
from onnxfold import rewrite
from onnxfold._cli import run
from onnxfold._driver.names import every_name
from onnxfold._hook.settings import read_settings
from onnxfold._targets.files import read_target_file
from onnxfold._transforms.passes import EDITS
from tools import targets_page

ROOT = FIXTURES.parent
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
# These say by their exit code that they found something.
MAY_FIND = {"hook", "inspect"}


def text_of(name):
    return PAGES[name].read_text("utf-8")


def blocks(name):
    return re.findall(
        r"^```(python|python rules|sh|toml|toml target)\n(.*?)^```",
        text_of(name),
        re.MULTILINE | re.DOTALL,
    )


@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name)])
def test_examples_run(name, tmp_path, monkeypatch, capsys):
    shutil.copytree(FIXTURES, tmp_path / "fixtures")
    monkeypatch.chdir(tmp_path)
    for language, code in blocks(name):
        if language == "python":
            exec(code, {})
        elif language == "python rules":
            Path("rules.py").write_text(code, "utf-8")
        elif language == "toml":
            (path := Path("example.toml")).write_text(code, "utf-8")
            assert read_settings(path)
        elif language == "toml target":
            (path := Path("target.toml")).write_text(code, "utf-8")
            assert read_target_file(path)
        for line in code.replace("\\\n", "").splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line, comments=True) or [""]
            if program == "onnxfold":
                assert run(arguments) <= (arguments[0] in MAY_FIND), line
                assert "never applied" not in capsys.readouterr().err, line


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", text_of(name)):
        path = PAGES[name].parent / target
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[?,']", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_list_of_passes_is_current():
    """If not, run `python -m tools.passes_page`."""
    pages = text_of("passes.md") + text_of("lowerings.md")
    entry = r"^### `(.+)`\n\n(.*?)(?: Only for a target that gains by it.)?\n\n```diff\n.*\n-"
    assert dict(re.findall(entry, pages, re.MULTILINE)) | EDITS == every_name()


def test_the_page_of_targets_is_current():
    """If not, run `python -m tools.targets_page`."""
    assert text_of("targets.md") == targets_page.page()


def test_every_public_name_is_documented():
    assert [name for name in onnxfold.__all__ if f"`{name}`" not in text_of("library.md")] == []
    assert [name for name in rewrite.__all__ if f"`{name}" not in text_of("own-rules.md")] == []
