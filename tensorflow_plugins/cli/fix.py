"""`tfplug doctor --fix`: show the proved change, ask, and apply it."""

import argparse
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import asdict

from tensorflow_plugins_loader.support.text import shortened
from tensorflow_plugins_release.environment import Environment
from tensorflow_plugins_release.uv import Uv

from ..doctor import Diagnosis, Finding
from ..doctor.fix import Fix, apply_fix, find_fix
from .output import ProgressDisplay, print_json, print_text

_MAX_LINE = 200


def run_fix(
    args: argparse.Namespace,
    environment: Environment,
    diagnosis: Diagnosis,
    report: Mapping[str, object],
) -> int:
    """Mend what `diagnosis` found. The status is 0 only if no problem is left."""
    if diagnosis.ok:
        if args.json:
            print_json("doctor", {**report, "fix": None})
        return 0

    options = {"ignore": args.ignore, "timeout": args.timeout}
    after = None
    # With --json, the plan, the question and the undo line still come before the change.
    with redirect_stdout(sys.stderr if args.json else sys.stdout), Uv.open() as uv:
        with ProgressDisplay() as progress:
            fix = find_fix(environment, diagnosis, uv, progress=progress, **options)
        _show(fix)
        if fix.changes and not args.dry_run and (args.yes or _is_confirmed()):
            sys.stdout.flush()
            with ProgressDisplay() as progress:
                after = apply_fix(environment, fix, uv, progress=progress, **options)
            _show_result(after)

    ok = after is not None and after.ok
    if args.json:
        changes = [change._asdict() for change in fix.changes]
        result = {**asdict(fix), "changes": changes, "applied": after is not None}
        if after is not None:
            result["remaining"] = [asdict(finding) for finding in after.findings]
        print_json("doctor", {**report, "ok": ok, "fix": result})
    return 0 if ok else 1


def _show(fix: Fix) -> None:
    if not fix.changes:
        print("\nNo fix was proved, and nothing was changed.")
        _show_tried(fix.tried)
        return
    _show_list("Fix:", [str(change) for change in fix.changes])
    mended = ", ".join(fix.mended) or "the problem"
    print_text(
        f"Proved in a scratch folder: it mends {mended}, "
        f"and breaks no other import ({len(fix.unharmed)} checked)."
    )
    if fix.remaining:
        _show_problems("It does not mend:", fix.remaining)
        _show_tried(fix.tried)
    _show_list("To apply it:", fix.commands)
    _show_list("To undo it:", [fix.undo])
    if fix.warnings:
        _show_list("Take care:", fix.warnings)


def _show_tried(tried: Sequence[str]) -> None:
    if tried:
        _show_list("Tried:", [shortened(line, _MAX_LINE) for line in tried])
    else:
        print("Nothing was tried: no one change of packages follows from the problem.")


def _show_result(after: Diagnosis) -> None:
    if after.unchecked:
        _show_list("Could not be checked on this machine:", after.unchecked)
    if after.ok:
        print("\nFixed. No problems found.")
    else:
        _show_problems("Applied, but this is left:", after.findings)


def _show_problems(heading: str, findings: Sequence[Finding]) -> None:
    _show_list(heading, [finding.message.splitlines()[0] for finding in findings])


def _show_list(heading: str, lines: Sequence[str]) -> None:
    print(f"\n{heading}")
    for line in lines:
        print_text(f"  {line}")


def _is_confirmed() -> bool:
    print("\nApply it? [y/N] ", end="", flush=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if answer.strip().lower() in ("y", "yes"):
        return True
    print("Nothing was changed." if answer else "\nNo answer, so nothing was changed. Add --yes.")
    return False
