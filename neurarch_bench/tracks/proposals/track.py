"""The proposals track, as the runner sees it."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

from ...common.chat import Message
from ...common.editions import bare_id, edition_of
from ...common.errors import BenchError
from ...common.exhibits import About, Exhibit
from ...common.rng import Rng
from ...common.rows import Row
from ...common.table import Table
from ...common.text import plural, unknown
from ...graph import Graph
from ...interop.diagrams import graph_diagram
from ..base import Grade, Json, Split, Track
from ..corrections import ANSWER_BEFORE_THOUGHT, THOUGHT_AS_ANSWER
from ..design.system_prompt import language
from . import study
from .generator import propose
from .grading import grade_reply
from .sentences import Sentence, curated_sentences, parse_sentence, read_sentences

_INSTRUCTIONS = """\
You propose neural networks for a job, each as a whole graph of layers. A program checks that \
each would run in PyTorch, that it has the input and output that the job implies, and that no two \
have the same layers and sizes. Nothing else is graded.

# Reply
End your reply with one JSON object, {"graphs": [...]}, holding as many graphs as are asked for. \
An example of the form:
{"graphs": [{"components": [{"name": "x", "type": "input", "params": {"shape": [1, 20]}}, \
{"name": "fc", "type": "linear", "params": {"inFeatures": 20, "outFeatures": 3}}, \
{"name": "y", "type": "output"}], \
"connections": [{"from": "x", "to": "fc"}, {"from": "fc", "to": "y"}]}]}

# Input and output
A graph has one input and one output. Images come as float [1, channels, height, width], numeric \
features as float [1, features], and text as int token ids [1, tokens]. The output is \
[1, classes]; for a yes or no, or the chance of one, it is [1, 1] or [1, 2].

"""


@cache
def _system_prompt(edition: int) -> str:
    return _INSTRUCTIONS + language(edition)


def _generate(sample: int, spoil: bool, task: Sentence, turn: int) -> str:
    """Return the keyless author's reply. With `spoil`, each graph has one wrong width."""
    rng = Rng(f"proposals/{bare_id(task.id)}/{sample}")
    graphs: list[Graph] = []
    while len(graphs) < task.graphs:
        classes = rng.pick(*(task.outputs or (2,)))
        graph = propose(rng, task.input or (1, 32), task.dtype, classes)
        if graph not in graphs:
            graphs.append(graph)
    if spoil:
        for graph in graphs:
            linears = (c.params for c in graph.components if c.type == "linear")
            rng.pick(*linears)["inFeatures"] *= 2
    return json.dumps({"graphs": [graph.to_json() for graph in graphs]})


class ProposalsTrack(Track[Sentence]):
    """A contender writes several whole graphs from one sentence."""

    name = "proposals"
    corrections = (THOUGHT_AS_ANSWER, ANSWER_BEFORE_THOUGHT)
    about = About(
        asks="Write several whole networks for a job that one sentence describes.",
        graded="A program checks that each would run in PyTorch, fits the sentence and differs "
        "from the others. A reply passes if all of them do.",
        score="The score is the share of a reply's networks that do, from 0 to 100.",
        page="preflight.md#the-proposals-track",
        failure_kinds={
            "does-not-run": "PyTorch could not run one of the graphs.",
            "wrong-interface": "A graph has another input or output than the sentence implies.",
            "malformed-graph": "One of the entries is not JSON, or is not a graph.",
            "repeated-graph": "A graph has the layers and sizes of an earlier one.",
            "too-few-graphs": "The reply holds fewer graphs than were asked for.",
        },
    )
    samples = 3
    generates = False

    def select(self, split: Split) -> Sequence[Sentence]:
        tasks = read_sentences(split.tasks_file) if split.tasks_file else curated_sentences()
        sets = dict.fromkeys(task.family for task in tasks)
        wanted = (*split.tiers, *split.families)
        for name in wanted:
            if name not in sets:
                raise BenchError(unknown("sentence set", name, sets))
        tasks = [Sentence(**vars(task) | dict(split.options)) for task in tasks]
        return self._as_asked([t for t in tasks if not wanted or t.family in wanted], split)

    def find(self, task_id: str) -> Sentence:
        return self._find_among(curated_sentences(), task_id)

    def with_id(self, task: Sentence, task_id: str) -> Sentence:
        return Sentence(**vars(task) | {"id": task_id})

    def messages(self, task: Sentence) -> list[Message]:
        request = f"{task.sentence}\n\nPropose {plural(task.graphs, 'network')} for this."
        return [Message("system", _system_prompt(edition_of(task.id))), Message("user", request)]

    def grade(self, task: Sentence, reply: str, previous: Grade | None = None) -> Grade:
        return grade_reply(task, reply)

    def feedback(self, task: Sentence, grade: Grade) -> str:
        faults = "\n".join(f"- {failure.message}" for failure in grade.failures)
        return f"That did not pass.\n{faults}\n\nReply with all {task.graphs} again, each whole."

    def policies(self, sample: int = 0) -> Mapping[str, Callable[[Sentence, int], str]]:
        return {
            "reference": partial(_generate, sample, False),
            "noop": lambda task, turn: '{"graphs": []}',
            "faulty": partial(_generate, sample, True),  # one wrong width in every graph
        }

    def slip(self, task: Sentence) -> tuple[str, str]:
        return _generate(0, True, task, 0), _generate(0, False, task, 0)

    def exhibits(self, task: Sentence, grade: Grade) -> list[Exhibit]:
        shown = []
        for number in range(1, len((grade.facts or {})["graphs"]) + 1):
            title = f"Graph {number}"
            report = grade.state.get(number)
            faults = [f.message for f in grade.failures if f.message.startswith(f"{title}: ")]
            note = "" if faults else "It runs, and fits the sentence."
            picture = None if report is None else graph_diagram(report)
            shown.append(Exhibit(title, note, faults, picture))
        return shown

    def measure(self, rows: Sequence[Row]) -> Json:
        return study.measure(rows)

    def tables(self, measured: Sequence[tuple[str, Json]]) -> list[Table]:
        return study.tables(measured)

    def to_json(self, task: Sentence) -> Json:
        return task.to_json()

    def from_json(self, raw: Any, place: str) -> Sentence:
        return parse_sentence(raw, place)


PROMPTS = {"full": ProposalsTrack()}
