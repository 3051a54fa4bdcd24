"""`mint`: a bank of intuition questions, labelled by training."""

from __future__ import annotations

import json
import multiprocessing
import signal
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from typing import Any

from ..common import processes
from ..common.errors import BenchError, require_torch
from ..common.files import label, read_text
from ..common.seeds import environment_seed, name_seed, unlock
from ..common.text import plural, unknown
from ..providers.base import Reply
from ..results.document import json_lines
from ..runner.journal import Journal
from ..tracks.intuition.bank import BANK_VERSION, SETS, TEST
from ..tracks.intuition.labels import Losses
from ..tracks.intuition.minting import BankBuilder, Trained
from ..tracks.intuition.pools import RecipePool, train_pools
from .output import add_overwrite_flag
from .parser import DONE, INCOMPLETE, Args, Parser, names, note, whole
from .run_files import RunFiles

_SECONDS_BETWEEN_LINES = 10


def configure(parser: Parser) -> None:
    add = parser.add_argument
    add("--out", required=True, metavar="FILE", help="the bank to write")
    add("--seed", metavar="S", help="any integer or text")
    add("--seed-file", metavar="FILE", help="holds a private seed")
    size = "in the test set (default 500); the other sets are in proportion"
    add("--questions", type=whole(3, 100_000), default=500, metavar="N", help=size)
    add(
        "--sets", type=names, default=[TEST], metavar="S,...", help=f"all, or of: {', '.join(SETS)}"
    )
    cores = processes.cores()
    add("--workers", type=whole(1, 1024), default=cores, metavar="N", help="default: one a core")
    add(
        "--resume",
        nargs="?",
        const=True,
        metavar="JOURNAL",
        help="train only what the journal lacks",
    )
    add_overwrite_flag(parser)


def _seed(args: Args) -> str:
    if args.seed_file and args.seed:
        raise BenchError("--seed and --seed-file each give the seed; give only one")
    if args.seed_file:
        return unlock(read_text(args.seed_file), label(args.seed_file))
    if args.seed is None and not environment_seed():
        raise BenchError("give a --seed, or a --seed-file")
    return name_seed(args.seed)


def _train(
    workers: ProcessPoolExecutor,
    ahead: int,
    journal: Journal,
    jobs: Iterator[tuple[str, list[RecipePool]]],
) -> Iterator[Trained]:
    """Yield the trained jobs in order, so that the bank does not depend on the worker count."""
    begun: deque[tuple[str, list[RecipePool], Future[list[list[Losses]]] | None]] = deque()
    for job in jobs:
        name, pools = job
        known = name in journal.replies
        begun.append((name, pools, None if known else workers.submit(train_pools, pools)))
        while begun and (len(begun) > ahead or begun[0][2] is None):
            name, pools, running = begun.popleft()
            if running:
                losses = running.result()
                journal.record(name, Reply(json.dumps(losses)))
            else:
                losses = json.loads(journal.replies[name].text)
            yield list(zip(pools, losses))


@contextmanager
def _workers(count: int) -> Iterator[ProcessPoolExecutor]:
    no_sigint = signal.SIGINT, signal.SIG_IGN  # Ctrl-C is this process's to handle
    others = set(multiprocessing.active_children())
    workers = ProcessPoolExecutor(
        count, multiprocessing.get_context("spawn"), signal.signal, no_sigint
    )
    try:
        yield workers
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()  # it may be minutes into training that nobody needs
        workers.shutdown(cancel_futures=True)


def _is_bank_of(raw: dict[str, Any], questions: int, sets: Sequence[str]) -> bool:
    try:
        sizes = Counter(question["id"].partition("/")[0] for question in raw["questions"])
    except (LookupError, TypeError, AttributeError):
        return False
    return set(sizes) == set(sets) and sizes.get(TEST, questions) == questions


def execute(args: Args) -> int:
    seed = _seed(args)
    wanted = SETS if args.sets == ["all"] else args.sets
    for name in wanted:
        if name not in SETS:
            raise BenchError(unknown("set", name, SETS))
    require_torch("minting")
    from ..tracks.intuition.training import VERSION

    header = {"bankVersion": BANK_VERSION, "seed": seed, "torch": VERSION}
    files = RunFiles(args, header)
    if (
        files.earlier
        and not files.has_journal
        and _is_bank_of(files.earlier, args.questions, wanted)
    ):
        note(f"Nothing is left to do: {args.out} holds the whole bank.")
        return DONE
    out = files.claim(files.earlier is not None and files.has_journal)
    started = shown = time.monotonic()

    def found(line: str) -> None:
        nonlocal shown
        if time.monotonic() - shown > _SECONDS_BETWEEN_LINES:
            shown = time.monotonic()
            note(f"{(shown - started) / 60:.1f} min: {line}")

    go_on = "Finished pools are kept; add --resume to the same command to go on."
    try:
        with files.journal() as journal, _workers(args.workers) as workers:
            train = partial(_train, workers, args.workers, journal)
            bank = BankBuilder(seed, VERSION, train, found).run(args.questions, wanted)
    except BrokenProcessPool:
        note(f"A worker was killed, perhaps for lack of memory. {go_on}")
        return INCOMPLETE
    except KeyboardInterrupt:
        note(f"Interrupted. {go_on}")
        raise
    out.write(json_lines(bank.to_json()))
    note(f"wrote {plural(len(bank.questions), 'question')} to {args.out}")
    return DONE
