# require_serial: the command spreads the files over processes itself.
- id: onnxfold
  name: onnxfold
  description: Simplify ONNX models in place.
  entry: onnxfold hook
  language: python
  files: (?i)\.onnx$
  require_serial: true

- id: onnxfold-check
  name: onnxfold (check only)
  description: Report ONNX models that could be simplified.
  entry: onnxfold hook --check
  language: python
  files: (?i)\.onnx$
  require_serial: true
