"""Wheels with one thing wrong, and the first bytes of machine code for any platform."""

import io
import struct
import tarfile
import warnings
import zipfile

from tensorflow_plugins_release.verify import VerifyOptions, verify
from tests.stamp.archives import contents
from tests.support.templates import compile_library
from tests.support.wheels import make_wheel

LINUX = "cp311-cp311-manylinux_2_28_x86_64"
OLD_LINUX = "cp311-cp311-manylinux_2_17_x86_64"
PRIVATE = VerifyOptions(target="private")
INIT = "acme/__init__.py"
INFO = "acme-1.0.dist-info"
METADATA, RECORD, WHEEL = (f"{INFO}/{file}" for file in ("METADATA", "RECORD", "WHEEL"))
ENTRY_POINTS = f"{INFO}/entry_points.txt"


def rules(wheels, options=None):
    return sorted({finding.rule for finding in verify(wheels, options).findings})


def acme(folder, files=None, *headers, **options):
    """A good wheel of the package `acme`, with further files and METADATA lines."""
    return make_wheel(folder, files={INIT: "", **(files or {})}, headers=headers, **options)


def with_metadata(folder, *lines, version="2.4", files=None):
    text = "\n".join([f"Metadata-Version: {version}", "Name: acme", "Version: 1.0", *lines])
    return acme(folder, {METADATA: text + "\n", **(files or {})})


def with_entry_points(folder, group, *lines, files=None, headers=(), **options):
    text = "\n".join([f"[{group}]", *lines, ""])
    return acme(folder, {ENTRY_POINTS: text, **(files or {})}, *headers, **options)


def plugin(folder, manifest=None, files=None, entries=("acme = acme",), **options):
    files = {**({} if manifest is None else {"acme/plugin.toml": manifest}), **(files or {})}
    return with_entry_points(
        folder, "tensorflow_plugins", *entries, files=files, tag=LINUX, **options
    )


def sdist(folder, files=None, *lines, name="acme-1.0", top=None, metadata="2.4", level=9):
    """A good sdist, with further files and PKG-INFO lines. None removes a file.

    A file may be a dictionary of `TarInfo` attributes. A path that starts with "!" is taken as is.
    """
    text = "\n".join([f"Metadata-Version: {metadata}", "Name: acme", "Version: 1.0", *lines, ""])
    path = folder / f"{name}.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=level) as archive:
        for file, data in {"pyproject.toml": "", "PKG-INFO": text, **(files or {})}.items():
            member = tarfile.TarInfo(file[1:] if file[0] == "!" else f"{top or name}/{file}")
            if isinstance(data, dict):
                for attribute, value in data.items():
                    setattr(member, attribute, value)
                archive.addfile(member)
            elif data is not None:
                content = data.encode() if isinstance(data, str) else data
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return path


def rezipped(wheel, changes, method=zipfile.ZIP_DEFLATED, again=()):
    """Change members behind RECORD's back. None removes one; a function edits its text."""
    members = contents(wheel)
    for name, change in changes.items():
        members[name] = change(members[name].decode()) if callable(change) else change
    with warnings.catch_warnings(), zipfile.ZipFile(wheel, "w", method) as archive:
        warnings.simplefilter("ignore")
        for name in [*members, *again]:
            if members[name] is not None:
                archive.writestr(name, members[name])
    return wheel


def renamed(wheel, old, new):
    return wheel.rename(wheel.with_name(wheel.name.replace(old, new)))


def appended(wheel, data):
    wheel.write_bytes(wheel.read_bytes() + data)
    return wheel


def declaring(wheel, name, *, size=None, crc=None):
    """Make both of a member's headers state another size or CRC."""
    data = bytearray(wheel.read_bytes())
    for start in (data.index(name.encode()) - 16, data.rindex(name.encode()) - 30):
        for offset, value in ((0, crc), (8, size)):
            if value is not None:
                struct.pack_into("<L", data, start + offset, value)
    wheel.write_bytes(data)
    return wheel


def elf(machine="x86_64"):
    number = {"x86_64": 62, "aarch64": 183, "amdgpu": 224}[machine]
    header = struct.pack("<2H12xQ14x2H6x", 3, number, 64, 56, 1)
    plain_stack = struct.pack("<2I48x", 0x6474E551, 6)
    return b"\x7fELF\2\1\1".ljust(16, b"\0") + header + plain_stack


def macho(*machines):
    numbers = [{"x86_64": 0x1000007, "arm64": 0x100000C}[machine] for machine in machines]
    if len(numbers) == 1:
        return struct.pack("<4I16x", 0xFEEDFACF, numbers[0], 0, 6)
    slices = b"".join(struct.pack(">I16x", number) for number in numbers)
    return struct.pack(">2I", 0xCAFEBABE, len(numbers)) + slices


def pe(machine="amd64", *, dll=True):
    number = {"x86": 0x14C, "amd64": 0x8664, "arm64": 0xAA64}[machine]
    header = struct.pack("<4sH16xH", b"PE\0\0", number, 0x2000 if dll else 0)
    return b"MZ".ljust(0x3C, b"\0") + struct.pack("<I", 0x40) + header.ljust(300, b"\0")


def library(*uses, links=(), defines=(), name="libplugin.so", flags=()):
    """A real shared library that calls the functions `uses` and links the files `links`."""
    source = "".join(f"void {symbol}(void);\n" for symbol in uses)
    source += "".join(f"void {symbol}(void) {{}}\n" for symbol in defines)
    source += f"void TF_InitKernel(void) {{ {''.join(f'{symbol}();' for symbol in uses)} }}\n"
    flags = [f"-Wl,-soname,{name}", "-Wl,--no-as-needed", *links, *flags]
    return compile_library(source, name=name, flags=flags, language="c")


def cpp_library():
    """The bytes of a library that needs GLIBCXX_3.4.21, and nothing new of glibc."""
    source = "#include <string>\nvoid grow(std::string& text) { text.resize(99, 'x'); }\n"
    return compile_library(source, name="libcpp.so", language="c++").read_bytes()


def op_library(*uses):
    """The bytes of a library that links to TensorFlow and the C library, and calls `uses`."""
    framework = library(name="libtensorflow_framework.so.2")
    return library("TF_NewStatus", "getpid", *uses, links=[framework]).read_bytes()


def builds(*libraries):
    """A manifest with a build of one library for each of several TensorFlow versions."""
    return "".join(
        f"[[builds]]\ntensorflow = '==2.{minor}.*'\nlibraries = ['{path}']\n"
        for minor, path in enumerate(libraries, 18)
    )
