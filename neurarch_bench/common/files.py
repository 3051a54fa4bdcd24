"""The one reader of users' files."""

from __future__ import annotations

import io
import json
import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from typing import IO, Any

from .errors import BenchError
from .text import printable
from .values import MAX_DEPTH, too_deep

MAX_FILE_BYTES = 1 << 30
_CHUNK_BYTES = 1 << 20
_NEXT_OBJECT = "\n}\n{"  # which no single JSON value holds

# The device and inode of each file that this command has read. None of them may be replaced.
inputs: set[tuple[int, int]] = set()


def label(path: str) -> str:
    """Return the name of a path in messages."""
    return "standard input" if path == "-" else printable(path)


def note_input(status: os.stat_result) -> None:
    """Remember that this command reads a file, so that it is never replaced."""
    inputs.add((status.st_dev, status.st_ino))


def read_text(path: str, is_input: bool = True) -> str:
    """Return a file's text with plain newlines, however it was saved. `-` is standard input."""
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            size = 0
            with suppress(io.UnsupportedOperation):  # standard input may be no file at all
                status = os.fstat(file.fileno())
                size = status.st_size
                if is_input:
                    note_input(status)
            data = _read_within_limit(file, size, label(path))
    except OSError as error:
        raise BenchError(f"cannot read {label(path)}: {error.strerror}") from None
    return decode(data, label(path)).replace("\r\n", "\n").replace("\r", "\n")


def _read_within_limit(file: IO[bytes], size: int, place: str) -> bytearray:
    """Read in chunks, since one read of the limit would reserve that much memory."""
    data = bytearray()
    while max(size, len(data)) <= MAX_FILE_BYTES:
        chunk = file.read(_CHUNK_BYTES)
        if not chunk:
            return data
        data += chunk
    raise BenchError(f"{place} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")


def decode(data: bytes | bytearray, place: str) -> str:
    """Decode bytes in the Unicode encoding that they appear to have."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BenchError(f"{place}, line {line}: not UTF-8 or UTF-16 text; save as UTF-8") from None


def parse_json(text: str, place: str, first_line: int = 1) -> Any:
    """Parse JSON, or raise a BenchError that says where it is wrong and why."""
    if not text.strip():
        raise BenchError(f"{place} is empty")
    depth_error = BenchError(f"{place}: nested more than {MAX_DEPTH} levels deep")
    try:
        value = json.loads(text.lstrip("\ufeff"))
    except json.JSONDecodeError as error:
        where = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise BenchError(f"{place}, {where}: not valid JSON ({_cause(error)})") from None
    except RecursionError:
        raise depth_error from None
    except ValueError:
        raise BenchError(f"{place}: holds a number with thousands of digits") from None
    if too_deep(value):
        raise depth_error
    return value


def _cause(error: json.JSONDecodeError) -> str:
    before = error.doc[: error.pos].rstrip()
    rest = error.doc[error.pos :].strip()
    if not rest:
        return "it ends early"
    if rest.startswith("```"):
        return "remove the Markdown fence around it"
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if (rest[0] in "]}" and before.endswith(",")) or "trailing comma" in error.msg:
        return "remove the trailing comma"
    if rest[0] in "'\u201c\u201d\u2018\u2019":
        return "strings need straight double quotes"
    if error.msg == "Extra data":
        return "more follows the first value; JSON Lines are not read here"
    return error.msg.removesuffix(" at").removesuffix(" starting").lower()


def read_json(path: str) -> Any:
    return parse_json(read_text(path), label(path))


def read_records(path: str) -> list[tuple[str, Any]]:
    """Return the place and value of each line of JSON Lines, or of each entry of one JSON list.

    A line that cannot be read gives its BenchError as the value, so that the others are not lost.
    """
    text = read_text(path)
    name = label(path)
    # Not splitlines, which also splits inside JSON strings.
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    first = lines[0][1].strip() if lines else "{}"
    opens_one_list = first[0] == "[" and (len(lines) == 1 or not first.endswith("]"))
    if first == "{" and _NEXT_OBJECT in text:
        lines = list(_indented_objects(text))
    elif first == "{" or opens_one_list:
        whole = parse_json(text, name)
        entries = whole if isinstance(whole, list) else [whole]
        return [(f"{name}, entry {n}", entry) for n, entry in enumerate(entries, 1)]
    records: list[tuple[str, Any]] = []
    for number, line in lines:
        try:
            value = parse_json(line, name, number)
        except BenchError as error:
            value = error
        records.append((f"{name}, line {number}", value))
    return records


def _indented_objects(text: str) -> Iterator[tuple[int, str]]:
    """Yield each object of JSON Lines as jq prints them, with the number of its first line."""
    number = 1
    # A carriage return can mark the boundaries, because read_text leaves none in the text.
    for piece in text.replace(_NEXT_OBJECT, "\n}\r{").split("\r"):
        yield number, piece
        number += piece.count("\n") + 1
