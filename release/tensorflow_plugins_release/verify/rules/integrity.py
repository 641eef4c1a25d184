"""Rules that compare each member with RECORD."""

from __future__ import annotations

import hashlib

from ...wheels.record import SIGNATURE_FILES, encode_digest
from ..findings import Violation, Violations, error
from ..inspected import InspectedWheel

_REWRITE = 'Build it again; to change a built wheel, use "wheel unpack" and "wheel pack".'
_STRONG_HASHES = frozenset(
    {"sha256", "sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b", "blake2s"}
)


@error(_REWRITE)
def record_syntax(wheel: InspectedWheel) -> Violations:
    """Installers read RECORD as UTF-8 CSV, with one row of path, hash and size for each file."""
    if wheel.record.malformed:
        yield Violation(wheel.record.malformed, wheel.info("RECORD"))
    for path, count in wheel.record.repeats:
        yield Violation(f"is in RECORD {count} times", path)


@error(_REWRITE)
def unlisted_member(wheel: InspectedWheel) -> Violations:
    """RECORD must list every file: one that it lacks was added after the build."""
    signatures = set(map(wheel.info, SIGNATURE_FILES))
    for name in wheel.record.unlisted:
        if name in wheel.files and name not in signatures:
            yield Violation("is not in RECORD", name)


@error(_REWRITE)
def absent_member(wheel: InspectedWheel) -> Violations:
    """A file that RECORD lists and the wheel lacks was lost after the build."""
    for path, _, _ in wheel.record.unexpected:
        if path not in wheel.archive.by_name:
            yield Violation("is in RECORD but not in the wheel", path)


@error(_REWRITE)
def record_size(wheel: InspectedWheel) -> Violations:
    """A size that differs from RECORD's means that the file changed after the build."""
    for path, _, size in wheel.record.unexpected:
        member = wheel.files.get(path)
        if member and size not in ("", str(member.size)) and path != wheel.info("RECORD"):
            yield Violation(f"has {member.size:,} bytes, but RECORD says {size}", path)


@error("Build or copy the file again.")
def corrupt_member(wheel: InspectedWheel) -> Violations:
    """pip and uv stop at a member that does not inflate to its declared size and CRC."""
    return (Violation(cause, name) for name, cause in sorted(wheel.scanned.damage.items()))


@error(_REWRITE)
def record_hash(wheel: InspectedWheel) -> Violations:
    """Every file needs a matching hash, SHA-256 or better. Neither pip nor uv checks them."""
    sha256, files = wheel.scanned.sha256, wheel.files
    unhashed = {wheel.info(file) for file in ("RECORD", *SIGNATURE_FILES)}
    for path, recorded, _ in wheel.record.unexpected:
        if path not in sha256 or path not in files or path in unhashed:
            continue
        algorithm, _, expected = recorded.partition("=")
        if algorithm not in _STRONG_HASHES:
            has = f'the weak or unknown hash "{algorithm}"' if recorded else "no hash"
            yield Violation(f"has {has} in RECORD", path)
            continue
        digest = sha256[path] if algorithm == "sha256" else _digest(wheel, path, algorithm)
        if encode_digest(digest) == expected:
            continue
        if expected == digest.hex() or expected.rstrip("=") == encode_digest(digest):
            yield Violation("has a hash in RECORD that is not in unpadded URL-safe base 64", path)
        else:
            yield Violation("does not match its hash in RECORD", path)


def _digest(wheel: InspectedWheel, name: str, algorithm: str) -> bytes:
    digest = hashlib.new(algorithm)
    for chunk in wheel.archive.chunks(wheel.files[name]):
        digest.update(chunk)
    return digest.digest()
