"""The edits that users ask for: values, cuts, names, notes, wildcards and carried pins."""

import numpy as np
import onnx
import pytest
from command_line import assert_refused, command, write
from helpers import assert_close, dims, ops, parse, random_feed, run

import onnxfold
from onnxfold._transforms.surgery.values import fix_inputs

BRANCHES = """(float[N,2] x, bool[1] fast) => (float[N,2] y) { y = If(fast) <
    then_branch = a () => (float[N,2] p) { p = Relu(x) },
    else_branch = b () => (float[N,2] q) { q = Neg(x) }> }"""
CHAIN = """(float[N,4] x, float[N,4] mask) => (float[N,4] y, float[N,4] z) {
    a = Relu(x) b = Sigmoid(a) y = Mul(b, mask) z = Neg(b) }"""
CACHES = """(float[B,S] ids, float[B,P] past0, float[B,P] past1)
    => (float[B,?] new0, float[B,?] new1)
    { new0 = Concat<axis = 1>(past0, ids) new1 = Concat<axis = 1>(past1, ids) }"""


def edited(text, *shapes, **options):
    result = onnxfold.simplify(parse(text), *shapes, strict=True, **options)
    onnx.checker.check_model(result.model)
    return result.model


def ports(values):
    return {value.name: dims(value) for value in values}


def passing(kind):
    return parse(f"({kind} v) => ({kind} y) {{ y = Identity(v) }}")


