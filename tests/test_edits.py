import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.helpers import chain, linear, update

from neurarch_bench import verify
from neurarch_bench.edits import apply_actions
from neurarch_bench.edits.limits import ActionError, StepBudget
from neurarch_bench.edits.pattern import Pattern

FORK = chain(
    [1, 4],
    linear("left", 4, 10),
    linear("right", 4, 5, "x"),
    ("join", "concatenate", {}, "left", "right"),
)


def edit(*actions, graph=FORK):
    edited = apply_actions(graph, actions)
    assert edited.errors == []
    return edited.graph


def inputs(graph, name):
    return [source for source, target in graph.connections if target == name]


def params(graph, name):
    return next(component.params for component in graph.components if component.name == name)


def link(verb, source, target):
    return {"type": f"{verb}_connection", "fromName": source, "toName": target}


def test_a_new_layer_keeps_its_predecessors_place_among_the_inputs():
    graph = edit(
        {"type": "add_component", "componentType": "relu", "name": "r", "afterName": "left"}
    )
    assert (inputs(graph, "r"), inputs(graph, "join")) == (["left"], ["r", "right"])


def test_a_deleted_layers_inputs_take_its_place():
    assert inputs(edit({"type": "delete_component", "name": "left"}), "join") == ["x", "right"]
    assert inputs(edit({"type": "delete_component", "name": "join"}), "out") == ["left", "right"]
    both = edit({"type": "delete_components_matching", "namePattern": "^(le|ri).*t$"})
    assert inputs(both, "join") == ["x", "x"]


def test_update_merges_across_spellings_and_null_removes():
    graph = edit(update("left", out_features=3, bias=False), update("left", BIAS=None))
    assert params(graph, "left") == {"inFeatures": 4, "out_features": 3}
    assert params(FORK, "left")["outFeatures"] == 10
    table = chain([1, 4], ("e", "embedding", {"vocabSize": 9, "embeddingDim": 2}))
    assert verify(edit(update("e", numEmbeddings=5), graph=table)).params == 10


@pytest.mark.parametrize(
    ("options", "widths"),
    [
        ({"factor": 0.5}, [5, 3]),
        ({"factor": 0.35}, [4, 2]),
        ({"factor": 0.01, "minValue": 2}, [2, 2]),
        ({"factor": "2", "namePattern": "ri"}, [10, 10]),
    ],
)
def test_scaling_rounds_halves_up(options, widths):
    graph = edit({"type": "scale_params", "paramKey": "out_features", **options})
    assert [params(graph, name)["outFeatures"] for name in ("left", "right")] == widths


@pytest.mark.parametrize("kernel", [[1, 3], (1, 3)])
def test_scaling_reaches_each_entry_of_a_list_or_a_tuple(kernel):
    graph = chain([1, 3, 8, 8], ("pool", "maxpool2d", {"kernelSize": kernel}))
    graph = edit({"type": "scale_params", "paramKey": "kernelSize", "factor": 2}, graph=graph)
    assert params(graph, "pool")["kernelSize"] == [2, 6]


def test_connections_are_idempotent_and_ordered():
    assert edit(link("add", "left", "join"), link("delete", "x", "join")) == edit()
    graph = edit(link("delete", "left", "join"), link("add", "left", "join"))
    assert inputs(graph, "join") == ["right", "left"]


def test_a_rename_carries_connections_and_ties():
    head = {"inFeatures": 2, "outFeatures": 9, "tiedTo": "e", "bias": False}
    tied = chain(
        [1, 4], ("e", "embedding", {"vocabSize": 9, "embeddingDim": 2}), ("h", "linear", head)
    )
    assert (
        verify(edit({"type": "rename_component", "name": "e", "newName": "f"}, graph=tied)).params
        == 18
    )


