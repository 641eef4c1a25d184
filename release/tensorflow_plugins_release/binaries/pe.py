"""PE, read through its export, import and delay-load directories."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, takewhile

from .library import NO_EXPORTS, Exports, Import, Library, Needed
from .tables import MAX_IMPORTS, MAX_LISTED, MalformedError, TableReader, check_import_count

_EXPORTS, _IMPORTS, _DELAYED_IMPORTS = 0, 1, 13
_PE32_PLUS = 0x20B
_MAX_EXPORTS = 0x10000
_MAX_SECTIONS = 96


def read_pe(reader: TableReader, architecture: str) -> Library:
    file = _Pe(reader)
    exports = file.exports()
    needed, imports = file.imports()
    return Library("PE", architecture, None, needed, (), imports, exports)


def pe_needs(reader: TableReader) -> list[str]:
    return list(reader.names(name for _, name in _Pe(reader).descriptors()).values())


class _Pe:
    def __init__(self, reader: TableReader) -> None:
        self.reader = reader
        (start,) = reader.record("<I", 0x3C)
        sections, optional_bytes, magic = reader.record("<6xH12xH2xH", start)
        if sections > _MAX_SECTIONS:
            raise MalformedError(f"it has over {_MAX_SECTIONS} sections")
        self.wide = magic == _PE32_PLUS
        directories_at = start + 24 + (112 if self.wide else 96)
        (count,) = reader.record("<I", directories_at - 4)
        directories = reader.table("<I4x", directories_at, min(count, 16))
        self.directories = {index: at for index, (at,) in enumerate(directories) if at}
        self.sections = list(reader.table("<12xIII16x", start + 24 + optional_bytes, sections))

    def exports(self) -> Exports:
        if _EXPORTS not in self.directories or not self.reader.with_exports:
            return NO_EXPORTS
        directory = self.reader.record("<16x5I", self._at(self.directories[_EXPORTS]))
        first, count, named, addresses_at, names_at = directory
        if max(count, named) > _MAX_EXPORTS:
            raise MalformedError(f"it has over {_MAX_EXPORTS:,} exports")
        addresses = enumerate(self._addresses(addresses_at, count), first)
        ordinals = [b"#%d" % ordinal for ordinal, address in addresses if address]
        names = self.reader.strings(sorted(map(self._at, self._addresses(names_at, named))))
        return Exports.of((name, 0) for name in chain(ordinals, names))

    def imports(self) -> tuple[tuple[Needed, ...], tuple[Import, ...]]:
        by_ordinal = 1 << (63 if self.wide else 31)
        descriptors = sorted(self.descriptors())
        entries: list[tuple[int, int]] = []
        for table, library in descriptors:
            slots = self.reader.open_table("<Q" if self.wide else "<I", table, MAX_IMPORTS)
            entries += ((library, slot) for (slot,) in takewhile(any, slots))
            check_import_count(len(entries))
        # A two-byte hint comes before each name.
        offsets = {slot: self._at(slot + 2) for _, slot in entries if slot < by_ordinal}
        text = self.reader.names([*offsets.values(), *(library for _, library in descriptors)])
        imports = tuple(
            Import(text[offsets[slot]] if slot < by_ordinal else f"#{slot & 0xFFFF}", text[library])
            for library, slot in entries
        )
        return tuple({Needed(text[library]): None for _, library in descriptors}), imports

    def descriptors(self) -> Iterator[tuple[int, int]]:
        """Where each needed library's table of imports is, and its name."""
        for lookups, name, addresses in self._directory(_IMPORTS, "<I8xII"):
            yield self._at(lookups or addresses), self._at(name)
        for name, lookups in self._directory(_DELAYED_IMPORTS, "<4xI8xI12x"):
            yield self._at(lookups), self._at(name)

    def _directory(self, index: int, layout: str) -> Iterator[tuple[int, ...]]:
        if index in self.directories:
            at = self._at(self.directories[index])
            yield from takewhile(any, self.reader.open_table(layout, at, MAX_LISTED))

    def _addresses(self, table: int, count: int) -> list[int]:
        return [row[0] for row in self.reader.table("<I", self._at(table), count)] if count else []

    def _at(self, address: int) -> int:
        for start, size, offset in self.sections:
            if start <= address < start + size:
                return int(address - start + offset)
        raise MalformedError("a table lies outside its sections")
