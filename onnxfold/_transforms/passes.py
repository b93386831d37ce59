"""The names of the whole-graph passes, and of the rules that others rely on."""

INLINE_FUNCTIONS = "inline-functions"
FOLLOW_BATCH = "follow-batch"
FOLD_SHAPES = "fold-shapes"
FOLD_CONSTANTS = "fold-constants"
SHAPE_CHAINS = "shape-chains"
DUPLICATE_NODES = "duplicate-nodes"
DUPLICATE_WEIGHTS = "duplicate-weights"
SIBLING_SLICES = "sibling-slices"
STACKED_COLUMNS = "stacked-columns"
TRANSPOSED_REGIONS = "transposed-regions"
DEAD_CODE = "dead-code"
EMPTY_CONSTANTS = "empty-constants"
CARRY_INPUT_TYPE = "carry-input-type"
ROUND_TO_FLOAT32 = "round-to-float32"
WIDEN_TO_FLOAT32 = "widen-to-float32"

PASSES = {
    INLINE_FUNCTIONS: "A call of a local function is replaced by its body.",
    FOLD_SHAPES: "A value whose elements follow from known sizes becomes a constant.",
    FOLD_CONSTANTS: "Nodes that read only constants are evaluated in onnxruntime.",
    SHAPE_CHAINS: "Shape arithmetic is rebuilt with the fewest nodes, shared by all its users.",
    DUPLICATE_NODES: "Nodes that are sure to give the same value are one.",
    DUPLICATE_WEIGHTS: "Equal constants are stored once.",
    SIBLING_SLICES: "Slices and Gathers that part one axis between them are a Split.",
    STACKED_COLUMNS: "Columns that are gathered, worked on and stacked again keep their axis.",
    TRANSPOSED_REGIONS: "Work that Transposes lead into and out of is done without them.",
    DEAD_CODE: "Nodes that reach no output go.",
    EMPTY_CONSTANTS: "An empty constant, which OpenVINO misreads, is written as ConstantOfShape.",
}
# These run only for an edit that the user asks for.
EDITS = {
    FOLLOW_BATCH: "A number in place of a static size is followed through the graph, and proved.",
    CARRY_INPUT_TYPE: "Nodes that copy, compare or index take an input in its new type.",
    "carry-output-type": "Nodes that copy elements to an output do so in its new type.",
}
# These rules remove a Transpose or a view that was put next to its opposite.
CANCELLING = ("merge-transposes", "drop-idle-transpose", "merge-views")
