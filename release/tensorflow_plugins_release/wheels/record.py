"""RECORD: the list of a wheel's files, with their hashes and sizes."""

from __future__ import annotations

import csv
import hashlib
import io
from binascii import b2a_base64
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

MAX_RECORD_BYTES = 128 << 20
SIGNATURE_FILES = ("RECORD.jws", "RECORD.p7s")

_URL_SAFE = bytes.maketrans(b"+/", b"-_")


class Row(NamedTuple):
    """One line of RECORD. The hash looks like "sha256=..."; it and the size may be empty."""

    path: str
    hash: str
    size: str

    @classmethod
    def of(cls, path: str, content: bytes) -> Row:
        digest = encode_digest(hashlib.sha256(content).digest())
        return cls(path, f"sha256={digest}", str(len(content)))

    def contradicts(self, content: bytes) -> bool:
        algorithm, _, digest = self.hash.partition("=")
        if algorithm not in hashlib.algorithms_guaranteed or algorithm.startswith("shake"):
            return False
        return encode_digest(hashlib.new(algorithm, content).digest()) != digest.rstrip("=")


def encode_digest(digest: bytes) -> str:
    """URL-safe base 64 without padding."""
    return b2a_base64(digest).rstrip(b"=\n").translate(_URL_SAFE).decode()


def parse_record(data: bytes) -> list[Row]:
    return list(map(Row._make, record_rows(data)))


def record_rows(data: bytes) -> Iterator[list[str]]:
    """The three fields of every row. Raises `ValueError` with a cause that follows "RECORD"."""
    try:
        reader = csv.reader(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""))
        for fields in filter(None, reader):
            if len(fields) != 3:
                raise ValueError(f"has {len(fields)} fields in line {reader.line_num}, not three")
            yield fields
    except UnicodeDecodeError as error:
        raise ValueError("is not UTF-8") from error
    except csv.Error as error:
        raise ValueError(f"is not valid CSV: {error}") from error


def format_record(rows: Iterable[Row], line_ending: str = "\n") -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator=line_ending).writerows(rows)
    return text.getvalue().encode()


def edit_record(data: bytes, prefixes: tuple[str, ...], edit: Callable[[Row], Row | None]) -> bytes:
    """Replace or drop the rows whose path has one of the prefixes. Other lines keep their bytes.

    Raises `ValueError` as `parse_record` does, for those rows only.
    """
    spellings = {spelling for p in prefixes for spelling in (p, p.replace("/", "\\"))}
    starts = tuple(f"{quote}{start}".encode() for start in spellings for quote in ("", '"'))
    lines = data.splitlines(keepends=True)
    for index, line in enumerate(lines):
        if line.startswith(starts):
            old = _lenient_row(line)
            new = edit(old)
            if new != old:
                ending = line[len(line.rstrip(b"\r\n")) :].decode()
                lines[index] = format_record([new] if new else [], ending)
    return b"".join(lines)


def _lenient_row(line: bytes) -> Row:
    """Some back ends leave commas in a path unquoted, or write it with backslashes."""
    try:
        *path, digest, size = next(csv.reader([line.decode()]))
    except (ValueError, csv.Error) as error:
        raise ValueError(f"has a malformed line: {line[:200]!r}") from error
    return Row(",".join(path).replace("\\", "/"), digest, size)
