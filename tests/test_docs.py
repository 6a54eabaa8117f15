"""The manual: its examples run, its links lead somewhere, and what is generated is current.

The `python` blocks of a page run as one script, in order, and so do its `sh` blocks. They start in
an empty folder with examples/ importable and two CPU traces at runs/a and runs/b. A `text` block
right after one is its output. Its lines must be printed, up to a line "...", with any figures.
"""

import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import version

import pytest

from support import BUILD, ROOT, run_python, script_output

pytestmark = pytest.mark.slow

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
INTERPRETERS = {"python": [sys.executable], "sh": ["bash", "-e"]}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


def shown_lines(page, language):
    outputs = rf"^```{language}\n(?:(?!```).)*```\n\n```text\n(.*?)^ *(?:\.\.\.|```)$"
    found = re.findall(outputs, page.read_text(), re.DOTALL | re.MULTILINE)
    return [line for output in found for line in output.splitlines() if line.strip()]


def wording_of(line):
    """Without what a machine, its noise or a file's name changes."""
    line = re.sub(r" on average \(median .*?\)", "", line)
    line = re.sub(r"  (compute|memory|latency)  ", " # ", line)
    line = re.sub(r"(?<= on )[^,]+(?=, \d+ steps)|\S+\.py(?:thon)?:\d+", "#", line)
    line = re.sub(
        r"(?<![\w.])[<+×-]?\d[\d.,]*(?![\w.,])(?:%| (?:[nµm]?s|[kMGT]?FLOP/s)\b)?", "#", line
    )
    return " ".join(line.split())


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    record = """
        import sys, jax
        from transformer import Size, init, train_step
        params, tokens = init(Size(batch=2, tokens=32, width=64, hidden=128, layers=2))
        jax.block_until_ready(train_step(params, tokens))
        for name in "ab":
            with jax.profiler.trace(f"{sys.argv[1]}/{name}"):
                for step in range(8):
                    jax.block_until_ready(train_step(params, tokens))
        print("null")
    """
    run_python(record, folder)
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, runs, tmp_path):
    shutil.copytree(runs, tmp_path / "runs")
    environment = os.environ | {
        "PATH": os.pathsep.join([str(BUILD), os.path.dirname(sys.executable), os.environ["PATH"]]),
        "COLUMNS": "100",
        "PYTHONPATH": os.pathsep.join([str(ROOT / "python"), str(ROOT / "examples")]),
    }
    for language, interpreter in INTERPRETERS.items():
        script = tmp_path / f"example.{language}"
        script.write_text("\n".join(blocks(page, language)))
        more = {"cwd": tmp_path, "env": environment, "timeout": 300, "text": True}
        result = subprocess.run([*interpreter, script], capture_output=True, **more)
        assert result.returncode == 0, result.stderr
        if page.name == "walkthrough.md" and not version("jax").startswith("0.10."):
            continue  # other compilers fuse its ops differently
        printed = set(map(wording_of, result.stdout.splitlines()))
        missing = [line for line in shown_lines(page, language) if wording_of(line) not in printed]
        assert not missing, result.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize(("page", "script"), [("tables", "table"), ("notices", "code")])
def test_a_generated_page_is_current(page, script):
    is_current = (ROOT / f"docs/{page}.md").read_text() == script_output(f"{script}_reference.py")
    assert is_current, "Run `make generated`."
