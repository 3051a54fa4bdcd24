"""The one reader of users' files, and the one writer."""

from __future__ import annotations

import codecs
import json
import os
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from .errors import BenchError
from .text import printable
from .values import MAX_DEPTH, too_deep

MAX_FILE_BYTES = 1 << 30
UTF_8 = "utf-8-sig"  # with or without a byte order mark

_NEXT_OBJECT = "\n}\n{"  # which no single JSON value holds
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark it begins with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def label(path: str) -> str:
    return "standard input" if path == "-" else printable(path)


def read_text(path: str) -> str:
    """A file's text with plain newlines, whichever way it was saved. `-` is standard input."""
    try:
        if path == "-":
            data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        elif os.path.getsize(path) > MAX_FILE_BYTES:
            data = None
        else:
            with open(path, "rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BenchError(f"cannot read {label(path)}: {error.strerror}") from None
    if data is None or len(data) > MAX_FILE_BYTES:
        raise BenchError(f"{label(path)} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return decode(data, label(path)).replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(data: bytes) -> str:
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), UTF_8)
    if encoding == UTF_8 and b"\0" in data[:2]:
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    return encoding


def decode(data: bytes, place: str) -> str:
    try:
        return data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BenchError(f"{place}, line {line}: not UTF-8 or UTF-16 text; save as UTF-8") from None


def parse_json(text: str, place: str, first_line: int = 1) -> Any:
    if not text.strip():
        raise BenchError(f"{place} is empty")
    deep = BenchError(f"{place}: nested more than {MAX_DEPTH} levels deep")
    try:
        value = json.loads(text.lstrip("\ufeff"))
    except json.JSONDecodeError as error:
        where = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise BenchError(f"{place}, {where}: not valid JSON ({_cause(error)})") from None
    except RecursionError:
        raise deep from None
    except ValueError:
        raise BenchError(f"{place}: holds a number with thousands of digits") from None
    if too_deep(value):
        raise deep
    return value


def _cause(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :].strip()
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
    """The place and value of each line of JSON Lines, or of each entry if it is one JSON list.

    A line that cannot be read gives its BenchError as the value, so that the others are not lost.
    """
    text, name = read_text(path), label(path)
    # Not splitlines, which also splits inside JSON strings.
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    first = lines[0][1].strip() if lines else "{}"
    if first == "{" and _NEXT_OBJECT in text:
        lines = list(_indented_objects(text))
    elif first == "{" or (first[0] == "[" and (len(lines) == 1 or not first.endswith("]"))):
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
    """JSON Lines as jq prints them: each object, with the number of its first line."""
    number = 1
    for piece in text.replace(_NEXT_OBJECT, "\n}\r{").split("\r"):  # read_text leaves no other
        yield number, piece
        number += piece.count("\n") + 1


def write_atomically(path: str, chunks: Iterable[str]) -> None:
    """Replace `path` whole or not at all. A device or a pipe is written in place."""
    in_place = os.path.exists(path) and not os.path.isfile(path)
    target = path if in_place else os.path.realpath(path)
    draft = target if in_place else f"{target}.{os.getpid()}.tmp"
    try:
        with open(draft, "w", encoding="utf-8", newline="\n") as file:
            file.writelines(chunks)
        if not in_place:
            os.replace(draft, target)
    except OSError as error:
        raise BenchError(f"cannot write {label(path)}: {error.strerror}") from None
    finally:
        if not in_place and os.path.exists(draft):
            os.remove(draft)


def holds_data(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0


def check_writable(path: str, may_replace: bool) -> None:
    folder = os.path.dirname(path) or "."
    if path == "-":
        raise BenchError("- is no file to write; for standard output use --format=json")
    if (suffix := os.path.splitext(path)[1].lower()) in (".csv", ".parquet", ".xlsx", ".gz"):
        raise BenchError(f"cannot write {label(path)}: the content would not be {suffix[1:]}")
    if os.path.isdir(path) or not os.path.basename(path):
        raise BenchError(f"cannot write {label(path)}: it is a folder; name a file")
    if not os.path.isdir(folder):
        raise BenchError(f"cannot write {label(path)}: there is no folder {label(folder)}")
    if holds_data(path) and not may_replace:
        raise BenchError(f"{label(path)} exists; choose another name, or pass --overwrite")
    if os.path.exists(path) and not os.path.isfile(path):
        return
    probe = f"{path}.{os.getpid()}.tmp"
    try:
        open(probe, "w").close()
        os.remove(probe)
    except OSError as error:
        raise BenchError(f"cannot write {label(path)}: {error.strerror}") from None
