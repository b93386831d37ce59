from cases import hit, miss

BYTES = "(uint8[2,4] x, uint8[2,4] z) => (uint8[2,4] y) { y = %s(x, z) }"


def is_of_bytes(node):
    return node.op != "Cast" and any(str(x.fact).startswith("uint8") for x in node.inputs)


# fmt: off
CASES = [
    hit("compute-in-int32", "a product of bytes",
        BYTES % "Mul", illegal=is_of_bytes, left={"Cast": 3}),
    miss("compute-in-int32", "int64 does not fit", BYTES.replace("uint8", "int64") % "Mul"),

    hit("compute-in-floats", "a maximum of bytes",
        BYTES % "Max", illegal=is_of_bytes, left={"Cast": 3}),
    miss("compute-in-floats", "a product must wrap around", BYTES % "Mul", illegal=is_of_bytes),
]
# fmt: on
