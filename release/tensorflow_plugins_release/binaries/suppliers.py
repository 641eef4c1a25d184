"""Who should supply a library or a symbol: another distribution, or the system around it.

A `Supplier` is the distribution that a package is linked against. An ELF file does not say which
library an unversioned symbol came from, so for one that is missing, its name must tell whether the
supplier is to blame or the system may have it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from tensorflow_plugins_loader.runtime.libraries import (
    BUNDLED_NAMESPACES,
    file_name,
    is_tensorflow_library,
    is_tensorflow_symbol,
    namespace_of,
)
from tensorflow_plugins_loader.runtime.names import INIT_SYMBOLS

from .library import Library, LibraryFile

_RUNTIME_LIBRARY = re.compile(
    r"lib(atomic|c|c\+\+|c\+\+abi|dl|gcc_s|gomp|m|pthread|python[\d.]*|resolv|rt|stdc\+\+|util|z)"
    r"\.so"
    r"|ld-linux|ld-musl|ld64\.so|lib(anl\.so|mvec\.so|c\.musl-)|/usr/lib/|/System/Library/"
    r"|(?i:(api|ext)-ms-win-|(msvcp\w*|python\d*t?|vcruntime\w*"
    r"|advapi32|bcrypt(primitives)?|cfgmgr32|combase|comctl32|comdlg32|crypt32|d3d1[12]|dbghelp"
    r"|dnsapi|dwmapi|dxgi|gdi32|gdiplus|imagehlp|imm32|iphlpapi|kernel32|kernelbase|mpr|msvcrt"
    r"|mswsock|ncrypt|netapi32|normaliz|ntdll|ole32|oleaut32|opengl32|pdh|powrprof|propsys|psapi"
    r"|rpcrt4|secur32|setupapi|shell32|shlwapi|ucrtbase|user32|userenv|uxtheme|version|winhttp"
    r"|wininet|winmm|wintrust|wldap32|ws2_32|wsock32|wtsapi32)\.dll)"
)
# The C names that every process can supply. A library that links glibc has a version on all the
# names of libc itself, so these are the names of the libraries that it may have failed to link.
_RUNTIME_SYMBOL = (
    r"_?Py|_(Unwind|ITM|Jv)_|__(?!cuda|hip|xla)"
    r"|(pthread|sem|thrd|mtx|cnd|tss|aio|lio|mq|timer|clock|shm|res|ns|dn|inet|G?OMP|omp|kmp)_"
    r"|dl(m?open|v?sym|close|error|addr1?|info)$|(open|fork)pty$|login_tty$|call_once$"
    r"|(de|in)flate|gz[a-z]|(crc|adler)32|(un)?compress(2|Bound)?$|zlib|zError$|get_crc_table$"
    r"|fe(clear|test|raise|hold|update|get|set|enable|disable)[a-z]+$|signgam$"
    r"|(c?a?(sin|cos|tan)h?|sincos|atan2|c?(exp|log)(2|10|m1|1p|b)?|ilogb|c?(pow|sqrt)|cbrt|hypot"
    r"|erfc?|[lt]?gamma|ceil|floor|trunc|l{0,2}(round|rint)|roundeven|nearbyint|fmod|remainder|drem"
    r"|remquo|copysign|nan|next(after|toward|up|down)|fdim|fmax|fmin|fma|[fc]abs|carg|conj|cproj"
    r"|creal|cimag|frexp|ldexp|modf|scalb(l?n)?|significand|finite|[jy][01n]|canonicalize"
    r"|u?fromfpx?|llogb|[gs]etpayload(sig)?|totalorder(mag)?|f(max|min)(mag|imum\w*)"
    r"|(f\d*x?|d)(add|sub|mul|div|fma|sqrt))([fl]|f\d+x?)?(_r)?$"
)
_GPU_RUNTIME_SYMBOL = re.compile(r"(__)?(cuda|hip)[A-Z]")
# The C interfaces of the projects that some TensorFlow bundles and exports. BoringSSL's have
# prefixes in capitals, as do zstd's, LLVM's and giflib's.
_BUNDLED_SYMBOL = (
    r"[A-Z]{2}|X509|[a-z]2[a-z]_|sk_|Absl|Brotli|Gif|Tf|__xla|[Cc]url|descriptor_table_|scc_info_"
    r"|(envoy|google|gpr|grpc|hwloc|jpeg|llvm|nsync|png|snappy|upb|dnnl)_|mlir|sqlite3"
    r"|Highway|SipHash|OpenSSL|Riegeli|utf8_range|[cr]dft|d[df][cs]t"
    r"|nccl|cu(blas|dnn|fft|rand|solver|sparse|[A-Z])"
)


@dataclass(frozen=True, eq=False)
class Supplier:
    """The libraries that a distribution has loaded before those of a package that builds on it."""

    files: tuple[LibraryFile, ...]
    global_symbols: bool
    """Whether an ELF library sees their symbols without naming them."""
    owns_library: Callable[[str], bool]
    """Whether a needed library is one that it should supply, whether or not this version does."""
    owns_symbol: Callable[[str], bool]
    """The same for a symbol."""
    entry_points: tuple[str, ...] = ()
    """The functions that it calls in a plugin."""

    def calls_into(self, library: Library) -> bool:
        return any(map(library.exports.has, self.entry_points))

    def is_used_by(self, library: Library) -> bool:
        return (
            any(self.owns_library(needed.name) for needed in library.needed)
            or self.calls_into(library)
            or any(self.owns_symbol(symbol.name) for symbol in library.imports)
        )


def tensorflow_supplier(files: Iterable[LibraryFile], global_symbols: bool) -> Supplier:
    entry_points = tuple(name for names in INIT_SYMBOLS.values() for name in names)
    return Supplier(
        tuple(files), global_symbols, is_tensorflow_library, is_tensorflow_symbol, entry_points
    )


ANY_TENSORFLOW = tensorflow_supplier((), global_symbols=False)
"""TensorFlow's names alone, for questions that no particular build is needed for."""


