"""Seeded forms of onnxruntime's attention ops, lowered, against its kernels on many inputs."""

from random import Random

import numpy as np
import onnxruntime
import pytest
from helpers import Refusing, assert_equivalent, parse, simplify_by

from onnxfold._driver.plan import Plan
from onnxfold._transforms.lower import LOWERINGS

pytestmark = pytest.mark.skipif(
    tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 32),
    reason="Older kernels lack some of these forms, and fill padded rows otherwise.",
)
SEEDS, FEEDS, SIZE = range(12), 8, 16


class Form:
    """One node, whose inputs have named sizes that each feed chooses."""

    def __init__(self, op, seed):
        self.op, self.random, self.numbers = op, Random(seed), np.random.default_rng(seed)
        self.float = self.pick("float", "float", "float16")
        self.inputs, self.declared, self.attributes, self.weights = [], {}, [], {}

    def pick(self, *options):
        return self.random.choice(options)

    def maybe(self, *attributes):
        self.attributes += [each for each in attributes if self.random.random() < 0.3]

    def add(self, name, sizes="", dtype=None, given=True):
        self.inputs.append(name if given else '""')
        if given:
            self.declared[name] = (dtype or self.float, sizes)

    def weight(self, name, *shape):
        self.inputs.append(name)
        self.weights[name] = self.normal(shape) / 2

    def normal(self, shape):
        return self.numbers.normal(0, 1, shape).astype(self.float.replace("float16", "e")[0])

    def feed(self, sizes, **given):
        """Sizes are named in capitals. The inputs that are not given are random."""
        feed = {}
        for name, (dtype, names) in self.declared.items():
            shape = [sizes[n] if n in sizes else int(n) for n in names.split(",") if n]
            feed[name] = self.normal(shape)
            if "int" in dtype:
                feed[name] = self.numbers.integers(-(name == "mask"), 4, shape).astype(dtype)
            if name in given:
                feed[name] = np.asarray(given[name], feed[name].dtype)
        if "bias" in feed and self.float == "float":  # a mask over the first key
            feed["bias"][..., 0] = self.pick(0, np.finfo("f").min, -np.inf)
        return feed

    def assert_lowered_alike(self, outputs, feeds):
        inputs = ", ".join(
            f"{dtype}{sizes and f'[{sizes}]'} {name}"
            for name, (dtype, sizes) in self.declared.items()
        )
        ports = ", ".join(f"{self.float}[] {name}" for name in outputs.split(","))
        attributes = f"<{', '.join(self.attributes)}>" if self.attributes else ""
        node = f"com.microsoft.{self.op}{attributes}({', '.join(self.inputs)})"
        model = parse(f"({inputs}) => ({ports}) {{ {outputs} = {node} }}", 17, **self.weights)
        plan = Plan(17, tables=(Refusing([f"com.microsoft::{self.op}"]),), lowerings=LOWERINGS)
        lowered = simplify_by(plan, model, verify=False, allow_empty=True).model
        assert {node.domain for node in lowered.graph.node} == {""}
        assert_equivalent(model, lowered, list(feeds))