@pytest.mark.parametrize(("fast", "op"), [(True, "Relu"), ([0], "Neg")])
def test_a_fixed_input_goes_with_its_branch(fast, op):
    model = edited(BRANCHES, input_values={"fast": fast})
    assert (list(ports(model.graph.input)), ops(model)) == (["x"], [op])


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("int64", "-16000", -16000),
        ("int64[1]", "9007199254740993", [2**53 + 1]),
        ("float[2]", "1e-1", [np.float32(0.1)] * 2),
        ("float[2]", "(.5, -inf,)", [0.5, -np.inf]),
        ("bool[N]", "True,false", [True, False]),
        ("int32[2,2]", "1,2,3,4", [[1, 2], [3, 4]]),
        ("int32[N,1]", "[[1], [2]]", [[1], [2]]),
        ("uint8[2]", "v.npy", [7, 8]),
        ("string[1]", "en", ["en"]),
    ],
)
def test_values_as_people_write_them(kind, text, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("v.npy", [7, 8])
    write(tmp_path / "m.onnx", passing(kind))
    assert command("m.onnx", "--input-value", f"v={text}", "out.onnx").code == 0
    assert run(onnx.load("out.onnx"))[0].tolist() == expected


@pytest.mark.parametrize(
    ("kind", "given", "message"),
    [
        ("int64", {"v": 1.5}, "holds 1.5"),
        ("uint8", {"v": 256}, "holds 256"),
        ("bool", {"v": 2}, "holds 2"),
        ("float16", {"v": 1e6}, "holds 1000000"),
        ("float", {"v": "yes"}, "is no number"),
        ("float[2]", {"v": [1, 2, 3]}, r"float32\[2\], has the shape \[3\]"),
        ("float[N,2]", {"v": [[1, 2], [3]]}, "different lengths"),
        ("float[N]", {"v": 1}, "Pin its shape"),
        ("float", {"v": "absent.npy"}, "Cannot read absent.npy"),
        ("float", {"w": 1}, "no input 'w'.*'v'"),
        ("seq(float[1])", {"v": 1}, "no tensor"),
        ("float", ["v=1"], "mapping"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(kind, given, message):
    with pytest.raises(onnxfold.OptionError, match=message):
        onnxfold.simplify(passing(kind), input_values=given)


def test_verification_would_see_a_value_that_was_fixed_wrongly(monkeypatch):
    def fix_the_opposite(gate, arrays):
        fix_inputs(gate, {name: ~array for name, array in arrays.items()})

    monkeypatch.setattr("onnxfold._transforms.surgery.editor.fix_inputs", fix_the_opposite)
    with pytest.raises(onnxfold.VerificationError):
        edited(BRANCHES, input_values={"fast": True})


def test_a_value_pins_the_dimensions_that_it_shares():
    model = edited(CHAIN, input_values={"mask": np.ones((3, 4))})
    assert ports(model.graph.input) == {"x": [3, 4]}


def test_a_value_replaces_an_inputs_default():
    model = parse("(float[1] x, float[1] k) => (float[1] y) { y = Mul(x, k) }", k=np.float32([2]))
    result = onnxfold.simplify(model, input_values={"k": 5}, strict=True)
    assert run(result.model, x=np.float32([1]))[0] == 5


def test_wildcards_and_a_name_that_overrides_them():
    model = edited(CACHES, {"past1": [1, 5], "past*": [1, 9]}, unused_outputs="*1")
    assert ports(model.graph.input) == {"ids": [1, "S"], "past0": [1, 9], "past1": [1, 5]}
    assert list(ports(model.graph.output)) == ["new0"]
    model = edited(CACHES, {"past?": [1, 2]}, input_values={"past*": 0})
    assert ports(model.graph.input) == {"ids": [1, "S"]}


@pytest.mark.parametrize(
    "options",
    [{"input_shapes": {"old*": [1, 2]}}, {"unused_outputs": "old*"}, {"unused_outputs": "new*"}],
)
def test_a_wildcard_must_match_and_leave_an_output(options):
    with pytest.raises(onnxfold.OptionError, match=r"'(old|new)\*'"):
        onnxfold.simplify(parse(CACHES), **options)


def test_a_pin_carries_over_unless_the_shapes_say_otherwise():
    result = onnxfold.simplify(parse(CACHES), {"past0": [2, 9], "ids": [None, 1]})
    assert ports(result.model.graph.input) == {"ids": ["B", 1], "past0": [2, 9], "past1": [2, 9]}
    assert "named-dimensions" in result.report.assumptions
    text = "(float[N] a, float[N] b, float[N] c) => (float[?] y) { y = Concat<axis = 0>(a, b, c) }"
    assert ports(edited(text, {"a": [1], "b": [2]}).graph.input)["c"] == ["N"]


def test_a_question_mark_on_a_static_size_tells_of_the_name():
    (warning,) = onnxfold.simplify(passing("float[1,2]"), {"v": ["?", 2]}).report.warnings
    assert "'v'" in warning
    assert "give it a name" in warning
    assert not onnxfold.simplify(passing("float[N,2]"), {"v": ["?", 2]}).report.warnings


def test_a_model_starts_at_an_inner_value():
    original, result = parse(CHAIN), onnxfold.simplify(parse(CHAIN), inputs="a", strict=True)
    assert ports(result.model.graph.input) == {"a": ["N", 4], "mask": ["N", 4]}
    assert "still has 'mask'" in result.report.warnings[0]
    feed = random_feed(original, (3,))
    inner = np.maximum(feed["x"], 0)
    assert_close(run(original, **feed), run(result.model, a=inner, mask=feed["mask"]))


def test_a_new_input_is_pinned_like_any_and_sizes_do_not_keep_the_old():
    assert ports(edited(CHAIN, {"b": [2, 4]}, inputs="b", outputs="z").graph.input) == {"b": [2, 4]}
    text = (
        "(float[2,3] x) => (float[2,3] y) { s = Shape(x) a = Flatten<axis=0>(x) y = Reshape(a, s) }"
    )
    assert ports(edited(text, inputs="a").graph.input) == {"a": [1, 6]}
    freed = edited(text.replace("2,3", "1,6"), {"a": ["n", 6]}, inputs="a")
    assert ports(freed.graph.output) == {"y": ["n", 6]}


def test_a_new_input_may_share_the_batch_or_be_given_its_rank():
    static, shapes = CHAIN.replace("N,", "1,"), {"a": ["n", 4], "mask": ["n", 4]}
    assert ports(edited(static, shapes, inputs=["a", "mask"]).graph.input) == shapes
    model = edited(CHAIN.replace("Relu", "Squeeze"), {"a": [2, 4]}, inputs="a", outputs="z")
    assert ports(model.graph.input) == {"a": [2, 4]}


def test_a_cut_leaves_the_inputs_that_were_never_read_or_have_a_default():
    text = "(float[1] x, float[1] idle, float[1] k) => (float[1] y) { a = Neg(x) y = Mul(a, k) }"
    result = onnxfold.simplify(parse(text, k=(1,)), outputs="a", keep_initializer_inputs=True)
    assert list(ports(result.model.graph.input)) == ["x", "idle", "k"]


def test_an_annotation_follows_a_renamed_input():
    model = parse(CHAIN)
    for name in ("x", "N"):
        model.graph.quantization_annotation.add(tensor_name=name)
    graph = onnxfold.simplify(model, rename={"x": "u", "N": "n"}, verify=False).model.graph
    assert [note.tensor_name for note in graph.quantization_annotation] == ["u", "N"]


def test_sizes_of_new_inputs_share_a_name_only_if_equal():
    text = """(float[N] x) => (float[?] y, float[?] z) { a = Concat<axis = 0>(x, x) b = Neg(a)
        c = Concat<axis = 0>(a, x) y = Add(a, b) z = Relu(c) }"""
    a, b, c = ports(edited(text, inputs=["a", "b", "c"]).graph.input).values()
    assert a == b != c


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CHAIN, {"inputs": "absent"}, "no value 'absent'"),
        (CHAIN, {"inputs": ["a", "b"]}, "No output depends on 'a'"),
        (CHAIN.replace("N,", "1,"), {"inputs": "a", "input_shapes": {"x": [3, 4]}}, "over the cut"),
        (CHAIN.replace("Relu", "vendor.Op"), {"inputs": "a"}, "type of 'a' is unknown"),
        (CHAIN.replace("Relu", "Squeeze"), {"inputs": "a"}, "rank of 'a'.*--input-shape"),
        (CHAIN, {"rename": {"a": "b"}}, "no input, output or dimension 'a'"),
        (CHAIN, {"rename": {"y": "x"}}, "would be named 'x'"),
        (CHAIN, {"rename": {"y": ""}}, "no name"),
    ],
)
def test_an_edit_that_cannot_be_right_is_refused(text, options, message):
    with pytest.raises(onnxfold.OptionError, match=message):
        onnxfold.simplify(parse(text), **options)


def test_renaming_may_swap_and_take_an_inner_name():
    original, names = parse(CHAIN), {"x": "mask", "mask": "x", "y": "a", "N": "batch"}
    before = original.SerializeToString()
    model = onnxfold.simplify(original, rename=names, strict=True).model
    assert ports(model.graph.output) == {"a": ["batch", 4], "z": ["batch", 4]}
    feed = random_feed(original, (3,))
    assert_close(run(original, **feed), run(model, x=feed["mask"], mask=feed["x"]))
    assert original.SerializeToString() == before


def test_pins_may_use_the_new_names():
    model = edited(CACHES, {"words": [None, 3]}, dims={"n": 2}, rename={"ids": "words", "B": "n"})
    assert ports(model.graph.input)["words"] == [2, 3]


def test_a_renamed_input_is_found_inside_a_branch():
    model = edited(BRANCHES, rename={"x": "p"})
    assert run(model, p=np.float32([[1, -1]]), fast=np.array([False]))[0].tolist() == [[-1, 1]]


def noted():
    model = parse(BRANCHES.replace("Relu(x)", "Mul(x, w)"), w=(2,))
    graph, model.doc_string = model.graph, "the licence"
    inner = graph.node[0].attribute[0].g.node[0]
    for each in (graph.node[0], inner, graph.input[0], graph.output[0], graph.initializer[0]):
        each.doc_string = "/home/someone" * 1000
        each.metadata_props.add(key="trace", value="/home/someone")
    return model


def test_notes_go_and_the_models_own_metadata_stays():
    original = noted()
    assert b"someone" in onnxfold.simplify(original).model.SerializeToString()
    model = onnxfold.simplify(original, strip_metadata=True).model
    assert b"someone" not in model.SerializeToString()
    assert (model.doc_string, original) == ("the licence", noted())


def test_the_summary_hints_at_large_notes(tmp_path):
    path = write(tmp_path / "m.onnx", noted())
    assert "--strip-metadata" in command(path).out
    assert "--strip-metadata" not in command(path, "--strip-metadata").out


def test_inspect_suggests_a_value_for_a_condition_that_is_an_input(tmp_path):
    path = write(tmp_path / "m.onnx", parse(BRANCHES))
    assert "--input-value fast=true" in command("inspect", path).out
    assert "--input-value" not in command("inspect", path, "--input-value", "fast=1").out


@pytest.mark.parametrize("flag", ["--input-value", "--rename"])
def test_malformed_assignments_are_refused(flag, tmp_path):
    path = write(tmp_path / "m.onnx", parse(CHAIN))
    assert_refused(command(path, flag, "x"), "two sides")
    assert_refused(command(path, flag, "x=1,x=2"), "twice")


@pytest.mark.parametrize(
    ("text", "settings", "inputs", "outputs"),
    [
        (BRANCHES, "input-values = { fast = true }\ninput-shapes = 'fast:1'", {"x": ["N", 2]}, "y"),
        (BRANCHES, "input-values = 'f*=fast.npy'", {"x": ["N", 2]}, "y"),
        (CHAIN, "inputs = 'b'\noutputs = 'z'\ninput-shapes = 'x:2,4'", {"b": [2, 4]}, "z"),
        (
            CHAIN,
            "rename = { x = 'u', y = 'v', N = 'n' }\nunused-outputs = 'z'\ninput-shapes = 'x:2,4'",
            {"u": [2, 4], "mask": [2, 4]},
            "v",
        ),
        (CHAIN, "rename = ['z=v', 'N=n']\noutputs = 'z'", {"x": ["n", 4]}, "v"),
        (CHAIN.replace("N,", "1,"), "input-shapes = '*:n,4'\noutputs = 'z'", {"x": ["n", 4]}, "z"),
        (BRANCHES, "strip-metadata = true", {"x": ["N", 2], "fast": [1]}, "y"),
    ],
)
def test_the_hook_makes_an_edit_once(text, settings, inputs, outputs, tmp_path):
    model = parse(text)
    model.graph.node[0].doc_string = "a note"
    path = write(tmp_path / "m.onnx", model)
    np.save(tmp_path / "fast.npy", [True])
    (tmp_path / "onnxfold.toml").write_text(settings)
    assert [command("hook", path).code for _ in range(2)] == [1, 0]
    graph = onnx.load(path).graph
    assert (ports(graph.input), list(ports(graph.output))) == (inputs, [outputs])


def test_the_hook_refuses_a_swap_and_doubts_a_near_miss(tmp_path):
    path, settings = write(tmp_path / "m.onnx", parse(BRANCHES)), tmp_path / "onnxfold.toml"
    settings.write_text("rename = { x = 'y', y = 'x' }")
    assert_refused(command("hook", path), "each run")
    settings.write_text("input-values.fastt = true")
    assert "write 'fast'" in command("hook", path).err