def test_replace_and_clear():
    assert edit({"type": "clear_canvas"}).components == ()
    other = chain([1, 2])
    assert edit({"type": "replace_model", **other.to_json()}) == other


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ("relu", "an action is an object"),
        ({"type": "add_componet"}, "did you mean add_component?"),
        ({"type": "delete_component"}, "name is required"),
        ({"type": "delete_component", "name": "lefft"}, "did you mean left?"),
        (
            {"type": "add_component", "componentType": "relu", "name": "left", "afterName": "x"},
            "is taken",
        ),
        (
            {"type": "add_component", "componentType": "relu", "name": "r", "afterName": "q"},
            "no component",
        ),
        ({"type": "rename_component", "name": "left", "newName": "right"}, "is taken"),
        ({"type": "delete_components_matching", "namePattern": "*"}, "nothing to repeat"),
        ({"type": "scale_params", "paramKey": "outFeatures", "factor": 0}, "above 0"),
        (
            {"type": "replace_model", "components": [], "connections": [{"from": "a", "to": "b"}]},
            "no component",
        ),
        (link("add", "x", "nowhere"), "no component"),
    ],
)
def test_a_failed_action_changes_nothing_and_is_reported_by_position(action, cause):
    edited = apply_actions(FORK, [update("left", bias=False), action])
    assert edited.graph == edit(update("left", bias=False))
    (error,) = edited.errors
    assert error.startswith("action 2") and cause in error


_atoms = st.sampled_from(
    ["a", "b", "_", "1", ".", r"\d", r"\W", r"\.", "[a-b]", "[^a1]", r"[\d_-]"]
)
_repeats = st.sampled_from(["", "", "*", "+", "?", "{2}", "{1,2}", "{2,}", "*?"])
_anchors = st.sampled_from(["^", "$", r"\b", "(?=a)", "(?!b_)", "(?<=a)", "(?<!1)"])
_patterns = st.recursive(
    st.builds(str.__add__, _atoms, _repeats) | _anchors,
    lambda inner: (
        st.builds(str.__add__, inner, inner)
        | st.builds("({}|{}){}".format, inner, inner, _repeats)
        | st.builds("(?:{}){}".format, inner, _repeats)
    ),
    max_leaves=6,
)


@settings(max_examples=500)
@given(st.sampled_from(["", "(?i)"]), _patterns, st.text("abA_1.-", min_size=1, max_size=7))
def test_patterns_match_as_re_does(flags, source, name):
    assert Pattern(flags + source, StepBudget()).finds(name) == bool(
        re.search(flags + source, name)
    )


@given(st.text(r"ab()[]{}|*+?^$\,-12<=!:", max_size=12))
def test_any_pattern_is_answered_or_refused(source):
    try:
        assert Pattern(source, StepBudget()).finds("ab12") in (True, False)
    except ActionError as error:
        assert "namePattern" in str(error)


@pytest.mark.parametrize(
    "pattern", ["(a+)+$", "(a|aa)*b", "(.*){50}x", "(a*)*" * 20 + "b", "a{999999999}"]
)
def test_patterns_that_stall_re_are_simply_answered(pattern):
    graph = chain([1, 2], ("a" * 60 + "!", "relu", {}))
    action = {"type": "delete_components_matching", "namePattern": "^a" + pattern}
    assert edit(action, graph=graph) == graph


def test_a_plan_that_needs_too_much_work_is_refused_whole():
    graph = chain([1, 2], ("a" * 400, "relu", {}))
    nested = {"type": "delete_components_matching", "namePattern": "(" * 20 + "a?" + "){99}" * 20}
    edited = apply_actions(graph, [update("x", dtype="float"), nested])
    assert edited.graph == graph and "none of it was applied" in edited.errors[0]
    long_key = [update("x", **{"k" * 200_000: 1}), *[update("x")] * 1000]
    assert "none of it was applied" in apply_actions(graph, long_key).errors[0]
    assert "over 100,000 actions" in apply_actions(graph, [{}] * 100_001).errors[0]