@pytest.mark.parametrize("seed", SEEDS)
def test_group_query_attention(seed):
    form = Form("GroupQueryAttention", seed)
    is_packed, has_past, rotates = form.pick(0, 0, 1), form.pick(0, 1, 1, 1), form.pick(0, 1)
    length = form.pick("S", "L") if has_past and not is_packed else "S"
    form.attributes = ["num_heads = 4", "kv_num_heads = 2", f"do_rotary = {rotates}"]
    form.maybe(form.pick("local_window_size = 2", "local_window_size = 1", "causal = 0"))
    form.maybe("scale = 0.4", "softcap = 1.5", "rotary_interleaved = 1", "smooth_softmax = 0")
    form.maybe("qk_output = 0", 'k_quant_type = "NONE"')
    wide, narrow, head = form.pick(("Q", "K", "H"), (4 * SIZE, 2 * SIZE, SIZE))
    form.add("q", f"B,S,{8 * SIZE if is_packed else wide}")
    for name in "kv":
        form.add(name, f"B,{length},{narrow}", given=not is_packed)
    for name in ("pk", "pv"):
        form.add(name, f"B,2,P,{head}", given=has_past)
    form.add("last", "B", "int32")
    form.add("total", "", "int32")
    if rotates:
        for name in ("cos", "sin"):
            form.weight(name, 16, SIZE // 2)
    else:
        form.inputs += ['""', '""']
    form.add("places", "B,S", "int64", given=rotates and form.pick(0, 1))
    form.add("bias", form.pick("B,4,S,T", "1,1,S,T"), given=form.pick(0, 1))

    def feed():
        batch, new = form.pick(1, 2, 3), form.pick(1, 2, 5)
        old = form.pick(0, 3) if has_past and (batch == 1 or new == 1) else 0
        shares, total = length == "L" and form.pick(0, 1), old + new
        room = total + form.pick(0, 2) if shares else form.pick(old, total + 2)
        last = [form.random.randrange(new - 1 if old else 0, total) for _ in range(batch)]
        sizes = {"B": batch, "S": new, "L": 0 if shares else new, "P": room, "T": total}
        made = form.feed(sizes | {"Q": 4 * SIZE, "K": 2 * SIZE, "H": SIZE}, last=last, total=total)
        if "v" in made and not old:
            made["v"][0, last[0] + 1 :] = np.nan  # padding
        return made

    form.assert_lowered_alike("y,keys,values", (feed() for _ in range(FEEDS)))


def add_mask_attributes(form):
    form.attributes = ["num_heads = 2", f"unidirectional = {form.pick(0, 1)}"]
    # Not the default of -1e4, beside which the scores of a masked row are rounded to 1e-3.
    form.attributes.append(f"mask_filter_value = {form.pick(-2.0, -30.0, -3.4028234e38)}")
    form.maybe("scale = 0.4")


@pytest.mark.parametrize("seed", SEEDS)
def test_multi_head_attention(seed):
    form = Form("MultiHeadAttention", seed)
    add_mask_attributes(form)
    has_past, (width, head) = form.pick(0, 1), form.pick(("W", "H"), (8, 4))
    mask = form.pick(None, "M", "B,T", "B,S,T")
    for name, length in zip("qkv", "SLL", strict=True):
        form.add(name, f"B,{length},{width}")
    form.add("offsets", "24", given=form.pick(0, 1))
    form.add("mask", mask, "int32", given=mask)
    form.add("bias", form.pick("B,2,S,T", "1,1,S,T"), given=form.pick(0, 1))
    for name in ("pk", "pv"):
        form.add(name, f"B,2,P,{head}", given=has_past)

    def feed():
        batch, old, keys = form.pick(1, 2), has_past * form.pick(0, 3), form.pick(1, 2, 5)
        sizes = {"B": batch, "S": form.pick(1, 2, 3), "L": keys, "P": old, "T": old + keys}
        return form.feed(sizes | {"M": form.pick(batch, 3 * batch + 2), "W": 8, "H": 4})

    form.assert_lowered_alike("y,keys,values", (feed() for _ in range(FEEDS)))


@pytest.mark.parametrize("seed", SEEDS)
def test_projecting_attention(seed):
    form = Form("Attention", seed)
    add_mask_attributes(form)
    form.maybe("do_rotary = 0", "past_present_share_buffer = 0", "qkv_hidden_sizes = [4, 4, 16]")
    mask = form.pick(None, "M", "B,C", "B,S,S")
    form.add("x", "B,S,8")
    form.weight("w", 8, 24)
    form.weight("b", 24)
    form.add("mask", mask, "int32", given=mask)
    form.add("past", given=False)
    form.add("bias", "B,2,S,S", given=form.pick(0, 1))

    def feed():
        batch, length = form.pick(1, 2), form.pick(1, 2, 5)
        masks = {"M": form.pick(batch, 2 * batch, 3 * batch + 2), "C": form.pick(1, length)}
        return form.feed({"B": batch, "S": length} | masks)

    form.assert_lowered_alike("y", (feed() for _ in range(FEEDS)))


@pytest.mark.parametrize("seed", SEEDS)
def test_rotary_embedding(seed):
    form = Form("RotaryEmbedding", seed)
    turned, heads = form.pick((8, None), (8, 2), (4, 2))
    form.attributes = [f"num_heads = {heads}"] if heads else []
    form.attributes += ["rotary_embedding_dim = 4"] if turned == 4 else []
    form.maybe("interleaved = 1", "scale = 1.0", "is_packed_batching = 0")
    form.add("x", form.pick("B,S,16", "B,S,W", "B,2,S,8", "B,2,S,H"))
    form.add("places", form.pick("B,S", "1"), "int64")
    for name in ("cos", "sin"):
        form.weight(name, 16, turned // 2)
    sizes = ({"B": form.pick(0, 1, 2), "S": form.pick(0, 1, 3), "W": 16, "H": 8} for _ in SEEDS)
    form.assert_lowered_alike("y", map(form.feed, sizes))
