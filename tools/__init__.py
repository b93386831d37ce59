"""Programs for those who work on onnxfold."""
