"""The journal and the result of a command that can be resumed, and whose they are."""

from __future__ import annotations

import glob
import os
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from ..common.errors import BenchError
from ..common.files import label, parse_json, read_text
from ..common.rows import all_turns
from ..common.text import plural, well_formed
from ..common.writing import (
    JOURNAL_SUFFIX,
    OutputFile,
    copy_mode,
    holds_data,
    is_stream,
    journal_beside,
    same_file,
    writing,
)
from ..runner.journal import (
    Header,
    Journal,
    JournalContents,
    changes_from,
    open_locked,
    read_header,
    require_same_run,
)
from .parser import Args, note

FOLDER = ".neurarch-bench"  # what was paid for is kept here when there is no --out


class RunFiles:
    """This finds a run's files without changing any. `claim` and then `journal` begin the run."""

    def __init__(self, args: Args, header: Mapping[str, Any], journaled: bool = True) -> None:
        self._args = args
        self._header = dict(header)
        self._source = self._journal_to_resume() if args.resume and journaled else None
        self.held = JournalContents(self._source) if self._source else None
        self._path = self._source or _new_journal()
        if _has_file_out(args) and not isinstance(args.resume, str):
            self._path = journal_beside(args.out)
        self.out: str | None = args.out or (_result_beside(self._path) if journaled else None)
        # What is at `out` already, if it is of this same experiment.
        self.earlier: dict[str, Any] | None = None
        stored = read_stored(self.out) if args.resume and self.out else None
        if stored and not changes_from({key: stored.get(key) for key in header}, self._header):
            self.earlier = stored

    @property
    def has_journal(self) -> bool:
        return self._source is not None

    def _journal_to_resume(self) -> str | None:
        path = named_journal(self._args)
        if path is None:
            kept = kept_journals()
            matching = (p for p, stored in kept.items() if not changes_from(stored, self._header))
            path = next(matching, None)
            if not _has_file_out(self._args):
                path = path or next(iter(kept), None)  # the newest, to be refused by name
            elif path and is_finished(path):
                # The same name may stand for a newer checkpoint by now.
                note(f"note: an earlier run's replies are left aside; --resume={path} takes them")
                return None
        if path is not None:
            require_same_run(path, self._header)
        return path

    def vouches_for(self, replies: Iterable[str]) -> bool:
        """Say whether the journal holds these replies, so that a file of them is this run's."""
        held = set()
        spare = 0
        if self.held:
            held = {reply.text for reply in self.held.replies.values()}
            held |= {turn["reply"] for row in self.held.rows.values() for turn in all_turns(row)}
            spare = self.held.unreadable  # each torn line may have held one
        missing = set(map(well_formed, replies)) - set(map(well_formed, held))
        return len(missing) <= spare

    def claim(self, is_own: bool) -> OutputFile:
        """Return where the result goes. `is_own` says that this run wrote `earlier`."""
        assert self.out is not None
        if not self._args.out:
            with writing(self.out):
                os.makedirs(os.path.dirname(self.out) or ".", exist_ok=True)
        return OutputFile(self.out, self._args.overwrite, lambda _: is_own)

    @contextmanager
    def journal(self) -> Iterator[Journal]:
        """Open and lock the run's journal, and tell the user where it is."""
        args = self._args
        with ExitStack() as stack:
            if self._source and self._source != self._path:
                _take_over(self._source, self._path)
            if _has_file_out(args) and not same_file(journal_beside(args.out), self._path):
                stack.enter_context(_locking(journal_beside(args.out)))
            journal = Journal(self._path, self._header, bool(args.resume), args.overwrite)
            stack.callback(journal.close)
            if journal.set_aside:
                note(f"the earlier journal is kept as {journal.set_aside}")
            if self._source:
                held = plural(len(journal.replies), "reply", "replies")
                if journal.measurements:
                    held += f" and {plural(len(journal.measurements), 'measurement')}"
                note(f"resuming from {self._path}, which holds {held}")
            else:
                note(f"journal: {self._path}")
                with writing(self._path):  # it holds the same replies, so it is as private
                    copy_mode(self.out or "", self._path, 0o600)
            try:
                yield journal
            except KeyboardInterrupt:
                note("")
                note("Interrupted. Finished calls are kept; add --resume to the same command.")
                raise


def named_journal(args: Args) -> str | None:
    """Return the journal that --resume names, or else the one beside --out, if there is one."""
    if isinstance(args.resume, str):
        if read_header(args.resume) is None:
            raise BenchError(f"there is no journal at {label(args.resume)}")
        return args.resume
    if _has_file_out(args) and read_header(journal_beside(args.out)) is not None:
        return journal_beside(args.out)
    return None


def kept_journals() -> dict[str, Header]:
    """Return the header of each journal that began without --out, the newest first."""
    paths = glob.glob(os.path.join(FOLDER, f"*{JOURNAL_SUFFIX}"))
    paths.sort(key=os.path.getmtime, reverse=True)
    headers = {path: read_header(path) for path in paths}
    return {path: header for path, header in headers.items() if header is not None}


def is_finished(journal: str) -> bool:
    """Say whether a journal has its result beside it."""
    return os.path.exists(_result_beside(journal))


def read_stored(path: str) -> dict[str, Any] | None:
    """Return the JSON object in a file that this command may go on to replace, if it holds one."""
    try:
        stored = parse_json(read_text(path, is_input=False), path) if holds_data(path) else None
    except BenchError:
        return None
    return stored if isinstance(stored, dict) else None


def _has_file_out(args: Args) -> bool:
    return bool(args.out) and not is_stream(args.out)


def _new_journal() -> str:
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
    return os.path.join(FOLDER, name + JOURNAL_SUFFIX)


def _result_beside(journal: str) -> str:
    return journal.removesuffix(JOURNAL_SUFFIX).removesuffix(".json") + ".json"


def _take_over(source: str, path: str) -> None:
    """Move the journal of a run that began without --out, and was cut short, beside its --out."""
    with open_locked(source), writing(path):
        shutil.move(source, path)


@contextmanager
def _locking(path: str) -> Iterator[None]:
    """Hold the lock that other runs look for, while this one's journal is elsewhere."""
    with open_locked(path):
        try:
            yield
        finally:
            if not holds_data(path):
                os.remove(path)
