"""Write docs/passes.md and docs/lowerings.md from each rule's summary and its smallest hit.

python -m tools.passes_page
"""

import re
import sys
from pathlib import Path

import numpy as np
import onnx

from onnxfold._targets import every_lowering
from onnxfold._transforms.catalogue import OPT_IN, RULES
from onnxfold._transforms.passes import PASSES

ROOT = Path(__file__).parent.parent
START = "<!-- The rest is written by tools/passes_page.py. -->"
MAX_LINES = 14  # of one side of an example
SHOWN_ELEMENTS = 6


def lines_of(graph, constants):
    """A line for each node. Small constants stand in place; others show their shape."""
    constants = constants | {t.name: _spelled(t) for t in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].HasField("t"):
            constants[node.output[0]] = _spelled(node.attribute[0].t)
            continue
        bodies = [attribute for attribute in node.attribute if attribute.HasField("g")]
        arguments = [constants.get(name, name or "_") for name in node.input]
        arguments += [f"{a.name}={_attribute(a)}" for a in node.attribute if a not in bodies]
        results = ", ".join(name or "_" for name in node.output)
        yield f"{results} = {node.op_type}({', '.join(arguments)})"
        for body in bodies:
            yield f"  {body.name}({', '.join(value.name for value in body.g.input)}):"
            yield from (f"    {line}" for line in lines_of(body.g, constants))
    yield from (f"{v.name} = {constants[v.name]}" for v in graph.output if v.name in constants)


def _spelled(tensor):
    array = onnx.numpy_helper.to_array(tensor)
    if array.size > SHOWN_ELEMENTS or array.ndim > 1 or array.dtype.kind not in "biuf":
        return f"<{'x'.join(map(str, array.shape))}>"
    numbers = ", ".join(map(_number, array.ravel().tolist()))
    return f"[{numbers}]" if array.ndim else numbers


def _number(number):
    if isinstance(number, bytes):
        return number.decode()
    if isinstance(number, float):
        return f"{number:.3g}"
    return "END" if number == np.iinfo(np.int64).max else str(number)


def _attribute(attribute):
    value = onnx.helper.get_attribute_value(attribute)
    if isinstance(value, list):
        return f"[{', '.join(map(_number, value))}]"
    if isinstance(value, onnx.TensorProto):
        return _spelled(value)
    return _number(value)


def _side(model, mark):
    lines = list(lines_of(model.graph, {}))
    if len(lines) > MAX_LINES:
        lines[MAX_LINES - 3 : -2] = [f"... {len(lines) - MAX_LINES + 1} more"]
    return [f"{mark} {line}" for line in lines]


def _complexity(case):
    """Count the nodes. Of two cases with as many, one without options and feeds is simpler."""
    return len(re.findall(r"= [\w.]+[<(]", case.text)), bool(case.options or case.feeds)


def section(name, summary, cases):
    hits = [case for case in cases.get(name, ()) if case.applies]
    if not hits:
        sys.exit(f"No test file has a hit of '{name}' among its CASES. Write one.")
    example = min(hits, key=_complexity)
    before, after = example.model(), example.simplify().model
    given = " ".join(re.search(r"\((.*?)\)\s*=>", example.text, re.DOTALL)[1].split())
    lines = [f"# opset {example.opset}, {given}", *_side(before, "-"), *_side(after, "+")]
    if any(rule.name == name for rule in OPT_IN):
        summary += " Only for a target that gains by it."
    return "\n".join([f"### `{name}`", "", summary, "", "```diff", *lines, "```", ""])


def write(page, groups, cases):
    parts = [page.read_text("utf-8").partition(START)[0] + START + "\n"]
    for title, summaries in groups.items():
        parts += [f"## {title}\n", *(section(*each, cases) for each in summaries.items())]
    page.write_text("\n".join(parts), "utf-8")


if __name__ == "__main__":
    sys.path.insert(0, str(ROOT / "tests"))
    from cases import cases_by_rule

    write(ROOT / "docs/passes.md", {"Passes": PASSES, "Rules": RULES}, cases_by_rule())
    summaries = {rule.name: rule.summary for rule in every_lowering()}
    write(ROOT / "docs/lowerings.md", {"Lowerings": summaries}, cases_by_rule())
