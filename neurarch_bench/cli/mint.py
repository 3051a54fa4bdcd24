"""`mint`: a bank of intuition questions, labelled by training."""

from __future__ import annotations

import json
import multiprocessing
import signal
import time
from collections import deque
from collections.abc import Iterator
from functools import partial
from multiprocessing.pool import AsyncResult
from multiprocessing.pool import Pool as Workers

from ..common import processes
from ..common.errors import BenchError
from ..common.extras import require_torch
from ..common.files import check_writable, label, read_text, write_atomically
from ..common.seeds import environment_seed, name_seed, unlock
from ..common.text import plural, unknown
from ..providers.base import Reply
from ..results.document import json_lines
from ..runner.journal import Journal
from ..tracks.intuition.bank import BANK_VERSION, SETS, TEST
from ..tracks.intuition.labels import Losses
from ..tracks.intuition.minting import Mint, Trained
from ..tracks.intuition.pools import Pool, train_pools
from .journals import open_journal
from .parser import DONE, Args, Parser, names, note, whole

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
    add("--overwrite", action="store_true", help="let it replace an existing bank")


def _seed(args: Args) -> str:
    if args.seed_file and args.seed:
        raise BenchError("--seed and --seed-file each give the seed; give only one")
    if args.seed_file:
        return unlock(read_text(args.seed_file), label(args.seed_file))
    if args.seed is None and not environment_seed():
        raise BenchError("give a --seed, or a --seed-file")
    return name_seed(args.seed)


def _train(
    workers: Workers, ahead: int, journal: Journal, jobs: Iterator[tuple[str, list[Pool]]]
) -> Iterator[Trained]:
    """In order, so that the bank does not depend on the number of workers."""
    begun: deque[tuple[str, list[Pool], AsyncResult[list[list[Losses]]] | None]] = deque()
    for job in jobs:
        name, pools = job
        known = name in journal.replies
        begun.append((name, pools, None if known else workers.apply_async(train_pools, [pools])))
        while begun and (len(begun) > ahead or begun[0][2] is None):
            name, pools, running = begun.popleft()
            if running:
                journal.record(name, Reply(json.dumps(losses := running.get())))
            else:
                losses = json.loads(journal.replies[name].text)
            yield list(zip(pools, losses))


def execute(args: Args) -> int:
    seed, wanted = _seed(args), SETS if args.sets == ["all"] else args.sets
    for name in wanted:
        if name not in SETS:
            raise BenchError(unknown("set", name, SETS))
    require_torch("minting")
    check_writable(args.out, args.overwrite or bool(args.resume))
    from ..tracks.intuition.training import VERSION

    header = {"bankVersion": BANK_VERSION, "seed": seed, "torch": VERSION}
    journal, _ = open_journal(args, header)
    started = shown = time.monotonic()

    def found(line: str) -> None:
        nonlocal shown
        if time.monotonic() - shown > _SECONDS_BETWEEN_LINES:
            note(f"{((shown := time.monotonic()) - started) / 60:.1f} min: {line}")

    deaf = signal.SIGINT, signal.SIG_IGN  # Ctrl-C is this process's to handle
    try:
        with multiprocessing.get_context("spawn").Pool(
            args.workers, signal.signal, deaf
        ) as workers:
            train = partial(_train, workers, args.workers, journal)
            bank = Mint(seed, VERSION, train, found).run(args.questions, wanted)
    except KeyboardInterrupt:
        note("Interrupted. Finished pools are kept; add --resume to the same command to go on.")
        raise
    finally:
        journal.close()
    write_atomically(args.out, json_lines(bank.to_json()))
    note(f"wrote {plural(len(bank.questions), 'question')} to {args.out}")
    return DONE
