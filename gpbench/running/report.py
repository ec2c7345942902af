"""One self-contained HTML page from results: no scripts, no network, and everyone's text escaped."""

import base64
import re
from collections.abc import Iterable
from html import escape
from pathlib import Path

from gpbench.errors import InputError
from gpbench.experiments import EXPERIMENTS
from gpbench.running.catalogue import COMPARE
from gpbench.running.display import Grid, Metrics, grids, sentences
from gpbench.storage import files, tree

FILE_NAME = "report.html"
OPENING = b"<!doctype html><html lang=en><meta charset=utf-8>"
HEAD = '<meta name=viewport content="width=device-width, initial-scale=1"><title>gpbench report</title><style>'
LONG_GRID = 25  # rows, beyond which a grid is folded away
VERDICT_STYLES = {"holds": "holds", "doesn't hold": "fails"}
ON_CLAIMS = (
    "The thesis is Leonardo Pulicati's “Gaussian Processes: from theory to applications”. Each verdict is computed "
    "from corrected results. Brackets hold 95% intervals; one that spans both answers is inconclusive."
)
ON_NUMBERS = "“As printed” is what the thesis's listing computes. “Corrected” uses the standard algorithms."
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff; max-width: 62rem; margin: 0 auto;
       padding: 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.5rem; border-top: 1px solid #ddd; padding-top: 1rem; overflow-wrap: anywhere }
