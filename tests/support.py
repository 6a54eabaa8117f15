"""Running the command as a user does."""

import json
import mmap
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("ROOFTRACE_BUILD", ROOT / "build/release"))
COMMAND = BUILD / "rooftrace"
FIXTURES = ROOT / "tests/fixtures"
CORPUS = ROOT.parent / "shared/corpus"

needs_corpus = pytest.mark.skipif(not CORPUS.exists(), reason="../shared/corpus is not here")


def expected_in_corpus(prefix):
    """Pairs of a file and its expected values, for `parametrize`."""
    if not CORPUS.exists():
        return [pytest.param(None, None, marks=needs_corpus)]
    expected = json.loads((CORPUS / "expected.json").read_text())
    return [
        pytest.param(CORPUS / name, values, id=name)
        for name, values in expected.items()
        if name.startswith(prefix)
    ]


def run(*arguments, status=0, stdin=None, **more):
    """Runs rooftrace, checks its exit status, and returns the result with its output as text."""
    result = subprocess.run(
        [COMMAND, *map(str, arguments)], input=stdin, capture_output=True, timeout=120, **more
    )
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert result.returncode == status, result.stderr
    return result


def report(*arguments, verb="report", **more):
    return json.loads(run(verb, "--json", *arguments, **more).stdout)


def status_of(verdict, ratio):
    """What the gate exits with, at the usual threshold."""
    return 1 if verdict == "slower" else 4 if verdict == "inconclusive" and ratio > 1.05 else 0


def refusal(*arguments, status=3, **more):
    """The one line that a failure prints."""
    result = run(*arguments, status=status, **more)
    assert result.stdout == ""
    assert result.stderr.startswith("rooftrace: ") and result.stderr.count("\n") == 1
    return result.stderr


def by(rows, column="name"):
    return {row[column]: row for row in rows}


def codes(document):
    return [notice["code"] for notice in document["notices"]]


def total(rows, column):
    return sum(row[column] for row in rows)


def us(microseconds):
    return pytest.approx(microseconds * 1e-6, rel=1e-9, abs=1e-15)


def run_python(code, *arguments, **environment):
    """What a script prints, as JSON: for what JAX settles once in a process."""
    paths = os.pathsep.join(str(ROOT / folder) for folder in ("python", "examples"))
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": paths, **environment},
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def script_output(name):
    """What one of the project's scripts prints."""
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    command = [sys.executable, ROOT / "scripts" / name]
    return subprocess.check_output(command, env=environment, text=True)


def without_replay(document):
    """A job's report, less what needs the events of all its ranks at once."""
    of_replay = ("bound_by", "findings_saving_s", "critical_path", "findings")
    kept = {
        part: {name: value for name, value in document[part].items() if name not in of_replay}
        for part in ("summary", "tables")
    }
    return document | kept


def fresh_memory(size):
    """Resident until it is dropped. malloc might hand out pages that were resident before."""
    return mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE)


def spike(size):
    """Below an earlier test's peak only the sampler's glances see it, so it lasts for ten."""
    with fresh_memory(size):
        time.sleep(0.25)
