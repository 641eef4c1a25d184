"""For each rule, files that break it. A builder takes a folder and returns a file or a list."""

import os
import re
import tarfile
import zipfile
from dataclasses import dataclass

from tests.stamp.archives import patch, repack
from tests.support.wheels import make_wheel

from .builders import (
    ENTRY_POINTS,
    INFO,
    INIT,
    LINUX,
    METADATA,
    OLD_LINUX,
    RECORD,
    WHEEL,
    acme,
    appended,
    builds,
    cpp_library,
    declaring,
    elf,
    library,
    macho,
    op_library,
    pe,
    plugin,
    renamed,
    rezipped,
    sdist,
    with_entry_points,
    with_metadata,
)

FOLDER_LIBRARY = "tensorflow-plugins/libacme.so"
WINDOWS = "cp311-cp311-win_amd64"


@dataclass
class Case:
    rule: str
    says: str
    """Part of the message."""
    build: object
    also: tuple = ()
    """Other rules that this mistake cannot help breaking."""


def truncated(wheel):
    os.truncate(wheel, wheel.stat().st_size - 30)
    return wheel


def prefixed(wheel):
    wheel.write_bytes(b"#!/bin/sh\n" + wheel.read_bytes())
    return wheel


def setting(wheel, name, **attributes):
    return repack(wheel, lambda entry, _: entry.filename == name and _set(entry, attributes))


def _set(entry, attributes):
    for name, value in attributes.items():
        setattr(entry, name, value)


def row_of_init(folder, row):
    return rezipped(acme(folder), {RECORD: lambda text: re.sub(rf"{INIT},.*", row, text)})


def in_folder(folder, dist_info):
    wheel = acme(folder)
    with zipfile.ZipFile(wheel) as archive:
        files = {name: archive.read(name).decode() for name in (METADATA, WHEEL, RECORD)}
    moved = {n.replace(INFO, dist_info): text.replace(INFO, dist_info) for n, text in files.items()}
    return rezipped(wheel, {**dict.fromkeys(files), **moved})


def script(folder, line, source="", **options):
    return with_entry_points(folder, "console_scripts", line, files={INIT: source}, **options)


def wheel_file(folder, *lines, **options):
    return acme(folder, {WHEEL: "\n".join([*lines, ""])}, **options)


def native(folder, files, tag=LINUX):
    return acme(folder, files, tag=tag)


def folder_plugin(folder, code=None, files=None):
    return native(folder, {FOLDER_LIBRARY: (code or library()).read_bytes(), **(files or {})})


def pair(folder, first, second):
    return [acme(folder, {}, *first, tag=LINUX), acme(folder, {}, *second, tag=WINDOWS)]


def beside_core(folder, *headers):
    return [acme(folder, {}, *headers), make_wheel(folder, "acme-core", "1.0.dev1")]


def link(target):
    return {"type": tarfile.SYMTYPE, "linkname": target}


def described(folder, content_type, text):
    return acme(folder, {}, f"Description-Content-Type: {content_type}", "", text)


FRAMEWORK = "libtensorflow_framework.so.2"

