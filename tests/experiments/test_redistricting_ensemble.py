"""The ensemble of a plan, and its command."""

import json
import math

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from exact_plans import Plans

from mixtime import samplers as mt
from mixtime.experiments import ensemble, load, save
from mixtime.experiments.cli import main
from mixtime.experiments.gallery.redistricting import invented_state

THREE, ROWS = nx.grid_2d_graph(3, 3), [0, 0, 0, 1, 1, 1, 2, 2, 2]
VOTES = ["--votes", "urban", "rural"]


def test_the_rank_covers_its_exact_value():
    plans = Plans(THREE, 3, 2, 4)
    lengths = np.array([len(plans.cut(x)) for x in plans.states])
    options = {"tolerance": 1 / 3, "steps": 600, "samples": 10_000, "confidence_level": 0.9999, "budget": 2e9}
    result = ensemble(THREE, ROWS, model=mt.flip, rng=0, **options)
    rank = result.rank("cut edges")
    assert result.given["cut edges"] == 6
    assert rank.low <= np.mean(lengths < 6) <= rank.low + 0.04
    assert rank.high - 0.04 <= np.mean(lengths <= 6) <= rank.high
    assert result.mixing.low <= plans.flip().mixing_time() <= result.mixing.high
    assert "The runs are long enough" in str(result)
    assert len(result.plot().axes) == 4


def test_a_packed_plan_is_an_outlier_and_no_upper_bound_is_claimed(tmp_path):
    options = {"votes": ("urban", "rural"), "budget": 1e9, "rng": 0}
    result = ensemble(invented_state(), "plan", **options)
    assert result.given["seats"] == 1
    assert result.rank("mean-median").high < 0.1
    assert result.mixing.low > 2
    assert result.mixing.high == math.inf
    assert result.steps >= 10 * result.mixing.low
    assert "no upper bound is certified" in str(result)
    assert set(result.origins) == {0, 1, 2}
    save(result, tmp_path / "ensemble.json")
    assert str(load(tmp_path / "ensemble.json")) == str(result)


def test_runs_that_cannot_have_mixed_are_called_so():
    assert "too short to mix" in str(
        ensemble(invented_state(), "plan", steps=1, samples=50, budget=1e9, rng=0)
    )
    assert "frozen" in str(ensemble(THREE, ROWS, model=mt.flip, budget=1e8, rng=0))


@pytest.fixture
def command(tmp_path, capsys):
    """Runs the command on the invented state, saved as GerryChain saves a graph."""
    state = nx.convert_node_labels_to_integers(invented_state())
    nx.set_node_attributes(state, {v: 1000 + v for v in state}, "GEOID")
    (tmp_path / "state.json").write_text(json.dumps(nx.adjacency_data(state)))

    def run(*words):
        shared = [
            "--graph",
            tmp_path / "state.json",
            "--out",
            tmp_path / "out",
            "--budget",
            "4e8",
            "--seed",
            0,
        ]
        return main(["ensemble", *map(str, [*shared, *words])]), *capsys.readouterr()

    return state, run


def test_the_command_writes_the_ensemble(command, tmp_path):
    state, run = command
    lines = [f"0{unit['GEOID']},{unit['plan']}" for _, unit in state.nodes(data=True)]
    (tmp_path / "plan.csv").write_text("\n".join(["GEOID,district", *reversed(lines)]))
    status, out, _ = run("--plan", tmp_path / "plan.csv", *VOTES, "--samples", 30, "--json")
    answer = json.loads(out)
    assert (status, answer["high"], answer["samples"], answer["ranks"]["seats"]["plan"]) == (0, None, 30, 1)
    table, plans = pd.read_csv(answer["csv"]), pd.read_csv(answer["plans"], index_col="unit").to_numpy().T
    assert table["cut edges"].tolist() == [sum(x[u] != x[v] for u, v in state.edges) for x in plans]
    assert answer["ranks"]["cut edges"]["below"] == np.mean(table["cut edges"] < 33)
    status, out, _ = run("--plan", "plan", *VOTES, "--samples", 30, "--threads", 1)
    assert "no upper bound is certified" in out
    assert pd.read_csv(tmp_path / "out" / "recom-state-plan-2.csv").equals(table)
    assert len(list((tmp_path / "out").glob("*.png"))) == 2


def test_a_mistake_is_one_line(command, tmp_path):
    for name, text in (
        ("short", "id,district\n0,a"),
        ("stranger", "id,district\nPolk,a"),
        ("twice", "id,d\n0,a\n0,b"),
    ):
        (tmp_path / f"{name}.csv").write_text(text)
    for words, message in [
        (["--plan", "CD"], "no unit has the attribute 'CD'"),
        (["--plan", "plan", "--votes", "urban", "plan"], "'plan' of unit 0 is 'west', not a number"),
        (["--plan", "plan", "--population", "urban"], "population of district 'west'"),
        (["--plan", tmp_path / "short.csv"], "missing for unit 1"),
        (["--plan", tmp_path / "stranger.csv"], "no unit 'Polk'"),
        (["--plan", tmp_path / "twice.csv"], "in two districts"),
    ]:
        status, out, error = command[1](*words)
        assert (status, out, error.count("\n")) == (2, "", 1)
        assert message in error
