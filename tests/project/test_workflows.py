"""The GitHub workflows: linted as a whole, and their shell steps run as a runner would."""

import os
import re
import sys

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tensorflow_plugins.scaffold import new_project
from tensorflow_plugins.workflow import add_workflow
from tensorflow_plugins_loader.support.files import read_toml
from tests.channel.support import check_links
from tests.pipeline.projects import GIT, commit, git, pure_project
from tests.support.environments import find_python
from tests.support.paths import ROOT
from tests.support.processes import run

WORKFLOW = ".github/workflows/release.yml"
TEMPLATE = ROOT / "tensorflow_plugins" / "templates" / "common"
BOTH = pytest.mark.parametrize("folder", [ROOT, TEMPLATE], ids=["ours", "template"])
THIS_PYTHON = "{}.{}".format(*sys.version_info)


def jobs_of(folder):
    return yaml.safe_load((folder / WORKFLOW).read_text())["jobs"]


def run_step(name, env, folder=TEMPLATE, **options):
    steps = (step for job in jobs_of(folder).values() for step in job["steps"])
    (script,) = (step["run"] for step in steps if step.get("name") == name)
    return run("bash", "-eo", "pipefail", "-c", script, env={**GIT, **env}, **options)


class Run:
    """One run of the workflow on a clone of `origin`, with this environment as its toolkit."""

    def __init__(self, folder, origin, tag=None):
        self.checkout, self.temp = folder / "work" / "acme", folder / "temp"
        self.temp.mkdir(parents=True)
        (self.temp / "toolkit").symlink_to(sys.prefix)
        git(folder, "clone", "--quiet", origin, self.checkout)
        self.env = {
            "GITHUB_REF_TYPE": "tag" if tag else "branch",
            "GITHUB_REF_NAME": tag or "main",
            "GITHUB_OUTPUT": self.temp / "output",
            "GITHUB_SERVER_URL": origin.parent.as_uri(),
            "GITHUB_REPOSITORY": origin.name,
            "RUNNER_TEMP": self.temp,
            "PYTHONS": THIS_PYTHON,
        }

    def build(self, workflow=TEMPLATE, **env):
        run_step("Build, verify and smoke-test", self.env | env, workflow, cwd=self.checkout)
        return sorted(path.name for path in (self.checkout / "dist").glob("acme-*.[wt]*"))

    def build_for_channel(self, **env):
        run_step("Unpack the channel", self.env, cwd=self.checkout)
        lines = (self.temp / "output").read_text().splitlines()
        self.outputs = dict(line.split("=", 1) for line in lines)
        self.build(CHANNEL=self.outputs["folder"], **env)
        # As actions/upload-pages-artifact packs it.
        site = self.checkout / self.outputs["folder"]
        options = jobs_of(TEMPLATE)["build"]["steps"][-1]["with"]
        left_out = ".git" if options.get("include-hidden-files") else ".[^/]*"
        run("tar", "-C", site, "-cf", self.temp / "artifact.tar", f"--exclude={left_out}", ".")

    def push_channel(self, status=0):
        no_identity = dict.fromkeys(name for name in GIT if "CONFIG" not in name)
        env = {**self.env, **no_identity, "LAST_COMMIT": self.outputs.get("commit", "")}
        return run_step("Push the channel", env, cwd=self.temp, status=status)


@pytest.fixture
def origin(tmp_path):
    return commit(pure_project(tmp_path / "origin", "[tool.tfplug.channel]\nkeep = 1"))


@pytest.fixture
def nested(tmp_path):
    """A repository with an existing project in a subfolder, to which the workflow was added."""
    repository = tmp_path / "nested"
    project = pure_project(repository / "it's here", '[tool.tfplug.release]\ntag-prefix = "acme/v"')
    commit(repository)
    assert add_workflow(project)[0] == repository / WORKFLOW
    return commit(repository)


@pytest.mark.wide
def test_all_pass_actionlint(nested, tmp_path):
    folders = (ROOT, new_project("acme", "cpp-ops", tmp_path), nested)
    run("actionlint", *(folder / WORKFLOW for folder in folders))


def test_both_differ_only_in_where_the_toolkit_comes_from():
    ours, theirs = jobs_of(ROOT), jobs_of(TEMPLATE)
    del theirs["build"]["env"]["TFPLUG_URL"], theirs["build"]["steps"][0]
    for steps in (ours["build"]["steps"], theirs["build"]["steps"]):
        steps[:] = [step for step in steps if step.get("name") != "Install the toolkit"]
    assert ours == theirs


