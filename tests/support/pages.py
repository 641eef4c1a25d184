"""Following a page of the manual as a reader would.

A page's blocks run in order, in one shell:

- In a `console` block, each line after `$ ` is a command. It must exit with 0, or as a comment
  such as `# exits 1` says. Where output is shown it must match, with `...` for any text.
- A `python` block is a script.
- A block that starts with `# file: NAME` is written to that file.
- `<!-- setup ... -->` holds shell lines that make what the reader is taken to have already.
"""

import doctest
import re
from dataclasses import dataclass

from tests.support.processes import run

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$|^<!-- (setup)\n(.*?)^-->$", re.MULTILINE | re.DOTALL)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
_END = "@@ end of step, status"


@dataclass(frozen=True)
class Step:
    script: str
    output: str = ""
    status: int = 0


def steps_of(page):
    for block in BLOCK.finditer(page.read_text()):
        language, text = block[1] or block[3], block[2] or block[4] or ""
        if file := re.match(r"# file: (\S+)\n(.*)", text, re.DOTALL):
            yield Step(f"mkdir -p $(dirname {file[1]}); cat > {file[1]} <<'EOF'\n{file[2]}EOF")
        elif language == "python":
            yield Step(f"python - <<'EOF'\n{text}EOF")
        elif language == "setup":
            yield Step(f"set -e\n{text}set +e")
        elif language == "console":
            for command, output in _COMMAND.findall(text):
                status = re.search(r"# exits (\d+)$", command)
                yield Step(command, output.strip(), int(status[1]) if status else 0)


def follow(page, folder, env):
    """Run the page's steps in `folder`, and assert each one's status and output."""
    steps = list(steps_of(page))
    script = "".join(f'{step.script}\necho "{_END} $?"\n' for step in steps)
    # A page may start a server in the background.
    script = f"exec 2>&1 </dev/null; trap 'kill $(jobs -p) 2>/dev/null' EXIT\n{script}"
    printed = run("bash", "-c", script, cwd=folder, env=env, status=None, timeout=1200).stdout
    results = re.findall(rf"(.*?){_END} (\d+)\n", printed, re.DOTALL)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    for step, (output, status) in zip(steps, results, strict=False):
        report = f"$ {step.script}\n--- shown\n{step.output}\n--- printed\n{output}"
        assert int(status) == step.status, report
        if step.output:
            assert doctest.OutputChecker().check_output(step.output, output.strip(), flags), report
    assert len(results) == len(steps), printed
