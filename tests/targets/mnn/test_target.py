import numpy as np
from command_line import command, write
from targets.checks import ERF, GRU, SHORT_LSTM, TRILINEAR, LimitTests, model_of

LESS = "n = Sin(x)  c = Less(x, n)  y = Cast<to = 1>(c)"


class TestLimits(LimitTests):
    target = "mnn"
    lowered = {
        "less-of-floats": LESS,
        "nan-equals-itself": "r = Sqrt(x)  c = Equal(r, r)  y = Cast<to = 1>(c)",
        "one-element-first": model_of(
            "c = Conv(signal, w)  t = Tanh(c)  y = Sub(k, t)", w=(4, 4, 1), k=(1, 1, 1)
        ),
        "rough-gelu": f"{ERF}  s = Add(e, one)  p = Mul(x, s)  y = Mul(p, half)",
        "rounding": "f = Floor(x)  h = Mul(f, half)  y = Round(h)",
        "slope-axis": model_of("y = PRelu(signal, k)", k=(5,)),
        "roi-coordinates": model_of(
            "y = RoiAlign(image, r, zero)", 13, r=np.float32([[1, 1, 3, 4]])
        ),
        "sequence-lengths": SHORT_LSTM,
        "negative-pads": model_of("y = Pad(x, crop)", crop=np.int64([0, 0, -1, 0, 0, 0])),
        "resize-rank": TRILINEAR,
        "reset-first": GRU(""),
        "missing-outputs": model_of(
            "s = LSTM<hidden_size = 1>(signal, w, r)  y = Squeeze(s, first)",
            w=(1, 4, 5),
            r=(1, 4, 1),
        ),
        "default-attribute": "y = MaxPool<kernel_shape = [2]>(signal)",
    }
    reported = {}
    # The first's error is within the tolerance, and the second corrupts the heap.
    failing = sorted(lowered.keys() - {"rough-gelu", "resize-rank"})


def test_trying_finds_the_node_that_is_silently_wrong(runtimes, tmp_path):
    runtimes("mnn")
    path = write(tmp_path / "m.onnx", model_of(LESS))
    arguments = (path, tmp_path / "out.onnx", "--target", "mnn", "--try-target")
    ran = command(*arguments, "--keep", "Less")
    assert ran.code == 1
    assert "The first node at fault is 'c'" in " ".join(ran.err.split())
    assert (tmp_path / "out.onnx").exists()
    assert command(*arguments).code == 0