@BOTH
def test_a_job_that_can_publish_runs_nothing_but_the_publishing_action(folder):
    holders = {
        name: [step.get("uses", "a script").partition("@")[0] for step in job["steps"]]
        for name, job in jobs_of(folder).items()
        if job["permissions"].get("id-token") == "write"
    }
    assert holders == {
        "index": ["actions/download-artifact", "pypa/gh-action-pypi-publish"],
        "pages": ["actions/deploy-pages"],
    }
    assert jobs_of(folder)["build"]["permissions"] == {"contents": "read"}


@BOTH
def test_actions_are_pinned_and_no_script_holds_an_expression(folder):
    steps = [step for job in jobs_of(folder).values() for step in job["steps"]]
    used = {step["uses"] for step in steps if "uses" in step}
    assert {action for action in used if not re.search(r"@[0-9a-f]{40}$", action)} == {
        "pypa/gh-action-pypi-publish@release/v1"
    }
    assert [step["name"] for step in steps if "${{" in step.get("run", "")] == []


def test_the_toolkit_s_lock_has_all_that_the_toolkit_needs():
    settings = read_toml(ROOT / "pyproject.toml")
    project, linux = settings["project"], {"python_version": "3.11", "sys_platform": "linux"}
    needs = [*settings["build-system"]["requires"], *project["dependencies"]]
    needs += project["optional-dependencies"]["release"]
    lock = (TEMPLATE / ".github" / "toolkit_lock.txt").read_text()
    pins = dict(re.findall(r"^([\w-]+)==(\S+)", lock, re.MULTILINE))
    for need in map(Requirement, needs):
        if need.marker is None or need.marker.evaluate(linux):
            assert pins[canonicalize_name(need.name)] in need.specifier, need


@pytest.mark.wide
@BOTH
def test_the_toolkit_installs_from_its_lock(folder, tmp_path):
    project = ROOT if folder == ROOT else new_project("acme", "python", tmp_path)
    path = f"{find_python('3.11').parent}{os.pathsep}{os.environ['PATH']}"
    env = {"RUNNER_TEMP": tmp_path, "PATH": path, "TFPLUG_URL": ROOT.as_uri()}
    run_step("Install the toolkit", env, folder, cwd=project)
    assert "tensorflow-plugins" in run(tmp_path / "toolkit/bin/tfplug", "--version").stdout


@pytest.mark.parametrize("url", ["", "tensorflow-plugins"])
def test_the_generated_one_says_when_it_has_no_toolkit(url):
    step = "Check where the toolkit comes from"
    assert "variable TFPLUG_URL" in run_step(step, {"TFPLUG_URL": url}, status=1).stdout
    run_step(step, {"TFPLUG_URL": "git+https://example.org/toolkit.git"})


@pytest.mark.parametrize(
    ("index", "channel", "status"),
    [
        ("", "", 0),
        ("pypi", "pages", 0),
        ("https://example.org/legacy/", "", 0),
        ("testpypi", "", 1),
        ("pypi", "true", 1),
    ],
)
def test_a_mistyped_destination_stops_the_run(index, channel, status):
    variables = {"PUBLISH_TO": index, "NIGHTLY_CHANNEL": channel}
    run_step("Check where the files go", variables, status=status)


def test_a_tag_leads_to_its_release(nested, tmp_path):
    assert 'tags: ["acme/v[0-9]*"]' in (nested / WORKFLOW).read_text()
    git(nested, "tag", "acme/v1.2.0rc1")
    assert Run(tmp_path / "run", nested, "acme/v1.2.0rc1").build(nested) == [
        "acme-1.2.0rc1-py3-none-any.whl",
        "acme-1.2.0rc1.tar.gz",
    ]


@pytest.mark.wide
def test_nightlies_lead_to_a_branch_with_one_commit(origin, tmp_path):
    def night(day):
        made = Run(tmp_path / f"night{day}", origin)
        made.build_for_channel(SOURCE_DATE_EPOCH=1798718400 + day * 86400)
        return made

    night(1).push_channel()
    overtaken, last = night(2), night(3)
    last.push_channel()
    assert "stale info" in overtaken.push_channel(status=1).stderr
    git(tmp_path, "clone", "--quiet", "--branch=channel", origin, "site")
    assert git(tmp_path / "site", "rev-list", "--count", "HEAD") == "1"
    assert (tmp_path / "site" / "simple" / ".gitattributes").is_file()
    assert check_links(tmp_path / "site") == {
        "acme-1.2.0.dev20270103-py3-none-any.whl",
        "acme-1.2.0.dev20270103.tar.gz",
    }
