"""What a contender reads of a question, and how its answer is read."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...common.chat import Message
from ...common.text import join
from ..replies import without_thinking
from .questions import LETTERS, Question

_SYSTEM = """\
You predict the result of training, without running anything. You are shown a synthetic dataset, a \
training loop and several recipes, each a model and an optimizer. Every recipe was really trained, \
on several seeds. Pick the one with the lowest mean test loss. One is clearly best.

Reason as you like, then end your reply with a line of this form:
ANSWER: <letter>"""

_IMPORTS = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n"
_LOOP = """\
test_losses = []
for seed in range(10):
    torch.manual_seed(seed)
    model = Model()
    optimizer = make_optimizer(model)
    order = torch.Generator().manual_seed(seed)
    for rows in torch.randint({rows}, ({steps}, {batch}), generator=order):
        optimizer.zero_grad()
        criterion(model(x_train[rows]), y_train[rows]).backward()
        optimizer.step()
    test_losses.append(criterion(model(x_test), y_test).item())"""

# Markdown or LaTeX may wrap it. A remark may follow in brackets, or after a dash or a full stop.
_ANSWER = re.compile(
    r"\banswer[*_` ]{0,4}:[\s*_`(\[<$]{0,8}(?:recipe |\\(?:boxed|text|textbf)\{){0,3}"
    r"([A-J])[*_`)\]}>$ \t\r]{0,12}(?:$|[.(<\u2013\u2014-]|(?<= )(?:because|since)\b)",
    re.I | re.A | re.M,
)


def _code(source: str) -> str:
    return f"```python\n{source}\n```"


def _show(question: Question) -> str:
    setup = question.setup
    recipes = (
        f"# Recipe {letter}\n{recipe.summary(setup)}\n{_code(recipe.source(setup))}"
        for letter, recipe in zip(LETTERS, question.choices)
    )
    loop = _code(_LOOP.format(**setup._asdict()))
    letters = join(LETTERS[: len(question.choices)], "or")
    data = _code(f"{_IMPORTS}\n{setup.source()}")
    parts = [
        f"# Data\n{data}",
        f"# Training\n{setup.steps} steps, on batches of {setup.batch}.\n{loop}",
        *recipes,
        f"Which recipe has the lowest mean of `test_losses`: {letters}?",
    ]
    return "\n\n".join(parts)


def messages(
    question: Question, examples: Sequence[Question] = (), more: str = ""
) -> list[Message]:
    """Return the prompt. Any worked examples, and then `more`, end the system message."""
    shown = (
        f"===== Example {number} =====\n{_show(example)}\nANSWER: {LETTERS[example.answer]}"
        for number, example in enumerate(examples, 1)
    )
    system = "\n\n".join(filter(None, [_SYSTEM, *shown, more]))
    return [Message("system", system), Message("user", _show(question))]


def read_answer(reply: str, choices: int) -> int | None:
    """Return the index of the choice that the last answer line names, or None."""
    letters = _ANSWER.findall(without_thinking(reply))
    if not letters:
        return None
    picked = LETTERS.index(letters[-1].upper())
    return picked if picked < choices else None
