"""Rank a districting plan in an ensemble, and bound from below how long the chain must run.

It writes the ensemble's statistics, its plans and a picture into --out, or the current folder.

examples:
  mixtime ensemble --graph iowa.json --plan CD --population TOTPOP --votes PRES16D PRES16R
  mixtime ensemble --graph iowa.json --plan proposal.csv --population TOTPOP --model reversible_recom
"""

from __future__ import annotations

import argparse
import csv
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import values
from .graph_options import add_reader_arguments, open_graph
from .options import add_shared_arguments, keywords
from .output import new_paths, print_json, record_fields, show, writable_folder
from .parser import Parser

if TYPE_CHECKING:
    from ...samplers.graphs import Graph
    from ..redistricting import Ensemble

_MODELS = ("recom", "reversible_recom", "flip")


def add_arguments(parser: Parser) -> None:
    """Declare the options."""
    add, whole = parser.add_argument, {"type": values.at_least(1), "metavar": "N"}
    add("--graph", required=True, help="the dual graph, such as GerryChain's JSON")
    add("--plan", required=True, help="a node attribute, or a CSV file with a header: unit, then district")
    add("--population", metavar="COLUMN", help="a node attribute (default: every unit counts 1)")
    add("--votes", nargs=2, metavar=("FIRST", "SECOND"), help="the node attributes of two parties")
    add(
        "--model",
        choices=_MODELS,
        default="recom",
        type=lambda word: word.replace("-", "_"),
        help="default: recom",
    )
    add("--tolerance", type=values.number, default=0.05, help="of a district's population (default: 0.05)")
    add("--samples", **whole, help="the plans to draw (default: 100 to 10,000, as the budget allows)")
    add("--steps", **whole, help="of each run (default: ten times the lower bound on the mixing time)")
    add_shared_arguments(parser, "eps", "budget", "confidence", "format", "seed", "out", "json", "threads")
    add_reader_arguments(parser)


def run(args: argparse.Namespace) -> None:
    """Print the ranks and the bound, then write the files."""
    from ...samplers.models import MODELS
    from ..plots import save_figure
    from ..redistricting import ensemble
    from ..saving import write_csv

    graph, folder = open_graph(args.graph, args), writable_folder(args.out)
    is_file = args.plan not in graph.attributes and (Path(args.plan).is_file() or args.plan.endswith(".csv"))
    plan = _read_plan(Path(args.plan), graph) if is_file else args.plan
    options = {
        name: getattr(args, name) for name in ("population", "votes", "tolerance", "samples", "steps", "eps")
    }
    result = ensemble(graph, plan, model=MODELS[args.model], **options, **keywords(args))
    title = f"{args.model} {Path(args.graph).stem} {Path(args.plan).stem}"
    table, plans, picture = new_paths(folder, title, ".csv", "-plans.csv", f".{args.format}")
    if args.json:
        print_json(_answer(result) | record_fields(result) | {"csv": table, "plans": plans, "plot": picture})
    else:
        show(result)
    write_csv(result.columns(), table)
    write_csv({"unit": graph.labels} | {f"plan {j}": row for j, row in enumerate(result.plans)}, plans)
    save_figure(result.plot(), picture)
    if not args.json:
        show(f"Wrote {table}, {plans} and {picture}")


def _answer(result: Ensemble) -> dict[str, Any]:
    mixing = {name: getattr(result.mixing, name) for name in ("low", "estimate", "high", "eps")}
    ranks = {name: {"plan": value} | result.rank(name)._asdict() for name, value in result.given.items()}
    return mixing | {
        "samples": len(result.plans),
        "steps": result.steps,
        "ranks": ranks,
        "notes": result.notes,
    }


def _read_plan(path: Path, graph: Graph) -> list[str | None]:
    """The district of each unit. Column 1 holds the node attribute that heads it, or else labels."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [[cell.strip() for cell in row] for row in csv.reader(file) if row]
    except (UnicodeDecodeError, csv.Error) as error:
        raise ValueError(f"{path} is not UTF-8 CSV: {error}") from None
    if len(rows) < 2 or min(map(len, rows)) < 2:
        raise ValueError(f"{path} must have a header, and then a unit and its district on each line")
    units = [_unit_key(unit) for unit in graph.attributes.get(rows[0][0], graph.labels)]
    districts: dict[str, str | None] = dict.fromkeys(units)
    for unit, district, *_ in rows[1:]:
        if _unit_key(unit) not in districts:
            raise ValueError(f"{path}: the graph has no unit {unit!r}; head column 1 with a node attribute")
        if districts[_unit_key(unit)] not in (None, district):
            raise ValueError(f"{path} puts the unit {unit!r} in two districts")
        districts[_unit_key(unit)] = district or None
    return [districts[unit] for unit in units]


def _unit_key(unit: Any) -> str:
    """Census codes lose their leading zeros when they pass through numbers."""
    return str(unit).lstrip("0")
