"""`audit`: whether a bank of intuition questions can be trusted."""

from __future__ import annotations

from collections import Counter

from ..common.errors import require_torch
from ..common.table import Cell, percent, render
from ..common.text import plural, printable
from ..tracks.intuition import audit
from ..tracks.intuition.bank import TEST, read_bank, shipped_bank
from ..tracks.intuition.minting import FEWEST_BALANCED
from ..tracks.intuition.recipes import KINDS
from .parser import DONE, NEGATIVE, Args, Parser, whole

_ONE_LOSS_IN = 30  # at most one winner in this many may change on fresh seeds


def configure(parser: Parser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="default: the shipped bank")
    again = "also train N questions again, on fresh seeds; needs PyTorch"
    parser.add_argument("--retrain", type=whole(1, 100_000), metavar="N", help=again)


def execute(args: Args) -> int:
    if args.retrain:
        require_torch("--retrain")
    bank = read_bank(args.file) if args.file else shipped_bank()
    sizes = Counter(question.set_name for question in bank.questions)
    print(printable(", ".join(f"{name} {count:,}" for name, count in sizes.items())), end="\n\n")
    lines: list[list[Cell]] = []
    for kind in KINDS:
        questions = [question for question in bank.of_set(TEST) if question.family == kind]
        if scores := audit.rule_scores(questions):
            best = max(scores, key=scores.__getitem__)
            remark = "too few to balance" if len(questions) < FEWEST_BALANCED else ""
            lines.append([kind, len(questions), best, percent(scores[best]), remark])
    print(render(["test set", "questions", "best rule", "its score", ""], lines), end="\n\n")
    faults = list(audit.faults(bank))
    for fault in faults:
        print(printable(fault))
    print(f"Shortcuts and labels: {plural(len(faults), 'fault')}.")
    if not args.retrain:
        return NEGATIVE if faults else DONE
    sample = list(audit.retrain(bank, args.retrain))
    lost = [printable(question.id) for question, kept in sample if not kept]
    summary = f"{len(sample) - len(lost)} of {len(sample)} keep their winner"
    if lost:
        summary += f"; not {', '.join(lost)}"
    print(f"Retrained: {summary}.")
    return NEGATIVE if faults or len(lost) * _ONE_LOSS_IN > len(sample) else DONE
