"""The trial process: loads the candidates in turn, and says what it is about to do."""

from __future__ import annotations

import ctypes
import json
import os
import signal
import sys
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import NoReturn

from ..plugin import Registered
from ..runtime.internals import BareRuntime, UnknownTensorFlowError
from ..runtime.names import KINDS
from ..runtime.wiring import Wiring, is_open
from .c_api import CApi, first_string
from .verdicts import MARK, Pass, Stage, TrialPlugin


def main() -> NoReturn:
    """Read a request from stdin, and answer in the pipe that also gets the libraries' stderr."""
    try:
        lifeline, answers = os.dup(0), os.dup(1)
        for standard in (0, 1):
            os.dup2(os.open(os.devnull, os.O_RDWR), standard)
        with open(lifeline, "rb", closefd=False) as requests:
            request = json.loads(requests.readline())
        _leave_nothing_behind(lifeline)
        candidates = [TrialPlugin(**candidate) for candidate in request["candidates"]]
        _Reporter(answers).run(Path(request["tensorflow"]), candidates, request["tolerant"])
    except BaseException as error:
        os.write(2, f"\n{type(error).__name__}: {error}\n".encode(errors="replace"))
        os._exit(1)
    os._exit(0)  # The libraries' exit handlers are not on trial.


def _leave_nothing_behind(lifeline: int) -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        import fcntl

        # Should the parent be killed, its end of the pipe closes and the kernel kills our group.
        with suppress(OSError):
            fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
            fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


class _Reporter:
    def __init__(self, answers: int) -> None:
        self._answers = answers

    def run(self, tensorflow: Path, candidates: list[TrialPlugin], tolerant: list[str]) -> None:
        try:
            self._load_all(_Bench(tensorflow, self), candidates, tolerant)
        except UnknownTensorFlowError as error:
            self.say("unknown", name=str(error))
        except RuntimeError as error:
            self.say("error", message=str(error))

    def say(self, event: str, **details: object) -> None:
        os.write(self._answers, b"\n%s%s\n" % (MARK, json.dumps([event, details]).encode()))

    def begin(self, stage: Stage, candidate: TrialPlugin, library: str) -> None:
        self.say("begin", stage=stage, name=candidate.name, library=library)

    def _load_all(
        self, bench: _Bench, candidates: Sequence[TrialPlugin], tolerant: Collection[str]
    ) -> None:
        passed: list[tuple[TrialPlugin, Pass]] = []
        unlinked: set[str] = set()
        for candidate in candidates:
            if not unlinked.isdisjoint(candidate.after):
                continue
            try:
                result = bench.load(candidate, tolerant=candidate.name in tolerant)
            except _LinkError as error:
                unlinked.add(candidate.name)
                self.say("unlinked", message=str(error))
            else:
                passed.append((candidate, result))
                self.say("passed", result=asdict(result))

        # Last of all, since an init function need not survive a second call.
        for candidate, result in passed:
            if {"device", "optimizer"}.intersection(result.kinds):
                self.begin("describe", candidate, candidate.libraries[0])
                with suppress(RuntimeError, AttributeError):
                    self.say("passed", result=asdict(bench.describe(candidate, result)))
        self.say("done")


class _LinkError(Exception):
    """The linker refused a plugin's first library, so the process is as it was."""


class _Bench:
    """A TensorFlow without its Python half, and what the plugins have added to it."""

    def __init__(self, tensorflow: Path, trial: _Reporter) -> None:
        self._trial = trial
        self._runtime = BareRuntime(tensorflow)
        self.api = CApi(self._runtime.c_api)
        self._wiring = Wiring(self.api.plug, self.api.register_filesystem)
        self._ops = self._stock_ops = self.api.op_names()
        self._kernels = self._stock_kernels = Counter(self.api.kernels())
        self._schemes = self._runtime.schemes()
        self._devices: set[str] = set()

    def load(self, candidate: TrialPlugin, *, tolerant: bool) -> Pass:
        kinds: set[str] = set()
        for index, library in enumerate(candidate.libraries):
            self._trial.begin("link", candidate, library)
            self._open(Path(library), is_first=index == 0, tolerant=tolerant)
            self._trial.begin("init", candidate, library)
            kinds |= self._wiring.connect(Path(library))

        ops, schemes = self.api.op_names(), self._runtime.schemes()
        devices = self._runtime.device_types() if "device" in kinds else self._devices
        if self._devices and devices != self._devices and self.api.release() < (2, 19):
            # It numbers all pluggable devices as if they had one type, and the first op fails.
            raise RuntimeError("before 2.19 it can use the devices of one plugin only")
        registered = Registered(
            devices=tuple(sorted(devices - self._devices)),
            schemes=tuple(sorted(schemes - self._schemes)),
            ops=tuple(sorted(ops - self._ops)),
        )
        self._ops, self._schemes, self._devices = ops, schemes, devices
        added = {"kernels": self._new_kernels(), "ops": registered.ops}
        added["filesystem"] = registered.schemes
        return Pass(tuple(kind for kind in KINDS if kind in kinds or added.get(kind)), registered)

    def describe(self, candidate: TrialPlugin, result: Pass) -> Pass:
        """Add the names that TensorFlow keeps to itself."""
        libraries = [Path(library) for library in candidate.libraries]
        platforms = dict(filter(None, map(self.api.platform_of, libraries)))
        registered = replace(
            result.registered,
            devices=tuple(sorted({*result.registered.devices, *platforms.values()})),
            platforms=tuple(platforms),
            optimizers=tuple(sorted({*filter(None, map(self.api.optimizer_target_of, libraries))})),
        )
        return replace(result, registered=registered)

    def _open(self, library: Path, *, is_first: bool, tolerant: bool) -> None:
        try:
            if self._ops != self._stock_ops and not tolerant:
                # TensorFlow's call silently drops an op that exists and keeps its kernels.
                # Opened directly, the library aborts instead, which is what a trial needs.
                ctypes.PyDLL(str(library))
            self.api.open(library)
        except (OSError, RuntimeError) as error:
            untouched = is_first and not is_open(library)
            raise (_LinkError if untouched else RuntimeError)(str(error)) from error

    def _new_kernels(self) -> tuple[str, ...]:
        """Their ops. TensorFlow accepts two equal kernels, and fails when it has to choose."""
        kernels = Counter(self.api.kernels())
        new = kernels - self._kernels
        if twice := new & (self._kernels - self._stock_kernels):
            raise RuntimeError(f"both register the same kernel for {first_string(min(twice))}")
        self._kernels = kernels
        return tuple(map(first_string, new))
