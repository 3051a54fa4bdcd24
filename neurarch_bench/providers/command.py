"""Any program as a contender: the prompt on standard input, the reply on standard output."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from typing import IO

from ..common.chat import Message, Tool
from ..common.errors import BenchError
from ..common.files import note_input
from ..common.seeds import SEED_VARIABLE
from ..common.text import clip, quote
from .base import MAX_RESPONSE_BYTES, Entry, Fatal, ProviderError, Reply, Settings
from .prices import Price
from .secrets import redact

_POLL_SECONDS = 0.05
_STDERR_CHARS = 300  # shown from the end of a failed command's standard error


class CommandProvider:
    """A provider that runs a command once for each call."""

    vendor = server = "cmd"
    price: Price | None = None
    limit_was_asked = False
    settings = Settings()

    def __init__(self, command: str, timeout: float) -> None:
        self.model = redact(command)
        self._timeout = timeout
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()  # so that no agent starts unseen while the run is stopping
        self._closed = False
        try:
            windows = sys.platform == "win32"
            words = shlex.split(command, posix=not windows)
        except ValueError as error:
            raise BenchError(f"cmd:{clip(self.model)}: {str(error).lower()}") from None
        if not words:
            raise BenchError('cmd needs a command, as in --providers="cmd:python agent.py"')
        self._words = [word.strip('"') for word in words] if windows else words
        program = shutil.which(self._words[0])
        if program is None:
            raise BenchError(f"cmd: there is no program {quote(redact(words[0]))} that can be run")
        self._words[0] = program
        for path in filter(os.path.isfile, self._words):  # the agent's own script is an input
            note_input(os.stat(path))

    def complete(self, conversation: Sequence[Entry], tools: Sequence[Tool]) -> Reply:
        try:
            return self._complete(conversation)
        except OSError as error:
            raise Fatal(f"cannot write a temporary file: {error.strerror}") from None

    def _complete(self, conversation: Sequence[Entry]) -> Reply:
        # Files and not pipes: nothing can block, whatever the program reads or leaves running.
        with contextlib.ExitStack() as stack:
            prompt, out, err = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(3))
            prompt.write(_as_text(conversation).encode("utf-8", "replace"))
            prompt.seek(0)
            status = self._run(prompt, out, err)
            if status != 0:
                tail = " ".join(_read(err).split())[-_STDERR_CHARS:]
                shown = clip(tail, _STDERR_CHARS)
                raise ProviderError(f"the command exited with {status}: {shown}")
            return Reply(_read(out))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in list(self._running):
                _kill(process)

    def _start(self, prompt: IO[bytes], out: IO[bytes], err: IO[bytes]) -> subprocess.Popen[bytes]:
        if self._closed:
            raise Fatal("the run is stopping")
        # With the private seed, an agent could generate the reference answers.
        visible = {name: value for name, value in os.environ.items() if name != SEED_VARIABLE}
        try:
            process = subprocess.Popen(
                self._words,
                stdin=prompt,
                stdout=out,
                stderr=err,
                env=visible,
                start_new_session=True,
            )
        except OSError as error:
            raise Fatal(f"the command cannot be started: {error.strerror}") from None
        self._running.add(process)
        return process

    def _run(self, prompt: IO[bytes], out: IO[bytes], err: IO[bytes]) -> int:
        deadline = time.monotonic() + self._timeout
        with self._lock:
            process = self._start(prompt, out, err)
        try:
            while True:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
                if max(os.fstat(f.fileno()).st_size for f in (out, err)) > MAX_RESPONSE_BYTES:
                    raise ProviderError(f"the command wrote over {MAX_RESPONSE_BYTES >> 20} MiB")
                if process.returncode is not None:
                    return process.returncode
                if time.monotonic() > deadline:
                    raise ProviderError(f"the command ran past {self._timeout:g} s (see --timeout)")
        finally:
            _kill(process)
            process.wait()
            self._running.discard(process)


def _kill(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)


def _read(file: IO[bytes]) -> str:
    file.seek(0)
    data = file.read(MAX_RESPONSE_BYTES)
    text: str = redact(data.decode(json.detect_encoding(data), "replace"))
    return text


def _as_text(conversation: Sequence[Entry]) -> str:
    """Return the prompt as it is, followed by any later turns under headings."""
    pieces = []
    replied = False
    for entry in conversation:
        if not isinstance(entry, Message):
            continue
        if entry.role == "assistant":
            replied = True
            pieces.append("# Your reply\n" + entry.content)
        elif replied:
            pieces.append("# Feedback\n" + entry.content)
        else:
            pieces.append(entry.content)
    return "\n\n".join(pieces) + "\n"
