from tensorflow_plugins.release import DiffOptions, diff
from tests.support.wheels import make_wheel


def changes_of(result):
    """Each change as one short string, which starts with "!" if it is breaking."""
    changes = (change for wheel in result.wheels for change in wheel.changes)
    return [f"{'! ' * it.breaking}{it.kind} {it.action}: {it.subject}" for it in changes]


def compare(folder, old, new, **options):
    """The changes between two nightlies that `make_wheel` makes from these arguments."""
    first = make_wheel(folder / "old", version="1.0.dev1", **old)
    second = make_wheel(folder / "new", version="1.0.dev2", **new)
    return changes_of(diff(first, second, DiffOptions(**options)))


def files(*paths):
    return {"files": dict.fromkeys(paths, "")}


def headers(field, *values):
    return {"headers": [f"{field}: {value}" for value in values]}
