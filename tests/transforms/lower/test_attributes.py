from itertools import product

from cases import hit, miss

IMAGE = "float[1,2,H,W] x"


def declared(inputs, body, outputs="float[?,?,?,?] y"):
    return f"({inputs}) => ({outputs}) {{ {body} }}"


def has(*names):
    return lambda node: not node.attributes.keys().isdisjoint(names)


def lacks_upper(node):
    return node.op == "Trilu" and "upper" not in node.attributes


def transposed(attributes, image="float[1,2,4,4] x"):
    return declared(image, f"y = ConvTranspose<strides = [2, 3], {attributes}>(x, w)")


KERNEL = {"w": (2, 1, 3, 2)}
UNSPELLED = has("auto_pad", "output_shape")
MODES = ("SAME_UPPER", "SAME_LOWER", "VALID")


def averaged(more):
    return declared(IMAGE, f"y = AveragePool<kernel_shape = [2, 2], strides = [2, 2], {more}>(x)")


# fmt: off
CASES = [
    hit("respell-default", "a default is written out",
        declared(IMAGE, "y = Trilu(x)"), illegal=lacks_upper),
    hit("respell-default", "a default is left out",
        declared(IMAGE, "y = Trilu<upper = 1>(x)"), illegal=has("upper")),
    miss("respell-default", "the value is not the default",
        declared(IMAGE, "y = Trilu<upper = 0>(x)"), illegal=has("upper")),
    miss("respell-default", "the op is refused either way",
        declared(IMAGE, "y = Trilu(x)"), illegal=["Trilu"]),

    *(
        hit("pool-without-ceil-mode", f"{op}, kernel {kernel}, stride {stride}, pad {pad}",
            declared(IMAGE,
                f"""y = {op}<kernel_shape = [{kernel}, 2], strides = [{stride}, 2],
                    pads = [{pad}, 0, {pad}, 1], ceil_mode = 1>(x)"""),
            19, illegal=has("ceil_mode"), sizes=[(n, n + 1) for n in range(2, 8)])
        for op in ["MaxPool", "AveragePool", "LpPool"]
        for kernel, stride, pad in [(2, 2, 1), (1, 2, 0), (3, 2, 0), (3, 3, 2)]
    ),
    miss("pool-without-ceil-mode", "the padding is counted",
        averaged("ceil_mode = 1, count_include_pad = 1, pads = [1, 1, 1, 1]"), 19,
        illegal=has("ceil_mode"), sizes=[(5, 6)]),
    miss("pool-without-ceil-mode", "dilations",
        averaged("ceil_mode = 1, dilations = [2, 2]"), 19, illegal=has("ceil_mode"),
        sizes=[(5, 6)]),
    miss("pool-without-ceil-mode", "auto_pad",
        averaged('ceil_mode = 1, auto_pad = "SAME_UPPER"'), 19, illegal=has("ceil_mode"),
        sizes=[(5, 6)]),
    miss("pool-without-ceil-mode", "ceil_mode is off",
        averaged("ceil_mode = 0"), 19, illegal=has("ceil_mode"), sizes=[(5, 6)]),

    *(
        hit("spell-out-transposed-pads", f"{mode} with an output_padding of {extra}",
            transposed(f'auto_pad = "{mode}", output_padding = [{extra}, {2 * extra}]', IMAGE),
            weights=KERNEL, illegal=UNSPELLED)
        for mode, extra in list(product(MODES, (0, 1)))
    ),
    *(
        hit("spell-out-transposed-pads", f"{mode} with an output_shape",
            transposed(f'auto_pad = "{mode}", output_shape = [8, 11], output_padding = [0, 1]'),
            weights=KERNEL, illegal=UNSPELLED)
        for mode in ["NOTSET", *MODES]
    ),
    miss("spell-out-transposed-pads", "the output_shape is too large",
        transposed("output_shape = [10, 11]"), weights=KERNEL, illegal=UNSPELLED, sizes=[(4,)]),
    miss("spell-out-transposed-pads", "an output_shape for dynamic sizes",
        transposed("output_shape = [8, 11]", IMAGE), weights=KERNEL, illegal=UNSPELLED,
        sizes=[(4,)]),
    miss("spell-out-transposed-pads", "the pads are explicit already",
        transposed("group = 1"), weights=KERNEL),
]
# fmt: on
