"""The manual's examples run, in order on each page, and its links lead somewhere."""

import re
from functools import partial
from pathlib import Path

import pytest

from gpbench.core.fitting.methods import METHODS
from gpbench.core.kernels import KERNELS
from gpbench.core.likelihoods import LIKELIHOODS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', re.M | re.S)


def text(page):
    return page.read_text(encoding="utf-8")


def restore(table, entries):
    table.clear()
    table.update(entries)


def quick(line):
    """The command without its comment, and at smoke sizes."""
    line = re.sub(r"--replications \d+", "", line.partition("  #")[0])
    return line if line.split()[0] in ("list", "fit", "predict") else f"{line} --smoke"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if re.search("```(sh|python)", text(page))], ids=lambda p: p.name
)
def test_the_examples_run(page, cli, monkeypatch, request):
    monkeypatch.syspath_prepend(Path.cwd())
    for table in (KERNELS, LIKELIHOODS, METHODS):  # the examples add entries, which other tests must not see
        request.addfinalizer(partial(restore, table, dict(table)))
    names = {}
    for language, title, code in BLOCK.findall(text(page)):
        if title:
            Path(title).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "sh":
            for line in re.findall(r"^gpbench (.*)", code, re.M):
                status, _, err = cli(quick(line) + " --jobs 1" * line.startswith(("run", "study", "compare")))
                assert status == 0, (line, err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_resolve(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", BLOCK.sub("", text(page))):
        linked = page.parent / target if target else page
        assert linked.exists() or "results/" in target, target  # the sdist leaves the results out
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(linked), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
