"""The limits that bound the work on a hostile file. docs/guarantees.md states them to users."""

KIB, MIB, GIB = 2**10, 2**20, 2**30

MAX_NESTING = 24  # subgraphs within subgraphs, and functions calling functions
MAX_INLINED_NODES = 1_000_000
MAX_RANK = 64
MAX_EVALUATED_GROWTH = 64 * MIB  # by which a value being folded may outgrow the stored ones
MAX_EVALUATED_MEMORY = 256 * MIB  # of the values of one session of folding, beside its weights
MAX_EVALUATED_STEPS = 2**30  # of all folding, beside what its weights earn; see fold/cost.py
MAX_EVALUATED_ITERATIONS = 10_000  # of a constant Loop or Scan, nested ones multiplied
MAX_VERIFIED_BYTES = 2 * GIB  # of any one value while a model is run for verification
MAX_RUN_BYTES = 8 * GIB  # that an isolated run may take beyond the loaded model
MAX_LOWERED_ELEMENTS = 2**22  # of a matrix or a table that a lowering generates
MAX_LOWERED_INTERMEDIATE = 2**26  # elements of a tensor that one computes, if the node has fewer
# What all lowerings together may add. Weights that one replaces earn it more, for unpacking them.
MAX_LOWERED_NODES, MAX_LOWERED_BYTES, MAX_UNPACKING = 200_000, 512 * MIB, 16
MAX_ROUNDS = 24
MAX_LOWERING_ROUNDS = 12
# Of fitting a model to a runtime: the models tried there, the time to search, the results made.
MAX_FIT_RUNS, MAX_FIT_SECONDS, MAX_FIT_ROUNDS = 200, 600, 32
FUEL, FUEL_PER_NODE = 10_000, 50  # the rewrites of one sweep
