"""Showing the symbols of a report as C++ source would.

The demangler trusts its input: a name of 250 bytes can expand to gigabytes. So it runs in a child
process with limits.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec

from .compatibility import Verdict

_MANGLED = re.compile(r"_Z[!-~]+")
_SECONDS = 20
_CHILD = """
import runpy, sys
demangle = runpy.run_path(sys.argv[1])["demangle"]
if sys.platform == "linux":
    import resource
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (2, 2))
    resource.setrlimit(resource.RLIMIT_AS, (64 << 20, 64 << 20))
for name in sys.stdin:
    text = demangle(name.strip())
    print(text if len(text) <= 10_000 else "", flush=True)
"""


def with_demangled_names(verdicts: Sequence[Verdict]) -> tuple[Verdict, ...]:
    names = {problem.name: None for verdict in verdicts for problem in verdict.problems}
    found = _demangle(list(filter(_MANGLED.fullmatch, names)))
    return tuple(
        replace(v, problems=tuple(replace(p, demangled=found.get(p.name)) for p in v.problems))
        for v in verdicts
    )


def _demangle(names: list[str]) -> dict[str, str]:
    """The source form of each name that the child could read."""
    demangler = find_spec("tensorflow_plugins_loader.runtime.demangler")
    if not (names and demangler and demangler.origin):
        return {}
    from tensorflow_plugins_loader.support.processes import run

    command = [sys.executable, "-ISc", _CHILD, demangler.origin]
    output = run(command, input="\n".join(names).encode(), timeout=_SECONDS).stdout
    lines = output.decode(errors="replace").splitlines()
    return {name: line for name, line in zip(names, lines, strict=False) if line not in ("", name)}
