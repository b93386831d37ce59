"""onnxfold beside its peers, as ratios measured in one run. docs/benchmarks.md has the method."""
