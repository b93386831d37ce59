"""TVM, through the ONNX front end of Relax."""
