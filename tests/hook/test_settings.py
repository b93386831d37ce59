"""Finding and reading the hook's settings."""

from pathlib import Path

import pytest

import onnxfold
from onnxfold._driver.names import every_name
from onnxfold._hook.settings import find_settings

PINS = '[models."*.onnx"]\ninput-shapes = { image = [1, 3, -1, "?"] }\n'
PINNED = {"input_shapes": {"image": [1, 3, None, None]}}


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    (tmp_path / "repository" / ".git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "repository")


def save(text, name="onnxfold.toml", encoding="utf-8"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode(encoding))


def options(model="m.onnx"):
    return find_settings(Path(model).parent).for_model(Path(model))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("name", ["onnxfold.toml", "pyproject.toml"])
def test_files_as_windows_saves_them(name, encoding):
    save(PINS.replace("[models", "[tool.onnxfold.models").replace("\n", "\r\n"), name, encoding)
    assert options() == PINNED


@pytest.mark.parametrize(
    "line",
    [
        'input-shapes = "image:1,3,?,?"',
        'input_shapes = ["image:[1, 3, -1, -1]"]',
        'input-shapes.image = "1x3x?x?"',
    ],
)
def test_shapes_as_on_the_command_line(line):
    save(line)
    assert options() == PINNED


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("name", ["onnxfold.toml", "pyproject.toml"])
def test_other_encodings_are_refused_with_the_fix(name, encoding):
    save("[tool.onnxfold]\nstrict = true", name, encoding)
    with pytest.raises(onnxfold.OptionError, match=rf"{name}: .*ave it as UTF-8"):
        options()


@pytest.mark.parametrize(
    ("stored", "current"),
    [
        ("compute-in-float32", "compute-in-wider-type"),
        ("linear-resize-as-gathers", "resize-as-gathers"),
        ("resize-by-measured-weights", "resize-as-gathers"),
        ("spell-out-axes", "spell-out-defaults"),
        ("wrap-as-gather", "pad-as-gather"),
    ],
)
def test_a_merged_rule_is_skipped_by_its_old_name(stored, current):
    save(f'skip = ["{stored}"]')
    assert options() == {"skip": (current,)}
    assert current in every_name()


def test_later_tables_override_earlier_ones():
    save('dims = "n=1"\nstrict = true\nmodels."*".dims.n = 2\nmodels."b*".dims.n = 3')
    assert options("a.onnx") == {"dims": {"n": 2}, "strict": True}
    assert options("b.onnx") == {"dims": {"n": 3}, "strict": True}


def test_the_nearest_settings_within_the_repository_apply():
    save("opset = 11", "../onnxfold.toml")
    assert options() == {}
    save("[tool.onnxfold]\nopset = 12", "pyproject.toml")
    save("[project]\ndependencies = ['onnxfold']", "a/b/pyproject.toml")
    assert options("a/b/m.onnx") == {"opset": 12}
    save("opset = 13")
    assert options("a/b/m.onnx") == {"opset": 13}


def test_paths_start_at_the_settings():
    save(r"test-data = 'data\cat.npz'", "a/onnxfold.toml")
    assert options("a/b/m.onnx") == {"test_data": [Path("a/data/cat.npz").absolute()]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("input-shape = 'x:1'", "'input-shape' is unknown. Did you mean 'input-shapes'"),
        ("[model.a]", "Did you mean 'models'"),
        ("[models.'a*']\nzzz = 1", r"'a\*'.*'zzz' is unknown. The keys are"),
        ("[models.m.onnx]\nopset = 17", 'Write "m.onnx"'),
        ("input-shapes.past.0.key = [1]", "needs quotes"),
        ("verify = 'no'", "true or false"),
        ("opset = true", "no opset True"),
        ("max-dim = 1.5", "whole number"),
        ("rtol = true", "a number"),
        ("test-data = 1", "a path"),
        ("dims = 1", "a mapping"),
        ("dims.batch = 1.5", "1.5 is no size"),
        ("keep = [1]", "text in quotes"),
        ("target = 'gpu'", "tensorrt"),
        ("target-command = 'true'", "cannot be a setting"),
        ("save_target = 'npu.toml'", "cannot be a setting"),
        ("fold-limit = 'big'", "'fold-limit'.*64KB"),
        ("max-dim = 1\nmax_dim = 2", "twice"),
        ("[[models]]", "a table"),
        ("[onnxfold]", r"Name it \[tool.onnxfold\]"),
        ("[tool.OnnxFold]", r"Name it \[tool.onnxfold\]"),
        ("opset = 17\n[tool.onnxfold]", "'opset' is outside"),
        ("\nopset 17", "not valid TOML.*line 2"),
        ("# caf\xe9", "UTF-8"),
    ],
)
def test_faults_are_named_with_their_file(text, message):
    save(text, encoding="latin-1")
    with pytest.raises(onnxfold.OptionError, match=f"onnxfold.toml: .*{message}"):
        options()
