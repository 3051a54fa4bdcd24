"""What a contender is told of a failure: its symptom, also its place, or also its mend."""

from __future__ import annotations

from ...common.text import code, dims
from ...layers.rules import RULES
from ...verifier import Finding
from ..base import MEND, PLACE, Failure, Grade
from .grading import BLOCKED, TurnState, listed
from .prompt import show_graph

# Stored chats are known for episodes by these words, so they must stay when the rest is reworded.
EDITS_STAY = "Your next actions apply to the current graph"


def feedback(grade: Grade, level: str) -> str:
    """Return the message that follows a failed turn, with the current graph."""
    state: TurnState = grade.state
    if state.report is None:
        effect = "Your reply changed nothing."
    else:
        effect = (
            "Your actions have been applied, apart from any reported above. Do not repeat them."
        )
    return (
        f"That did not pass.\n{_failures(grade, level)}\n\n{effect} {EDITS_STAY}, "
        "shown below. The requirements still hold, and changes are still counted "
        'from the starting graph. Reply with {"actions": [...]}.\n\n'
        f"# Current graph\n{show_graph(state.graph)}"
    )


def tool_answer(grade: Grade, level: str) -> str:
    """Return what the `check_design` tool says of a plan."""
    report = grade.state.report
    verdict = f"This plan fails.\n{_failures(grade, level)}"
    lines = ["This plan passes." if grade.passed else verdict]
    if report is not None and report.ok:
        outputs = ", ".join(map(dims, list(report.outputs.values())[:20]))
        lines.append(f"Parameters: {report.params:,}. Outputs: {outputs}.")
    return "\n".join(lines)


def _failures(grade: Grade, level: str) -> str:
    lines = [f"- {message}" for message in _messages(grade, level)]
    if grade.state.report is not None and not grade.state.report.ok:
        lines.append("The requirements are checked once the graph runs.")
    return "\n".join(lines)


def _messages(grade: Grade, level: str) -> list[str]:
    """Word each failure for the level. A fault of the reply itself is always told in full."""
    state: TurnState = grade.state
    if level == MEND or state.report is None:
        return [failure.message for failure in grade.failures]
    told = [_failure_message(f, state, level) for f in grade.failures if f.category != BLOCKED]
    blockers = dict.fromkeys(_blocker_message(blocker, level) for blocker in state.report.blockers)
    return told + [failure.message for failure in listed(BLOCKED, list(blockers))]


def _blocker_message(blocker: Finding, level: str) -> str:
    """Word a blocker by its rule. The verifier's message has sizes that give the mend away."""
    if level == PLACE and blocker.component is not None:
        return f"{code(blocker.component)} does not run. {RULES[blocker.rule]}"
    return f"The graph does not run. {RULES[blocker.rule]}"


def _failure_message(failure: Failure, state: TurnState, level: str) -> str:
    if level != PLACE and failure.layers:
        for requirement, its_failure in state.checked:
            if its_failure is failure:
                return f"This is not met: {requirement.state()}"
    return failure.message
