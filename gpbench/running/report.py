"""One self-contained HTML page from results: no scripts, no network, and everyone's text escaped."""

import base64
from html import escape
from pathlib import Path
from typing import Any

from gpbench.errors import InputError
from gpbench.experiments import EXPERIMENTS
from gpbench.running.tables import Grid, grids, sentences
from gpbench.storage import tree

LONG_TABLE = 25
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


def _table(grid: Grid) -> str:
    def row(tag: str, cells: list[str]) -> str:
        kinds = [" class=text"] * grid.text_columns + [""] * len(cells)
        return "<tr>" + "".join(f"<{tag}{kind}>{escape(cell)}</{tag}>" for kind, cell in zip(kinds, cells)) + "</tr>"

    body = row("th", grid.header) + "".join(row("td", cells) for cells in grid.rows)
    table = f"<div class=scroll><table><caption>{escape(grid.title)}</caption>{body}</table></div>"
    return (
        table if len(grid.rows) <= LONG_TABLE else f"<details><summary>{len(grid.rows)} rows</summary>{table}</details>"
    )


def _paragraphs(texts: Any, attributes: str = "") -> str:
    return "".join(f"<p{attributes}>{escape(text)}</p>" for text in texts)


def _figure(path: Path) -> str:
    caption = path.stem.replace("-", " ")
    if path.stem[:3] == "fig" and path.stem[3:5].isdigit():
        caption = f"Figure {int(path.stem[3:5])} of the thesis:{caption[5:]}"
    source = f"data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}"
    return f'<figure><img alt="{escape(caption)}" src="{source}"><figcaption>{escape(caption)}</figcaption></figure>'


def _title(run: tree.Stored) -> str:
    if run.metrics["experiment"] == "compare":
        return f"Models compared on {run.metrics['parameters']['data']}"
    return run.folder.parent.name + ("" if run.folder.name == "default" else f", {run.folder.name}")


def _section(index: int, run: tree.Stored) -> str:
    pictures = [path for path in run.folder.glob("*.png") if run.holds(path.name)]
    return "".join(
        [
            f"<h2 id=run{index}>{escape(_title(run))}</h2>",
            _paragraphs(
                [" ".join(run.metrics["conclusion"])] if "conclusion" in run.metrics else [], " class=conclusion"
            ),
            _paragraphs(run.manifest["about"].strip().split("\n\n")),
            *map(_table, grids(run.metrics)),
            _paragraphs(sentences(run.metrics)),
            *map(_figure, sorted(pictures, key=lambda path: path.stem)),
            f"<small>To remake it:</small><pre>{escape(run.manifest['command'])}</pre>",
        ]
    )


def _claims(out: Path) -> str:
    from gpbench.running import verification

    findings, items = verification.judge(out), []
    for claim in findings["claims"]:
        kind = {"holds": "holds", "doesn't hold": "fails"}.get(claim["verdict"], "")
        evidence = "".join(f"<small>{escape(line)}</small>" for line in claim["evidence"])
        verdict = f'<b class="verdict {kind}">{escape(claim["verdict"])}</b>'
        words = f"{escape(claim['claim'])} (section {claim['section']})"
        items.append(f"<li value={claim['number']}>{verdict} {words}{evidence}</li>")
    if not items:
        return ""
    reasons = {f"Not reproduced: {number['reason']}" for number in findings["numbers"] if number["reason"]}
    return (
        f"<h2>The thesis's claims</h2><p>{ON_CLAIMS}</p><ol class=claims>{''.join(items)}</ol>"
        f"<h2>Its numbers</h2><p>{ON_NUMBERS}</p>{_table(verification.number_grid(findings))}{_paragraphs(reasons)}"
    )


def page(runs: list[tree.Stored], opening: str = "") -> bytes:
    links = "".join(f"<a href=#run{i}>{escape(_title(run))}</a>" for i, run in enumerate(runs))
    contents = f"<h2>Runs</h2><nav>{links}</nav>" if len(runs) > 1 else ""
    return (
        "<!doctype html><html lang=en><meta charset=utf-8>"
        '<meta name=viewport content="width=device-width, initial-scale=1">'
        f"<title>gpbench report</title><style>{STYLE}</style><h1>Is the uncertainty right?</h1>{opening}"
        f"{contents}{''.join(_section(*each) for each in enumerate(runs))}</html>"
    ).encode()


def tree_page(out: Path) -> bytes:
    order = {name: place for place, name in enumerate(EXPERIMENTS)}
    folders = sorted(tree.folders(out), key=lambda folder: order.get(folder.parent.name, len(order)))
    if not folders:
        raise InputError(f"{out} holds no results. Make some with gpbench run all, or name another --out.")
    runs = [tree.read(folder) for folder in folders]
    return page(runs, _claims(out))
