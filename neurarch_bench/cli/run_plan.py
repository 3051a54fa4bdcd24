"""A run, from its flags to its rows: the split, the contenders and the files."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..common.errors import BenchError
from ..common.rows import Row
from ..common.writing import OutputFile, is_stream, same_file
from ..results.document import Header, Result, make_header, make_result
from ..results.splits import edition_in, split_to_json, take_shard, with_edition_of
from ..runner.keyless import run_policies
from ..tracks import load_track
from ..tracks.base import Track
from ..tracks.splits import choose_split
from .contenders import read_contenders
from .modes import read_mode, with_feedback_level
from .output import claim_out
from .parser import Args, note
from .split_flags import SPELLING, read_request

if TYPE_CHECKING:
    from .run_files import RunFiles


class RunPlan:
    """A plan reads a run's flags and claims its files. Nothing is asked until `play`."""

    def __init__(self, args: Args, per_family: int | None) -> None:
        self._args = args
        request = read_request(args, per_family)
        self.track = load_track(request.track, request.prompt).with_feedback(args.feedback)
        self._extension = None
        if args.extend:
            from .extending import Extension

            self._extension = Extension(args.extend)
            earlier = self._extension.result
            args.samples = args.samples or earlier["mode"]["samples"]
            if request.edition is None and not request.only:
                request = request._replace(edition=edition_in(earlier["split"]))
        self.mode = read_mode(args, self.track, args.tools, args.samples or self.track.samples)
        self.contenders = read_contenders(args, self.track.policies())
        self.providers = {label: p for label, p in self.contenders.items() if p}
        self._journaled = bool(self.providers) or self.track.slow
        if self.providers and (args.resume or args.extend):
            from .resuming import keep_earlier_defaults

            extended = [self._extension.result] if self._extension else []
            keep_earlier_defaults(args, self.providers, extended)
        if args.resume and request.edition is None and not request.only:
            from .resuming import resumed_edition

            request = request._replace(edition=resumed_edition(args, request, self.contenders))
        _, self._split = choose_split(request, SPELLING)
        tasks = self.track.select(self._split)
        self.recorded_split = split_to_json(with_edition_of(tasks, self._split), args.shard)
        self.mode = with_feedback_level(self.mode, self.track, edition_in(self.recorded_split))
        self.tasks = take_shard(tasks, args.shard)
        if self._journaled or (args.out and not self.track.makes_tasks_quickly):
            self.tasks = list(self.tasks)  # they will be hashed and stored too

        self._begun = self._extension.kept_rows(self.header) if self._extension else []
        if not args.dry_run:
            self.track.require_extras()
        self._files: RunFiles | None = None
        self._kept: list[Row] = []  # the rows of an earlier result whose journal is gone
        self.finished: Result | None = None  # that result, if it lacks nothing
        self.out = self._claim_result()
        self.traces = self._claim_traces() if args.traces else None

    @cached_property
    def header(self) -> Header:
        models = {label: p.model if p else label for label, p in self.contenders.items()}
        settings = {label: p.settings.to_json() for label, p in self.providers.items()}
        return make_header(self.track, self.recorded_split, self.tasks, self.mode, models, settings)

    def result_of(self, rows: list[Row]) -> Result:
        result = make_result(self.track, self.header, rows, self.tasks, self._args.submitter)
        if prices := {label: p.price.as_json() for label, p in self.providers.items() if p.price}:
            result["prices"] = prices
        if self._extension:
            result["extends"] = self._extension.history(self.header)
        return result

    def _claim_result(self) -> OutputFile | None:
        args = self._args
        if not (self._journaled or args.resume):
            return claim_out(args)
        from .resuming import earlier_result
        from .run_files import RunFiles

        self._files = files = RunFiles(args, self.header, journaled=self._journaled)
        earlier = earlier_result(files)
        if earlier and not files.has_journal:
            self._kept = earlier["rows"]
        is_own = earlier is not None and self._is_own(earlier["rows"])
        if earlier and is_own:
            args.submitter = args.submitter or earlier["submitter"]
            complete = all(row["status"] != "ERROR" for row in earlier["rows"])
            torn = files.held is not None and files.held.unreadable
            if complete and not torn and args.submitter == earlier["submitter"]:
                self.finished = earlier
                return None
        if files.out is None or (args.dry_run and not args.out):
            return None
        return files.claim(is_own)

    def _claim_traces(self) -> OutputFile:
        from .resuming import holds_traces

        path = self._args.traces
        out = self._files.out if self._files else self._args.out
        if out and same_file(out, path) and not is_stream(path):
            raise BenchError("--traces names the same file as the result")

        def is_ours(path: str) -> bool:
            has_journal = self._files is not None and self._files.has_journal
            if not (self._args.resume and (self._kept or has_journal)):
                return False
            return holds_traces(path, self.track, self.tasks, self.contenders, self._is_own)

        return OutputFile(path, self._args.overwrite, is_ours)

    def _is_own(self, rows: Sequence[Row]) -> bool:
        """Say whether this run holds every reply in these rows that was paid for."""
        from ..runner.live import contradicts
        from .resuming import paid_replies

        assert self._files is not None
        held = self._files.held
        if held is not None:
            by_id = {task.id: task for task in self.tasks}
            track = self.track.with_notebook(held)
            for row in rows:
                task = by_id.get(row["taskId"])
                if task is None or contradicts(track, task, self.mode, held.replies, row):
                    return False
        kept = set(paid_replies([*self._kept, *self._begun], self.providers))
        return self._files.vouches_for(set(paid_replies(rows, self.providers)) - kept)

    def play(self) -> list[Row]:
        """Return the rows of every contender, in the order in which they were named."""
        if self.finished:
            note(f"Nothing is left to do: {self._files and self._files.out} holds the whole run.")
            return self.finished["rows"]
        by_label = self._play_with_journal() if self._journaled else self._play_policies(self.track)
        return [row for label in self.contenders for row in by_label[label]]

    def _play_policies(self, track: Track[Any]) -> dict[str, list[Row]]:
        args = self._args
        split = self._split
        names = [name for name in self.contenders if name not in self.providers]
        # A worker would have neither the plugins nor the private seed.
        alone = args.plugin or args.seed_file or args.shard or track.slow
        if names and split.generate and not alone:
            from ..runner.spread import run_spread

            return run_spread(split, self.mode, names)
        return run_policies(track, self.tasks, self.mode, names)

    def _play_with_journal(self) -> dict[str, list[Row]]:
        from ..runner.calls import CallLimits
        from ..runner.ledger import Ledger
        from ..runner.live import run_live

        assert self._files is not None
        # Policies go first, since they are free and may be refused. Quick ones need no journal.
        by_label = {} if self.track.slow else self._play_policies(self.track)
        limits = CallLimits(self._args.concurrency, self._args.retries)
        with self._files.journal() as journal:
            track = self.track.with_notebook(journal)
            for row in self._kept:
                if row["provider"] in self.providers and row["status"] != "ERROR":
                    journal.keep(row)
            if track.slow:
                by_label = self._play_policies(track)
            if self.providers:
                args = self._args
                ledger = Ledger(
                    journal, self.providers, args.max_cost, args.allow_model_change, self._begun
                )
                by_label |= run_live(
                    track, self.tasks, self.mode, ledger, limits, args.batch, self._begun
                )
        return by_label
