"""A target command: old_onnxruntime.py PACKAGES MODEL INPUTS.npz OUTPUTS.npz."""

import sys


def main(packages: str, model: str, inputs: str, outputs: str) -> None:
    sys.path.insert(0, packages)
    import numpy as np
    import onnxruntime

    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_outputs()]
    np.savez(outputs, **dict(zip(names, session.run(names, dict(np.load(inputs))), strict=True)))


if __name__ == "__main__":
    main(*sys.argv[1:])