p, li { max-width: 48rem }
a { color: #0072b2 }
nav a { display: inline-block; margin: 0 1rem .3rem 0; overflow-wrap: anywhere }
figure { margin: 1.2rem 0 } img { max-width: 100% }
figcaption, small { color: #555; font-size: .85rem }
pre { background: #f4f4f4; padding: .6rem; white-space: pre-wrap; overflow-wrap: anywhere }
.scroll { overflow-x: auto; margin: 1rem 0 }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums }
caption { text-align: left; font-weight: 600 }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #e4e4e4; text-align: right; white-space: nowrap }
.text { text-align: left }
.claims li { margin-bottom: .7rem } .claims small { display: block }
.verdict { padding: 0 .45rem; border-radius: .3rem; white-space: nowrap; background: #e8e8e8 }
.holds { background: #cfe6f5 } .fails { background: #fadcc4 }
.conclusion { border-left: 4px solid #0072b2; padding-left: .8rem }
"""


def _row(tag: str, cells: list[str], text_columns: int) -> str:
    parts = []
    for column, cell in enumerate(cells):
        attributes = " class=text" if column < text_columns else ""
        parts.append(f"<{tag}{attributes}>{escape(cell)}</{tag}>")
    return f"<tr>{''.join(parts)}</tr>"


def _grid(grid: Grid) -> str:
    header = _row("th", grid.header, grid.text_columns)
    body = "".join(_row("td", cells, grid.text_columns) for cells in grid.rows)
    shown = f"<div class=scroll><table><caption>{escape(grid.title)}</caption>{header}{body}</table></div>"
    if len(grid.rows) > LONG_GRID:
        return f"<details><summary>{len(grid.rows)} rows</summary>{shown}</details>"
    return shown


def _paragraphs(texts: Iterable[str]) -> str:
    return "".join(f"<p>{escape(text)}</p>" for text in texts)


def _figure(path: Path) -> str:
    caption = path.stem.replace("-", " ")
    if numbered := re.fullmatch(r"fig(\d\d)(.*)", caption):
        caption = f"Figure {int(numbered[1])} of the thesis:{numbered[2]}"
    source = f"data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}"
    return f'<figure><img alt="{escape(caption)}" src="{source}"><figcaption>{escape(caption)}</figcaption></figure>'


def _title(run: tree.Stored) -> str:
    if run.metrics["experiment"] == COMPARE:
        return f"Models compared on {run.metrics['parameters']['data']}"
    name = run.folder.parent.name
    label = run.folder.name
    return name if label == "default" else f"{name}, {label}"


def _section(index: int, run: tree.Stored) -> str:
    parts = [f"<h2 id=run{index}>{escape(_title(run))}</h2>"]
    if "conclusion" in run.metrics:
        conclusion = " ".join(run.metrics["conclusion"])
        parts.append(f"<p class=conclusion>{escape(conclusion)}</p>")
    parts.append(_paragraphs(run.manifest["about"].strip().split("\n\n")))
    parts += [_grid(grid) for grid in grids(run.metrics)]
    parts.append(_paragraphs(sentences(run.metrics)))
    pictures = sorted(run.folder.glob("*.png"), key=lambda path: path.stem)
    parts += [_figure(path) for path in pictures if run.holds(path.name)]
    parts.append(f"<small>To remake it:</small><pre>{escape(run.manifest['command'])}</pre>")
    return "".join(parts)


def _claim(claim: Metrics) -> str:
    style = VERDICT_STYLES.get(claim["verdict"], "")
    verdict = f'<b class="verdict {style}">{escape(claim["verdict"])}</b>'
    words = f"{escape(claim['claim'])} (section {claim['section']})"
    evidence = "".join(f"<small>{escape(line)}</small>" for line in claim["evidence"])
    return f"<li value={claim['number']}>{verdict} {words}{evidence}</li>"


def _thesis(out: Path) -> str:
    """The verdicts on the thesis's claims and numbers, if the tree holds the runs for any."""
    from gpbench.running import verification  # which a comparison's report doesn't need

    findings = verification.judge(out)
    if not findings["claims"]:
        return ""
    claims = "".join(_claim(claim) for claim in findings["claims"])
    numbers = _grid(verification.number_grid(findings))
    reasons = _paragraphs(verification.unreproduced(findings))
    return (
        f"<h2>The thesis's claims</h2><p>{ON_CLAIMS}</p><ol class=claims>{claims}</ol>"
        f"<h2>Its numbers</h2><p>{ON_NUMBERS}</p>{numbers}{reasons}"
    )


def page(runs: list[tree.Stored], opening: str = "") -> bytes:
    """The page for these runs. `opening` is HTML to put before them."""
    links = "".join(f"<a href=#run{index}>{escape(_title(run))}</a>" for index, run in enumerate(runs))
    contents = f"<h2>Runs</h2><nav>{links}</nav>" if len(runs) > 1 else ""
    sections = "".join(_section(index, run) for index, run in enumerate(runs))
    body = f"{HEAD}{STYLE}</style><h1>Is the uncertainty right?</h1>{opening}{contents}{sections}</html>"
    return _sealed(body.encode())


def _sealed(body: bytes) -> bytes:
    """The whole page, with a digest by which a report that someone has edited can be told from ours."""
    digest = files.digest(body.splitlines())  # whatever Git does to the ends of lines
    return OPENING + f'<meta name=generator content="gpbench {digest}">'.encode() + body


def _is_ours(content: bytes) -> bool:
    before, head, rest = content.partition(HEAD.encode())
    if head and before == OPENING:  # release 0.1.0 wrote no digest
        return True
    return content == _sealed(head + rest)


def destination(folder: Path, force: bool) -> Path:
    """The report's path in this folder. It is refused if it holds anything but a report as gpbench wrote it."""
    path = folder / FILE_NAME
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a folder or a device. Move it, or choose another --out.")
    if path.exists() and not force and not _is_ours(path.read_bytes()):
        raise InputError(f"{path} isn't a report as gpbench wrote it. Move it, or pass --force to replace it.")
    return path


def tree_page(out: Path) -> bytes:
    """The page for a whole results tree, in the order of `gpbench list`, with comparisons last."""
    order = {name: place for place, name in enumerate(EXPERIMENTS)}
    folders = sorted(tree.folders(out), key=lambda folder: order.get(folder.parent.name, len(order)))
    if not folders:
        raise InputError(f"{out} holds no results. Make some with gpbench run all, or name another --out.")
    runs = [tree.read(folder) for folder in folders]
    return page(runs, _thesis(out))