CASES = [
    Case("unreadable-archive", "is truncated", lambda d: truncated(acme(d))),
    Case(
        "unreadable-archive",
        "over the limit of 200 times",
        lambda d: declaring(acme(d), INIT, size=1 << 31),
    ),
    Case("zip-layout", "belong to no member", lambda d: appended(acme(d), b"signature")),
    Case("zip-layout", "10 bytes at byte 0", lambda d: prefixed(acme(d))),
    Case(
        "zip-headers",
        f"{INIT} has one name",
        lambda d: patch(acme(d), b"acme/__init__", b"acme/__tini__"),
    ),
    Case("zip-headers", "malformed extra field", lambda d: setting(acme(d), INIT, extra=b"ab")),
    Case(
        "zip-method",
        f"{INIT} is compressed with bzip2",
        lambda d: setting(acme(d), INIT, compress_type=zipfile.ZIP_BZIP2),
    ),
    Case("zip-data-descriptor", INIT, lambda d: repack(acme(d), streamed=True)),
    Case("zip-comment", INIT, lambda d: setting(acme(d), INIT, comment=b"note")),
    Case("zip-in-comment", "second archive", lambda d: repack(acme(d), comment=b"PK\3\4")),
    Case(
        "member-name", r"acme/\x1b[2J.py has a control", lambda d: acme(d, {"acme/\x1b[2J.py": ""})
    ),
    Case("escaping-member", "../evil.py", lambda d: acme(d, {"../evil.py": ""})),
    Case("escaping-member", "/tmp/evil.py", lambda d: acme(d, {"/tmp/evil.py": ""})),
    Case("duplicate-member", "2 times", lambda d: rezipped(acme(d), {}, again=[INIT])),
    Case(
        "duplicate-member",
        f"same place as {INIT}",
        lambda d: acme(d, {f"acme-1.0.data/purelib/{INIT}": ""}),
    ),
    Case("duplicate-member", "acme/a is both", lambda d: acme(d, {"acme/a": "", "acme/a/b/c": ""})),
    Case("case-collision", "acme/A.py", lambda d: acme(d, {"acme/a.py": "", "acme/A.py": ""})),
    Case("symbolic-link", INIT, lambda d: setting(acme(d), INIT, external_attr=0o120777 << 16)),
    Case("record-syntax", "4 fields in line 1", lambda d: row_of_init(d, "acme/a,b.py,sha256=x,0")),
    Case("record-syntax", "in RECORD 2 times", lambda d: row_of_init(d, r"\g<0>\n\g<0>")),
    Case("unlisted-member", "acme/new.py", lambda d: rezipped(acme(d), {"acme/new.py": ""})),
    Case("absent-member", INIT, lambda d: rezipped(acme(d), {INIT: None})),
    Case("record-size", "has 0 bytes, but RECORD says 07", lambda d: row_of_init(d, r"\g<0>7")),
    Case(
        "record-hash",
        f"{INIT} does not match",
        lambda d: rezipped(acme(d, {INIT: "a = 1"}), {INIT: "a = 2"}),
    ),
    Case("record-hash", "has no hash", lambda d: row_of_init(d, f"{INIT},,")),
    Case("record-hash", '"md5"', lambda d: row_of_init(d, f"{INIT},md5=1B2M2Y8AsgTpgAmY7PhCfg,0")),
    Case("record-hash", "does not match", lambda d: row_of_init(d, f"{INIT},sha512=abc,0")),
    Case(
        "record-hash",
        "unpadded",
        lambda d: rezipped(acme(d), {RECORD: lambda text: text.replace(",0\n", "=,0\n")}),
    ),
    Case("corrupt-member", "CRC", lambda d: declaring(acme(d, {INIT: "a = 1"}), INIT, crc=1)),
    Case(
        "corrupt-member",
        "inflates past its declared 5 bytes",
        lambda d: declaring(acme(d, {INIT: bytes(1 << 20)}), INIT, size=5),
        ("record-size",),
    ),
    Case("file-name", "is not named", lambda d: renamed(acme(d), "-py3-none-any", "")),
    Case("file-name", "is not named", lambda d: renamed(acme(d), "1.0", "latest")),
    Case("file-name", "is not named", lambda d: renamed(acme(d), ".whl", " (1).whl")),
    Case("dist-info-folder", f"calls for {INFO}", lambda d: in_folder(d, "acme-0.9.dist-info")),
    Case("dist-info-folder", "several", lambda d: acme(d, {"old-1.dist-info/METADATA": ""})),
    Case(
        "dist-info-folder",
        "has no dist-info",
        lambda d: rezipped(acme(d), dict.fromkeys([METADATA, WHEEL, RECORD])),
    ),
    Case("dist-info-file", f"{RECORD} is missing", lambda d: rezipped(acme(d), {RECORD: None})),
    Case("dist-info-file", "over the limit", lambda d: with_metadata(d, "", "x" * (4 << 20))),
    Case(
        "dist-info-file",
        "cannot be read",
        lambda d: declaring(acme(d), RECORD, crc=1),
        ("corrupt-member",),
    ),
    Case("data-folder", "should be acme-1.0.data", lambda d: acme(d, {"acme-0.9.data/data/a": ""})),
    Case("data-folder", "no folder that", lambda d: acme(d, {"acme-1.0.data/docs/a": ""})),
    Case("data-folder", "below scripts", lambda d: acme(d, {"acme-1.0.data/scripts/a/b": ""})),
    Case(
        "name-mismatch",
        "names acme, but the file name says other",
        lambda d: renamed(acme(d), "acme", "other"),
        ("dist-info-folder",),
    ),
    Case(
        "version-mismatch",
        "gives version 1.0, but the file name says 2.0",
        lambda d: renamed(acme(d), "1.0", "2.0"),
        ("dist-info-folder",),
    ),
    Case(
        "module-version",
        f"{INIT} says version 0.9",
        lambda d: acme(d, {INIT: "__version__ = '0.9'"}),
    ),
    Case(
        "module-version",
        "acme/_version.py says version 1.0, but the wheel is 1.0.dev1",
        lambda d: acme(
            d, {"acme/_version.py": "__version__ = version = '1.0'"}, version="1.0.dev1"
        ),
    ),
    Case(
        "module-version",
        "other.py says",
        lambda d: make_wheel(d, files={"other.py": "__version__ = '2'"}),
    ),
    Case(
        "wheel-file",
        "Wheel-Version 2.0",
        lambda d: wheel_file(d, "Wheel-Version: 2.0", "Tag: py3-none-any"),
    ),
    Case("wheel-file", "no valid Tag", lambda d: wheel_file(d, "Wheel-Version: 1.0", "Tag: py3")),
    Case(
        "tag-mismatch",
        "but the file name cp312",
        lambda d: renamed(acme(d, tag=LINUX), "cp311", "cp312"),
    ),
    Case(
        "tag-mismatch", "py3-none-any", lambda d: renamed(acme(d, tag=LINUX), LINUX, "py3-none-any")
    ),
    Case("tag-mismatch", "aarch64", lambda d: renamed(acme(d, tag=LINUX), "x86_64", "aarch64")),
    Case("tag-drift", "manylinux_2_34", lambda d: renamed(acme(d, tag=LINUX), "2_28", "2_34")),
    Case("tag-drift", "build tag", lambda d: renamed(acme(d), "-py3", "-2-py3")),
    Case(
        "metadata-syntax",
        "has no Version",
        lambda d: acme(d, {METADATA: "Metadata-Version: 2.1\nName: acme\n"}),
    ),
    Case("metadata-syntax", "more than one Version", lambda d: acme(d, {}, "Version: 1.0")),
    Case(
        "metadata-syntax",
        "byte order mark",
        lambda d: acme(d, {METADATA: "\ufeffMetadata-Version: 2.1\nName: acme\nVersion: 1.0\n"}),
    ),
    Case(
        "metadata-syntax",
        "not UTF-8",
        lambda d: acme(d, {METADATA: b"Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n\n\xe9"}),
        ("metadata-field",),
    ),
    Case(
        "metadata-syntax",
        "over 200 different",
        lambda d: acme(d, {}, *(f"X{n}: 1" for n in range(200))),
    ),
    Case("requirement-syntax", "numpy>=1.*", lambda d: acme(d, {}, "Requires-Dist: numpy>=1.*")),
    Case(
        "requirement-syntax", "folded", lambda d: acme(d, {}, "Requires-Dist: a>=1;\n extra=='b'")
    ),
    Case(
        "requirement-syntax",
        'requires "a; (',
        lambda d: acme(d, {}, "Requires-Dist: a; " + "(" * 2000),
    ),
    Case(
        "stranded-requirement",
        "numpy",
        lambda d: acme(d, {}, "License: one", "", "two", "Requires-Dist: numpy"),
    ),
    Case("undeclared-extra", '"gpu"', lambda d: acme(d, {}, "Requires-Dist: a; extra == 'gpu'")),
    Case("requires-python", "malformed", lambda d: acme(d, {}, "Requires-Python: 3.10+")),
    Case(
        "requires-python", "for cp311", lambda d: acme(d, {}, "Requires-Python: >=3.12", tag=LINUX)
    ),
    Case("entry-point-syntax", "does not parse", lambda d: acme(d, {ENTRY_POINTS: "a = b:c\n"})),
    Case("entry-point-syntax", "not allowed", lambda d: script(d, "../a = acme:f", "f = 1")),
    Case("entry-point-syntax", "names no function", lambda d: script(d, "a = acme")),
    Case("reserved-script", "python3.11", lambda d: script(d, "python3.11 = acme:f", "f = 1")),
    Case(
        "reserved-script", "scripts/python", lambda d: acme(d, {"acme-1.0.data/scripts/python": ""})
    ),
    Case("script-target", "no module acme.cli", lambda d: script(d, "a = acme.cli:main")),
    Case("script-target", "no module acne", lambda d: script(d, "a = acne:main")),
    Case(
        "script-target",
        'does not define "main"',
        lambda d: script(d, "a = acme:main", "class A:\n  def main(self): ..."),
    ),
    Case(
        "foreign-script",
        "no module other",
        lambda d: script(d, "a = other:main", headers=["Requires-Dist: numpy"]),
    ),
    Case(
        "size-limit",
        "over the limit of 100 MiB",
        lambda d: rezipped(acme(d, {"acme/big": bytes(101 << 20)}), {}, zipfile.ZIP_STORED),
    ),
    Case(
        "compression-ratio", "unpacks to 65 MiB", lambda d: acme(d, {"acme/big": bytes(65 << 20)})
    ),
    Case("normalized-name", "starts with Acme", lambda d: renamed(acme(d), "acme", "Acme")),
    Case("normalized-name", "is not spelled", lambda d: in_folder(d, "Acme-1.0.dist-info")),
    Case("normalized-name", "is not spelled", lambda d: in_folder(d, "acme-1.0.0.dist-info")),
    Case("platform-tag", "linux_x86_64", lambda d: acme(d, tag="py3-none-linux_x86_64")),
    Case("platform-tag", "macosx_14_2", lambda d: acme(d, tag="py3-none-macosx_14_2_arm64")),
    Case("local-version", "1.0+cpu", lambda d: acme(d, version="1.0+cpu")),
    Case(
        "url-requirement",
        "refers to dep by URL",
        lambda d: acme(d, {}, "Requires-Dist: dep @ https://example.org/dep.zip"),
    ),
    Case("metadata-field", '"colour"', lambda d: acme(d, {}, "Colour: red")),
    Case("metadata-field", "introduced in", lambda d: acme(d, {}, "License-Expression: MIT")),
    Case(
        "metadata-field",
        "'MITT' is invalid",
        lambda d: with_metadata(d, "License-Expression: MITT"),
    ),
    Case("metadata-field", "single line", lambda d: acme(d, {}, "Summary: one\n two")),
    Case("metadata-field", "Metadata-Version 2.0", lambda d: with_metadata(d, version="2.0")),
    Case("metadata-field", 'refers to "a b"', lambda d: acme(d, {}, "Obsoletes-Dist: a b")),
    Case("classifier", "unknown", lambda d: acme(d, {}, "Classifier: Private :: Do Not Upload")),
    Case(
        "classifier",
        "deprecated",
        lambda d: acme(d, {}, "Classifier: Natural Language :: Ukranian"),
    ),
    Case(
        "license-conflict",
        "both",
        lambda d: with_metadata(d, "License: MIT", "License-Expression: MIT"),
    ),
    Case(
        "license-file",
        f"{INFO}/licenses/LICENSE is missing",
        lambda d: with_metadata(d, "License-File: LICENSE", files={f"{INFO}/LICENSE": ""}),
    ),
    Case("summary-length", "513", lambda d: acme(d, {}, "Summary: " + "x" * 513)),
    Case("project-url", "example.org", lambda d: acme(d, {}, "Home-page: example.org")),
    Case(
        "project-url",
        "33 characters",
        lambda d: acme(d, {}, f"Project-URL: {'x' * 33}, https://example.org"),
    ),
    Case("email-address", "a@localhost", lambda d: acme(d, {}, "Author-email: A <a@localhost>")),
    Case("description", "line 1", lambda d: acme(d, {}, "", "An `open quote")),
    Case("description", "only white space", lambda d: acme(d, {}, "", "")),
    Case("description", "only white space", lambda d: described(d, "text/x-rst", " \t\n")),
    Case("description", "only white space", lambda d: described(d, "text/markdown", "  ")),
    Case(
        "description",
        "only link definitions",
        lambda d: described(d, "text/markdown; variant=GFM", '[a]: https://example.org "A"\n'),
    ),
    Case(
        "metadata-field",
        'the Name "UNKNOWN"',
        lambda d: make_wheel(d, "UNKNOWN"),
    ),
    Case("project-url", "UNKNOWN", lambda d: acme(d, {}, "Project-URL: Home, UNKNOWN")),
    Case("description", "No content", lambda d: acme(d, {}, "", ".. only a comment")),
    Case(
        "description",
        '"include" directive disabled',
        lambda d: acme(d, {}, "", ".. include:: a.txt"),
    ),
    Case(
        "native-in-pure-wheel",
        "acme/libx.so is ELF x86_64",
        lambda d: acme(d, {"acme/libx.so": elf()}),
    ),
    Case("native-in-pure-wheel", "acme/x.pyd is PE", lambda d: acme(d, {"acme/x.pyd": pe()})),
    Case(
        "native-in-pure-wheel",
        "scripts/tool",
        lambda d: acme(d, {"acme-1.0.data/scripts/tool": elf()}),
    ),
    Case("native-in-pure-wheel", "acme/x.so", lambda d: acme(d, {"acme/x.so": b"\0asm\1\0\0\0"})),
    Case(
        "wrong-architecture",
        "is ELF aarch64 code, but the tag promises ELF x86_64",
        lambda d: native(d, {"acme/libx.so": elf("aarch64")}),
    ),
    Case(
        "wrong-architecture",
        "acme/liby.so",
        lambda d: native(d, {"acme/libx.so": elf(), "acme/liby.so": elf("aarch64")}),
    ),
    Case(
        "wrong-architecture",
        "acme/y.cpython-311-aarch64",
        lambda d: native(
            d, {"acme/x.so": elf(), "acme/y.cpython-311-aarch64-linux-gnu.so": elf("aarch64")}
        ),
    ),
    Case("wrong-architecture", "is Mach-O", lambda d: native(d, {"acme/x.dylib": macho("x86_64")})),
    Case(
        "wrong-architecture",
        "promises Mach-O x86_64",
        lambda d: native(d, {"acme/x.so": macho("arm64")}, "py3-none-macosx_11_0_universal2"),
    ),
    Case(
        "wrong-architecture",
        "tool.exe is PE aarch64",
        lambda d: native(d, {"acme/tool.exe": pe("arm64", dll=False)}, WINDOWS),
    ),
    Case(
        "wrong-python",
        "for cp312 alone",
        lambda d: native(d, {"acme/x.cpython-312-x86_64-linux-gnu.so": elf()}),
    ),
    Case(
        "wrong-python",
        "tagged abi3",
        lambda d: native(d, {"acme/x.cp311-win_amd64.pyd": pe()}, "cp311-abi3-win_amd64"),
    ),
    Case(
        "manylinux-symbols",
        "acme/x.so needs GLIBC_2.25, which manylinux_2_17_x86_64 does not promise",
        lambda d: native(d, {"acme/x.so": library("getrandom").read_bytes()}, OLD_LINUX),
    ),
    Case(
        "manylinux-symbols",
        "needs GLIBCXX_3.4.21, which manylinux_2_17_x86_64",
        lambda d: native(d, {"acme/x.so": cpp_library()}, "py3-none-manylinux2014_x86_64"),
    ),
    Case(
        "executable-stack",
        "acme/x.so asks for an executable stack",
        lambda d: native(d, {"acme/x.so": library(flags=["-Wl,-z,execstack"]).read_bytes()}),
    ),
    Case(
        "missing-plugin-manifest",
        "acme/plugin.toml is missing",
        lambda d: plugin(d, files={"acme/lib/ops.so": op_library()}),
    ),
    Case(
        "plugin-entry-point", "no module acme.tf", lambda d: plugin(d, entries=["a = acme.tf:go"])
    ),
    Case("plugin-entry-point", 'not define "go"', lambda d: plugin(d, entries=["a = acme:go"])),
    Case(
        "plugin-entry-point",
        "no module acne",
        lambda d: plugin(d, entries=["a = acne"], headers=["Requires-Dist: numpy"]),
    ),
    Case("plugin-entry-point", "no module[:function]", lambda d: plugin(d, entries=["a = acme/x"])),
    Case(
        "plugin-manifest",
        "acme/libacme.so, which the wheel lacks",
        lambda d: plugin(d, 'libraries = ["libacme.so"]'),
    ),
    Case(
        "plugin-manifest", "no module acme.grad", lambda d: plugin(d, 'initialize = "acme.grad:go"')
    ),
    Case("plugin-manifest", 'Did you mean "libraries"?', lambda d: plugin(d, 'library = ["a.so"]')),
    Case(
        "plugin-manifest",
        "acme/plugin.toml is not valid TOML: ",
        lambda d: plugin(d, "libraries = ["),
    ),
    Case(
        "plugin-manifest",
        "acme/plugin.toml is invalid: tensorflow must",
        lambda d: plugin(d, "tensorflow = 2"),
    ),
    Case(
        "plugin-library",
        "is not a shared library",
        lambda d: native(d, {FOLDER_LIBRARY: "libacme.so.1"}),
    ),
    Case(
        "plugin-library",
        "not a readable",
        lambda d: native(d, {FOLDER_LIBRARY: library().read_bytes()[:999]}),
    ),
    Case(
        "unlinked-tensorflow",
        "does not link libtensorflow_framework, but uses TF_NewStatus",
        lambda d: folder_plugin(d, library("TF_NewStatus")),
    ),
    Case(
        "unlinked-tensorflow",
        "does not link libtensorflow_cc, but uses TF_Version",
        lambda d: folder_plugin(
            d, library("TF_NewStatus", "TF_Version", links=[library(name=FRAMEWORK)])
        ),
    ),
    Case(
        "unlinked-tensorflow",
        "_ZN10tensorflow",
        lambda d: folder_plugin(d, library("_ZN10tensorflow8OpKernelD2Ev")),
    ),
    Case(
        "undefined-symbol",
        "acme/ops.so needs icudt77_dat, which nothing defines",
        lambda d: native(d, {INIT: 'load("ops.so")', "acme/ops.so": op_library("icudt77_dat")}),
    ),
    Case(
        "plugin-manifest",
        "lists the library acme/new/ops.so, which the wheel lacks",
        lambda d: plugin(d, builds("old/ops.so", "new/ops.so"), {"acme/old/ops.so": op_library()}),
    ),
    Case(
        "plugin-manifest",
        "acme/plugin.toml is invalid: build 1",
        lambda d: plugin(d, "[[builds]]\nlibraries = ['a.so']"),
    ),
    Case(
        "unlinked-tensorflow",
        "acme/b.so does not link",
        lambda d: plugin(
            d,
            builds("a.so", "b.so"),
            {"acme/a.so": op_library(), "acme/b.so": library("TF_NewStatus").read_bytes()},
        ),
    ),
    Case(
        "duplicate-library",
        "acme/b.so is the same library as acme/common.so",
        lambda d: plugin(
            d,
            "libraries = ['common.so']\n" + builds("b.so"),
            {"acme/common.so": op_library(), "acme/b.so": op_library()},
        ),
    ),
    Case(
        "vendored-tensorflow",
        "acme.libs/",
        lambda d: folder_plugin(
            d, files={"acme.libs/libtensorflow_framework-0a1b2c3d.so.2": elf()}
        ),
    ),
    Case(
        "shared-plugin-init",
        "tensorflow-plugins/__init__.py",
        lambda d: folder_plugin(d, files={"tensorflow-plugins/__init__.py": ""}),
    ),
    Case(
        "duplicate-library",
        f"{FOLDER_LIBRARY}.1 is the same library as {FOLDER_LIBRARY}",
        lambda d: folder_plugin(d, files={f"{FOLDER_LIBRARY}.1": library().read_bytes()}),
    ),
    Case(
        "duplicate-library",
        "several plugins: a, b",
        lambda d: plugin(
            d,
            'libraries = ["x.so"]',
            {"acme/x.so": library().read_bytes()},
            ["a = acme", "b = acme"],
        ),
    ),
    Case(
        "tensorflow-dependency",
        "requires TensorFlow_CPU",
        lambda d: plugin(d, headers=["Requires-Dist: TensorFlow_CPU>=2.15"]),
    ),
    Case(
        "differing-dependencies",
        "adds numpy>=2 and lacks numpy>=1",
        lambda d: pair(d, ["Requires-Dist: numpy>=1"], ["Requires-Dist: numpy>=2"]),
    ),
    Case(
        "differing-dependencies",
        "lacks Python >=3.10",
        lambda d: pair(d, ["Requires-Python: >=3.10"], []),
    ),
    Case("differing-metadata", "in summary", lambda d: pair(d, ["Summary: old"], ["Summary: new"])),
    Case(
        "broken-pin",
        "requires Acme.Core==1.0, but the wheel given is 1.0.dev1",
        lambda d: beside_core(d, "Requires-Dist: Acme.Core==1.0"),
    ),
    Case(
        "broken-pin",
        "acme-core==0.9",
        lambda d: beside_core(
            d,
            "Requires-Dist: acme-core; os_name == 'nt'",
            "Provides-Extra: a",
            "Requires-Dist: acme-core==0.9; extra == 'a'",
        ),
    ),
    Case(
        "broken-pin",
        "requires acme==0.9",
        lambda d: acme(d, {}, "Provides-Extra: all", "Requires-Dist: acme[a]==0.9; extra == 'all'"),
    ),
    Case(
        "shared-file",
        f"{INIT} is also installed by acme-1.0",
        lambda d: [acme(d), make_wheel(d, "other", files={f"other-1.0.data/platlib/{INIT}": ""})],
    ),
    Case(
        "shared-file",
        "<scripts>/tool",
        lambda d: [
            script(d, "tool = acme:f", "f = 1"),
            make_wheel(d, "b", files={"b-1.0.data/scripts/tool": ""}),
        ],
    ),
    # Sdists
    Case("unreadable-archive", "The sdist cannot be unpacked", lambda d: truncated(sdist(d))),
    Case("unreadable-archive", "cannot be unpacked", lambda d: renamed(acme(d), ".whl", ".tar.gz")),
    Case(
        "sdist-layout", "is empty", lambda d: sdist(d, {"PKG-INFO": None, "pyproject.toml": None})
    ),
    Case("sdist-layout", "top: README, acme-1.0", lambda d: sdist(d, {"!README": ""})),
    Case("sdist-layout", 'start with "./"', lambda d: sdist(d, top="./acme-1.0")),
    Case(
        "sdist-layout",
        "acme-1.0/PKG-INFO is missing",
        lambda d: sdist(d, {"PKG-INFO": None, "acme.egg-info/PKG-INFO": ""}),
    ),
    Case("sdist-layout", "not a regular file", lambda d: sdist(d, {"PKG-INFO": link("other")})),
    Case("sdist-layout", "over the limit", lambda d: sdist(d, {}, "", "x" * (4 << 20))),
    Case("sdist-folder", "calls for acme-1.0", lambda d: sdist(d, top="acme-0.9")),
    Case("sdist-member", "acme-1.0/../x would land", lambda d: sdist(d, {"../x": ""})),
    Case("sdist-member", "/x would land", lambda d: sdist(d, {"!/x": ""})),
    Case("sdist-member", "is a link", lambda d: sdist(d, {"README": link("../../README")})),
    Case("sdist-member", "pipe", lambda d: sdist(d, {"pipe": {"type": tarfile.FIFOTYPE}})),
    Case("sdist-format", "sparse", lambda d: sdist(d, {"a": {"type": tarfile.GNUTYPE_SPARSE}})),
    Case(
        "sdist-format",
        "also a zip",
        lambda d: sdist(d, {"vendored.whl": acme(d).read_bytes()}, level=0),
    ),
    Case("sdist-build-file", "no pyproject.toml", lambda d: sdist(d, {"pyproject.toml": None})),
    Case("file-name", "NAME-VERSION.tar.gz", lambda d: sdist(d, name="acme-latest")),
    Case("name-mismatch", "PKG-INFO names acme", lambda d: sdist(d, name="other-1.0")),
    Case("version-mismatch", "says 2.0", lambda d: sdist(d, name="acme-2.0")),
    Case("normalized-name", "starts with Acme", lambda d: sdist(d, name="Acme-1.0")),
    Case("normalized-name", "version 1.0.0, not 1.0", lambda d: sdist(d, name="acme-1.0.0")),
    Case("license-file", "acme-1.0/LICENSE is", lambda d: sdist(d, {}, "License-File: LICENSE")),
    Case("requires-python", "malformed", lambda d: sdist(d, {}, "Requires-Python: 3.10+")),
    Case("classifier", "acme-1.0/PKG-INFO", lambda d: sdist(d, {}, "Classifier: No")),
    Case("metadata-syntax", "has no Name", lambda d: sdist(d, {"PKG-INFO": "Version: 1.0"})),
    Case(
        "differing-dependencies",
        "PKG-INFO differs from that of acme-1.0-py3-none-any.whl: it lacks numpy",
        lambda d: [sdist(d), acme(d, {}, "Requires-Dist: numpy")],
    ),
    Case("differing-metadata", "in summary", lambda d: [sdist(d), acme(d, {}, "Summary: new")]),
]
