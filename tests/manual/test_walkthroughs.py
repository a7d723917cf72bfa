"""Follows each walk-through as its reader would, in one shell.

A `console` block has commands, each with lines that its output must have, in that order. `…` stands
for any text, and `~12` for any number but zero. A block after "Save this as `NAME`:" is a file.
An `sh` block installs denserun, which the caller has done: PATH has its programs.
"""

import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(
    r"(?:Save this as `([^`]+)`[^`]*?)?^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE
)
DONE = "the command has ended with"


def as_pattern(line):
    marks = {"…": ".*", "~": r"(?!0[^.\d])[\d.]+", " ": r"\s+"}
    parts = re.split(r"(…|~[\d.]+| +)", line.strip())
    return r"\s*" + "".join(marks.get(part[:1], re.escape(part)) for part in parts) + r"\s*"


def assert_shows(expected, lines):
    rest = iter(lines)
    for line in filter(str.strip, expected):
        found = any(re.fullmatch(as_pattern(line), each) for each in rest)
        assert found, f"no line {line!r} in:\n{''.join(lines)}"


def commands_of(block):
    for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, *expected = step.replace("\\\n", "").splitlines()
        yield command, expected


def run(shell, command):
    """Returns its exit status and its lines. A shell that it opens reads the next commands."""
    shell.stdin.write(f"{command}\nprintf '\\n{DONE} %s\\n' $?\n")
    shell.stdin.flush()
    lines = []
    for line in shell.stdout:
        if line.startswith(DONE):
            return int(line.split()[-1]), lines
        lines.append(line)
    pytest.fail(f"the shell ended at {command!r}:\n{''.join(lines)}")


@pytest.fixture
def shell(tmp_path):
    for name in ("examples", "tests", "config"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "build").symlink_to(os.environ["DENSERUN_BUILD"])
    (tmp_path / "try").mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = ["timeout", "600", "bash"]
    with subprocess.Popen(command, cwd=tmp_path / "try", text=True, **pipes) as shell:
        yield shell
        # `timeout` leads a group of its own, which has whatever the page has left running.
        os.killpg(shell.pid, signal.SIGKILL)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.mark.parametrize("name", ["control-loop", "serving-a-pipeline", "large-file", "broken-box"])
def test_each_command_does_what_the_page_shows(name, shell, tmp_path):
    page = (ROOT / f"docs/walkthroughs/{name}.md").read_text().replace("8080", str(free_port()))
    count = 0
    for file, language, block in BLOCK.findall(page):
        assert file or language in ("console", "sh")
        if file:
            (tmp_path / "try" / file).write_text(block)
        for command, expected in commands_of(block) if language == "console" else ():
            status, lines = run(shell, command)
            stated = re.search(r"# exits with (\d+)", command)
            assert status == (int(stated[1]) if stated else 0), (command, "".join(lines))
            assert_shows(expected, lines)
            count += 1
    assert count >= 5
