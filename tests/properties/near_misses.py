"""Small random changes to a model, of the kinds that a rule's guards must notice."""

import numpy as np
from helpers import walk
from onnx import AttributeProto, TensorProto, defs, helper, numpy_helper

CHANGES = []


def change(function):
    CHANGES.append(function)
    return function


def varied(model, random):
    """Change the model in place, once or twice. It may no longer be valid."""
    model.graph.ClearField("value_info")
    for output in model.graph.output:
        output.ClearField("type")
    changes = random.choice((1, 1, 2))
    for _ in range(50):
        before, node = model.SerializeToString(), random.choice(list(walk(model.graph)))
        random.choice(CHANGES)(model, node, random)
        if not (changes := changes - (model.SerializeToString() != before)):
            break
    return model


def _nudged(number, random):
    if isinstance(number, float):
        return random.choice((number * 2, number / 2, -number, number + 1, 0.0))
    return random.choice((number + 1, number - 1, -number, 0, 1, 2, -1)) if abs(number) < 99 else 2


def _nudged_list(numbers, random):
    numbers = list(numbers)
    if random.random() < 0.3:
        random.shuffle(numbers)
    elif numbers:
        position = random.randrange(len(numbers))
        numbers[position] = _nudged(numbers[position], random)
    return numbers


@change
def nudge_a_constant(model, node, random):
    for tensor in model.graph.initializer:
        array = numpy_helper.to_array(tensor)
        if tensor.name in node.input and array.dtype.kind in "if" and random.random() < 0.6:
            numbers = np.array(_nudged_list(array.ravel().tolist(), random)).astype(array.dtype)
            tensor.CopyFrom(numpy_helper.from_array(numbers.reshape(array.shape), tensor.name))


@change
def give_a_constant_an_axis(model, node, random):
    """Not to parameters: onnxruntime takes them in ranks that the standard forbids."""
    if node.op_type in ("Resize", "Upsample"):
        return
    read = (tensor for tensor in model.graph.initializer if tensor.name in node.input)
    tensors = [tensor for tensor in read if tensor.data_type != TensorProto.INT64]
    for tensor in random.sample(tensors, min(len(tensors), 1)):
        tensor.dims.insert(random.choice((0, len(tensor.dims))), 1)


@change
def nudge_an_attribute(model, node, random):
    """Also one that is left at its default."""
    if node.domain or not defs.has(node.op_type, model.opset_import[0].version):
        return
    formals = defs.get_schema(node.op_type, model.opset_import[0].version).attributes
    given = {attribute.name for attribute in node.attribute}
    defaults = [f.default_value for n, f in sorted(formals.items()) if n not in given]
    numeric = (AttributeProto.INT, AttributeProto.FLOAT, AttributeProto.INTS)
    choices = [each for each in (*node.attribute, *defaults) if each.type in numeric]
    for chosen in random.sample(choices, min(len(choices), 1)):
        value = helper.get_attribute_value(chosen)
        if isinstance(value, list):
            value = _nudged_list(value, random)
        elif chosen.name in ("axis", "to") or isinstance(value, float) or value > 1:
            value = _nudged(value, random)
        else:
            value = int(not value)  # a flag
        if chosen.name in given:
            node.attribute.remove(chosen)
        node.attribute.append(helper.make_attribute(chosen.name, value, attr_type=chosen.type))


@change
def swap_two_inputs(model, node, random):
    if len(node.input) > 1:
        first, second = random.sample(range(len(node.input)), 2)
        node.input[first], node.input[second] = node.input[second], node.input[first]


@change
def read_another_value(model, node, random):
    graph = model.graph
    if node.input and node in graph.node:
        earlier = graph.node[: list(graph.node).index(node)]
        names = [*(v.name for v in graph.input), *(name for n in earlier for name in n.output)]
        node.input[random.randrange(len(node.input))] = random.choice(names or node.input)


@change
def put_a_node_between(model, node, random):
    if node.input and node in model.graph.node:
        position = random.randrange(len(node.input))
        name = f"between{len(model.graph.node)}"
        op = random.choice(("Neg", "Abs", "Identity", "Transpose"))
        between = helper.make_node(op, [node.input[position]], [name])
        index, node.input[position] = list(model.graph.node).index(node), name
        model.graph.node.insert(index, between)


@change
def expose_a_value(model, node, random):
    name = random.choice(node.output)
    if node in model.graph.node and name not in ("", *(v.name for v in model.graph.output)):
        model.graph.output.add(name=name)


@change
def resize_an_input(model, node, random):
    """Not where a body declares the sizes too."""
    if any(each.op_type == "Loop" for each in walk(model.graph)):
        return
    dims = [dim for value in model.graph.input for dim in value.type.tensor_type.shape.dim]
    for dim in random.sample(dims, min(len(dims), 1)):
        if random.random() < 0.5:
            dim.dim_value = random.choice((1, 1, 2, 3))
        else:
            dim.dim_param = random.choice(("N", "Other"))


@change
def move_the_end_into_a_branch(model, node, random):
    graph = model.graph
    if node not in graph.node or any(value.name == "taken" for value in graph.input):
        return
    start = list(graph.node).index(node)
    made = {name for each in graph.node[start:] for name in each.output}
    results = [value for value in graph.output if value.name in made]
    branch = helper.make_graph(graph.node[start:], "end", [], results)
    del graph.node[start:]
    for value in results:
        value.name += "_either_way"
    names = [value.name for value in results]
    graph.node.append(
        helper.make_node("If", ["taken"], names, then_branch=branch, else_branch=branch)
    )
    graph.input.append(helper.make_tensor_value_info("taken", TensorProto.BOOL, []))
