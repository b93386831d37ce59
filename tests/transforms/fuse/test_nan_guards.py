"""A guard behind an Attention follows it when its heads are fused, if it is just that guard."""

import pytest
from helpers import branches, checked, extreme_feeds, model_of, ops

GUARD = "n = IsNaN(a) g = Where(n, f, a)"
ZEROS = "m = Mul(q, 0.0) f = ReduceSum(m, [-2])"
IN_A_BRANCH = "g = If(c) " + branches("n = IsNaN(a) t = Where(n, 0.0, a)", "t = Neg(q)")

# The type that the values are cast from, and the nodes that make g of the Attention's result a.
FOLLOWS = {
    "zeros times the values": ("float", f"{ZEROS} {GUARD}"),
    "a zero for finite values": ("int8", GUARD.replace("f,", "0.0,")),
}
STAYS = {
    "a zero for values that may be infinite": ("float", GUARD.replace("f,", "0.0,")),
    "another number": ("int8", GUARD.replace("f,", "1.0,")),
    "a zero with an axis": ("int8", GUARD.replace("f,", "[0.0],")),
    "another formula": ("float", f"f = Neg(q) {GUARD}"),
    "zeros times other values": ("float", f"o = Sin(q) {ZEROS.replace('q', 'o')} {GUARD}"),
    "a sum over the features": ("float", f"{ZEROS.replace('-2', '-1')} {GUARD}"),
    "the heads are swapped": (
        "float",
        f"{ZEROS.replace('f =', 'e =')} f = Gather<axis = 1>(e, [1,0]) {GUARD}",
    ),
    "the sides are swapped": ("float", f"{ZEROS} n = IsNaN(a) g = Where(n, a, f)"),
    "the result has another reader": ("float", f"{ZEROS} {GUARD} z = Neg(a)"),
    "the guard is in a branch": ("int8", IN_A_BRANCH),
}


@pytest.mark.parametrize("name", FOLLOWS | STAYS)
def test_only_the_guard_of_a_fusion_follows_the_heads(name):
    kind, guard = (FOLLOWS | STAYS)[name]
    body = f"""w = Cast<to = 1>(x) r = Reshape(w, [1,3,2,4]) q = Transpose<perm = [0,2,1,3]>(r)
        a = Attention(q, q, q) {guard} y = Sin(g)"""
    model = model_of(f"{kind}[1,3,8] x, bool c", body, 23)
    skip = ["transposed-regions"]
    left = ops(checked(model, extreme_feeds(model, [()]), opset=23, skip=skip).model)
    assert (left[left.index("Attention") + 1] == "IsNaN") == (name in FOLLOWS)
