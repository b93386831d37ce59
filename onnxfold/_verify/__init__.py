"""Verification: running two models on the same inputs, and judging whether they agree.

`verifier` ties three packages together. Each of them imports only those before it.

`running/` runs a model, or a copy that is changed to show something:
    runnable          a model and the way to run it, in a child process
    heavy_models      slices, so that the weights are never all in memory
    copies            copies that are cut short, or that emulate 16-bit floats
    coverage          the branches, Loops and selections that no input reached
    ranges            the largest magnitude of each value, for `--float16`
    target_runtime    a real runtime in a child process, for `--try-target`

`inputs/` makes what the models are run on:
    samples           whole sets of inputs, from the modules below
    user_data         the test shapes and test data that the user gave
    size_plan         which sizes are worth running, from `sizes`, `thresholds` and `forecast`
    shared_names      unequal sizes for dimensions of one name
    elements          the numbers and strings, by the `uses` and `categories` of an input
    extremes          inputs at both ends of the range that `--float16` is safe for

`judging/` compares the outputs:
    tolerances        every number that says how close is close enough
    gaps              the distance between two outputs
    reference         the original's outputs, and whether they are evidence
    verdict           what decides "verified"
    rounding          excusing a gap that rounding explains, with `rewritten_parts`
    forcing           comparing what no input reached
    unknown_ops       comparing the parts around ops that cannot be run
    replacements      comparing what a user's rule wrote with what it replaced
    float16           the error of a converted model
"""