def inferred_supplier(files: Iterable[LibraryFile], users: Iterable[LibraryFile]) -> Supplier:
    """Any other distribution. Which symbols are its own is told from those that `users` find there.

    If torchvision finds `c10::A` in torch, then a missing `c10::B` is torch's to supply as well.
    """
    files = tuple(files)
    names = {file.name.lower() for file in files}
    imported = {symbol.name for user in users for symbol in user.library.imports if not symbol.weak}
    families = {
        _family_of(name) for name in imported if any(f.library.exports.has(name) for f in files)
    }
    families.discard(None)
    return Supplier(
        files,
        global_symbols=True,  # Its Python may open them so, and a false alarm would be worse.
        owns_library=lambda name: file_name(name).lower() in names,
        owns_symbol=lambda name: _family_of(name) in families,
    )


def _family_of(symbol: str) -> str | None:
    """A C++ symbol's outermost namespace, or a C name's prefix. None for the runtimes' own."""
    if symbol.startswith("_Z"):
        namespace = namespace_of(symbol)
        return None if namespace is None or namespace.startswith("_") else namespace
    prefix, underscore, _ = symbol.partition("_")
    return prefix if prefix and underscore and not re.match(_RUNTIME_SYMBOL, symbol) else None


def is_runtime_library(name: str) -> bool:
    """Whether a needed library comes with every system, its C++ runtime or Python."""
    return _RUNTIME_LIBRARY.match(name) is not None


def is_gpu_runtime_symbol(symbol: str) -> bool:
    """Whether a symbol is CUDA's or ROCm's, which only a GPU flavour of TensorFlow exports."""
    return _GPU_RUNTIME_SYMBOL.match(symbol) is not None


def is_bundled_symbol(symbol: str) -> bool:
    """Whether some TensorFlow may export a C name."""
    known = re.match(_BUNDLED_SYMBOL, symbol) is not None
    return known or is_tensorflow_symbol(symbol) or is_gpu_runtime_symbol(symbol)


def left_to_system(symbol: str, user: Library, vendor_libraries: Collection[str]) -> bool:
    """Whether the system may supply a symbol that names no library, so that it cannot be checked.

    `vendor_libraries` are the needed libraries that are not at hand, such as a driver's.
    """
    if not symbol.startswith("_Z"):
        return bool(vendor_libraries or not _links_glibc(user) or re.match(_RUNTIME_SYMBOL, symbol))
    namespace = namespace_of(symbol)
    if namespace is None or namespace.startswith("_"):
        return True
    if namespace in BUNDLED_NAMESPACES:
        return any(BUNDLED_NAMESPACES[namespace] in name.lower() for name in vendor_libraries)
    return bool(vendor_libraries)


def _links_glibc(library: Library) -> bool:
    return any(needed.name.startswith("libc.so.") and needed.versions for needed in library.needed)
