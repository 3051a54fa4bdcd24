"""The design track and its kinds of failure, in words for a stranger."""

from ...common.exhibits import About

FAILURE_KINDS = {
    "action-error": "An edit could not be applied.",
    "forbidden-action": "The plan used an edit that the task rules out.",
    "too-many-actions": "The plan had more edits than the task allows.",
    "does-not-run": "PyTorch could not run the graph. Requirements are checked only once it runs.",
    "wrong-input": "An input, or a vocabulary, is not the one that was asked for.",
    "wrong-output": "An output has another shape than was asked for.",
    "wrong-shape": "A named layer gives another shape than was asked for.",
    "missing-layers": "A required layer, or sequence of layers, is missing.",
    "extra-layers": "There are more layers of some kind than are allowed.",
    "wrong-setting": "A size inside a layer, such as its heads or its kernel, is out of range.",
    "no-bottleneck": "No tensor of the required size lies on every path.",
    "towers-not-separate": "Two inputs do not meet in just one dot product.",
    "over-budget": "The parameters, FLOPs or cost are above the limit.",
    "under-budget": "The parameters, FLOPs or memory are below the floor.",
    "kv-over-budget": "The KV cache is above the limit.",
    "kv-under-floor": "The KV cache is below the floor.",
    "too-slow": "A decode step takes longer than the target.",
    "out-of-memory": "The weights and the cache do not fit the GPU.",
    "too-narrow": "A layer is narrower than the floor.",
    "erases-data": "A layer throws its input away.",
    "changed-too-much": "The plan changed something that had to stay.",
    "dead-or-constant": "An output is constant, an input is unread, or a layer is dead.",
    "future-leak": "An output reads a later input.",
    "blind-spot": "An output misses an input that it must read, or reads its own.",
    "reads-too-far": "An output reads an input outside its window.",
    "too-coarse": "No path keeps the full resolution through enough layers.",
    "lost-skip": "A skip connection is broken.",
    "unweighted-mixing": "Positions are mixed by fixed sums, and not by weights.",
    "too-complex": "Following what the graph reads would pass the limit of work.",
    "custom-requirement": "A requirement that the task's author wrote is not met.",
}
ABOUT = About(
    asks="Build or mend a neural network to a written spec, by editing a graph of layers.",
    graded="A program checks that the network would run in PyTorch and meets every stated "
    "requirement, from its size to what each output reads and its cost on an H100.",
    score="The score says how near a failure came: 0 if no plan was read, 5 to 19 if the graph "
    "does not run, 20 to 92 if it runs, and 100 for a pass.",
    page="tasks.md",
    failure_kinds=FAILURE_KINDS,
)
