"""Judging all the op packages, several at a time."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event

from tensorflow_plugins_loader.support.processes import kill_running
from tensorflow_plugins_release.binaries.installed import OpPackage
from tensorflow_plugins_release.progress import Progress

from .forks import MAX_PROCESSES
from .full_import import Survived, variables_without
from .package_health import PackageHealth, judge, unchecked
from .package_loading import PackageJob, PackageLoad, load_in_fresh_process


def judge_all(
    jobs: Sequence[tuple[OpPackage, PackageJob]],
    imported: Survived,
    timeout: float,
    progress: Progress,
) -> tuple[PackageHealth, ...]:
    """Judge each package, beside the plugins that loaded in `imported`."""
    loaded = {outcome.name for outcome in imported.outcomes if outcome.status == "loaded"}
    absent = [outcome.plugin for outcome in imported.outcomes if outcome.name not in loaded]
    variables = variables_without(plugin.name for plugin in absent)
    cancelled = Event()

    def load(name: str, job: PackageJob) -> PackageLoad:
        progress(f"Importing {name}", 0, 1)
        result = load_in_fresh_process(job, variables, timeout, cancelled)
        progress(f"Importing {name}", 1, 1)
        return result

    def health(package: OpPackage, job: PackageJob) -> PackageHealth:
        if any(plugin.distribution == package.name for plugin in absent):
            return unchecked(package, "its plugin was not loaded.")
        forked = imported.loads.get(job)
        return judge(package, job, forked, partial(load, package.name), imported.version)

    # Each process loads the plugins too, and one may hold its device or a lock file for itself.
    has_native_plugin = any(o.plugin.libraries for o in imported.outcomes if o.status == "loaded")
    with ThreadPoolExecutor(1 if has_native_plugin else MAX_PROCESSES) as pool:
        try:
            return tuple(pool.map(lambda pair: health(*pair), jobs))
        except BaseException:
            # A thread would take its killed child for a crash, and start another to confirm it.
            cancelled.set()
            kill_running()
            raise
