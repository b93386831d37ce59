"""What a user is told to do about a violation that no lowering ended."""

CUT = "cut the model before it"
EXPORT_WITHOUT = f"Export the model without it, or {CUT}."
MAKE_CONSTANT = f"Make it a constant in the export, or {CUT}."
NO_IF = f"Export without the If, or {CUT}."
PIN = "Pin the inputs with --input-shape, and simplify."
TRY_IT = f"Try it with --try-target. If it fails, {CUT}."
RUN_ONNXFOLD = "Run onnxfold with the same options."
