"""A target command: old_opencv.py PACKAGES MODEL INPUTS.npz OUTPUTS.npz."""

import subprocess
import sys

# onnx does not import beside the old numpy that this OpenCV needs.
_NAMES = "import onnx, sys\nfor each in onnx.load(sys.argv[1]).graph.output: print(each.name)"


def main(packages: str, model: str, inputs: str, outputs: str) -> None:
    names = subprocess.check_output([sys.executable, "-c", _NAMES, model], text=True).splitlines()
    sys.path.insert(0, packages)
    import cv2
    import numpy as np

    net = cv2.dnn.readNetFromONNX(model)
    for name, array in np.load(inputs).items():
        floats = array.astype(np.float32)
        net.setInput(cv2.Mat(floats, wrap_channels=False) if floats.ndim else floats, name)
    np.savez(outputs, **dict(zip(names, net.forward(names), strict=True)))


if __name__ == "__main__":
    main(*sys.argv[1:])
