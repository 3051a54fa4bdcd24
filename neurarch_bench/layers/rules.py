"""The stable ids of findings. An id keeps its meaning in every release."""

from __future__ import annotations

RULES: dict[str, str] = {}
WARNINGS: set[str] = set()


def _rule(rule_id: str, meaning: str) -> str:
    RULES[rule_id] = meaning
    return rule_id


def _warning(rule_id: str, meaning: str) -> str:
    WARNINGS.add(rule_id)
    return _rule(rule_id, f"{meaning} (a warning).")


UNKNOWN_TYPE = _rule("unknown-layer-type", "The type is not a known layer.")
MISSING_PARAMS = _rule("structure-missing-params", "A required parameter is missing.")
INVALID_PARAM = _rule("invalid-param", "A parameter has a value that the layer cannot take.")
INDIVISIBLE = _rule("indivisible-size", "Heads, groups or a factor do not divide a size.")
TIED_WEIGHTS = _rule("tied-weight-mismatch", "`tiedTo` names no embedding of the right size.")
WIDTH = _rule("input-width-mismatch", "The layer declares another size than its input has.")
RANK = _rule("input-rank-mismatch", "The input has too few or too many axes.")
DTYPE = _rule("input-dtype-mismatch", "Ids reach a layer that takes floats, or the reverse.")
AXIS = _rule("axis-out-of-range", "An axis or an index does not exist in the input.")
BATCH_AXIS = _rule("batch-axis", "The layer would reduce, move, merge, index or normalise axis 0.")
OUTPUT_SHAPE = _rule("invalid-output-shape", "The output would be empty, impossible or too large.")
MERGE = _rule("merge-shape-mismatch", "The inputs of a merging layer do not fit together.")
INPUT_COUNT = _rule("structure-input-count", "The layer has more or fewer inputs than it takes.")
UNREACHABLE = _rule("structure-unreachable", "Nothing feeds the layer.")
DEAD_END = _rule("structure-dead-end", "The layer's result reaches no output.")
CYCLE = _rule("structure-cycle", "Connections form a loop.")
DUPLICATE_NAME = _rule("structure-duplicate-name", "Two components have one name.")
DANGLING = _rule("structure-dangling-connection", "A connection names a missing component.")
NO_INPUT = _rule("structure-no-input", "The graph has no `input`.")
NO_OUTPUT = _rule("structure-no-output", "The graph has no `output`.")
FORWARD_FAILS = _rule("forward-fails", "A module's `forward` raises, and no other rule says why.")

# A graph with these findings still runs.
IGNORED_PARAM = _warning("unknown-param", "A parameter is unknown or has no effect")
FUTURE_LEAK = _warning("future-leak", "With `--causal`, an output reads a later input")
CONSTANT_OUTPUT = _warning("constant-output", "An output does not depend on any input")
UNUSED_INPUT = _warning("unused-input", "An input changes no output")
DEAD_PARAMETERS = _warning("dead-parameters", "No weight of a layer can get a gradient")
NOT_ANALYSED = _warning("not-analysed", "The analysis of what the graph reads reached its limit")
SCRAMBLED_AXES = _warning("scrambled-axes", "A reshape stands where a transpose was meant")
BATCH_LEAK = _warning("batch-leak", "In a module, one sample changes another's output")
UNREGISTERED_PARAMETERS = _warning(
    "unregistered-parameters", "A module uses weights that `parameters()` does not list"
)
