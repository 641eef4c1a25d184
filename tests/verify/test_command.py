import json
import sys

import pytest

from tensorflow_plugins.cli import main
from tests.support.processes import run
from tests.support.wheels import make_wheel

from .builders import INIT, acme, renamed, rezipped, sdist


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        status = main(["verify", *map(str, arguments)])
        return status, *capsys.readouterr()

    return call


def test_a_good_wheel(command, tmp_path):
    assert command(make_wheel(tmp_path)) == (0, "Checked 1 wheel: no errors, no warnings.\n", "")


def test_every_finding_of_every_wheel_is_reported_at_once(command, tmp_path):
    wheel = acme(tmp_path, {INIT: "__version__ = '0.9'"}, "Classifier: No", "Requires-Dist: a b")
    renamed(rezipped(wheel, {"acme/new.py": ""}), "-py3", "-1-py3")
    (tmp_path / "broken-1-py3-none-any.whl").write_text("<html>")

    status, out, _ = command(".")

    findings = [line.split()[:2] for line in out.splitlines() if line.startswith(("  e", "  w"))]
    assert status == 1
    assert findings == [
        ["error", "[module-version]"],
        ["error", "[requirement-syntax]"],
        ["error", "[classifier]"],
        ["error", "[unlisted-member]"],
        ["warning", "[tag-drift]"],
        ["error", "[unreadable-archive]"],
    ]
    assert out.count("    Fix: ") == 6
    assert out.endswith("Checked 2 wheels: 5 errors, 1 warning.\n")


def test_a_folder_stands_for_its_wheels_and_sdists(command, tmp_path):
    wheel, source = acme(tmp_path), sdist(tmp_path, {}, "License-File: LICENSE")

    status, out, _ = command(tmp_path)
    result = json.loads(command(tmp_path, "--json")[1])

    assert (status, out.splitlines()[0]) == (1, str(source))
    assert out.endswith("Checked 1 wheel and 1 sdist: 1 error, no warnings.\n")
    assert (result["wheels"], result["sdists"]) == ([str(wheel)], [str(source)])
    assert [finding["wheel"] for finding in result["findings"]] == [str(source)]


def test_the_other_files_of_a_release_may_be_named_too(command, tmp_path):
    sdist(tmp_path)
    for name in ("SHA256SUMS", "acme-1.0.manifest.json"):
        (tmp_path / name).touch()

    assert command(*tmp_path.iterdir()) == (0, "Checked 1 sdist: no errors, no warnings.\n", "")


def test_warnings_do_not_fail(command, tmp_path):
    status, out, _ = command(renamed(acme(tmp_path), "-py3", "-1-py3"))

    assert (status, out.splitlines()[-1]) == (0, "Checked 1 wheel: no errors, 1 warning.")


def test_text_is_cut_short_where_json_lists_all(command, tmp_path):
    wheel = rezipped(acme(tmp_path), {f"acme/{n}.py": "" for n in range(25)})

    text = command(wheel)[1]
    status, out, _ = command(wheel, "--json")

    assert text.count("[unlisted-member]") == 10
    assert "and 15 more" in text
    result = json.loads(out)
    assert (status, result["ok"], result["wheels"]) == (1, False, [str(wheel)])
    assert [finding["member"] for finding in result["findings"]][::24] == [
        "acme/0.py",
        "acme/24.py",
    ]
    assert " ".join(result["findings"][0]) == "wheel rule severity member message reason fix"


def test_flags_win_over_settings_and_ignored_rules_add_up(command, tmp_path):
    wheel = acme(tmp_path, {}, "Classifier: No", "Home-page: no", version="1.0+cpu")
    settings = '[tool.tfplug.verify]\ntarget = "private"\nignore = ["classifier"]\n'
    (tmp_path / "pyproject.toml").write_text(settings)

    assert command(wheel)[0] == 0
    assert "2 errors" in command(wheel, "--target", "pypi")[1]
    assert command(wheel, "--target", "pypi", "--ignore", "local-version,project-url")[0] == 0


def test_a_stated_size_limit_holds_for_a_private_index_too(command, tmp_path):
    wheel = rezipped(acme(tmp_path, {"acme/big": bytes(1 << 20)}), {}, method=0)
    (tmp_path / "pyproject.toml").write_text("[tool.tfplug.verify]\nsize-limit = 1\n")

    assert "over the limit of 1 MiB" in command(wheel, "--target", "private")[1]
    assert command(wheel, "--size-limit", 2)[0] == 0


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (["--ignore", "record_hashes"], "", 'Did you mean "record-hash"?'),
        (["--ignore", "unreadable-archive"], "", "cannot be ignored"),
        (["--size-limit", "0"], "", "1 MiB or more"),
        (["absent.whl"], "", "absent.whl does not exist"),
        ([], 'ignore = ["clasifier"]', 'verify]: There is no rule "clasifier"'),
        ([], 'target = "PyPI"', 'Did you mean "pypi"?'),
        ([], 'size-limit = "1 GB"', "must be a whole number"),
    ],
)
def test_wrong_usage(command, tmp_path, arguments, settings, message):
    (tmp_path / "pyproject.toml").write_text(f"[tool.tfplug.verify]\n{settings}\n")

    status, out, err = command(acme(tmp_path), *arguments)

    assert (status, out) == (2, "")
    assert message in err


def test_a_plain_wheel_imports_no_heavy_library(tmp_path):
    code = "import sys, tensorflow_plugins.cli as c; c.main(sys.argv[1:]); print(*sys.modules)"

    out = run(sys.executable, "-c", code, "verify", make_wheel(tmp_path), cwd=tmp_path).stdout

    heavy = {"docutils", "requests", "rich", "auditwheel"}
    assert "no errors" in out
    assert heavy.isdisjoint(out.split())
