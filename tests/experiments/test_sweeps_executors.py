"""One study, whose step is defined in `__main__`, gives the same bits however it is run or interrupted."""

import json
import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import pytest
from pandas.testing import assert_frame_equal

from mixtime.experiments import sweep
from mixtime.experiments.sweeps import running
from mixtime.samplers import cycle

STUDY = """
import json, multiprocessing, os, signal, sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from numba.core import event

from mixtime.estimators import mixing_time, tv_curve
from mixtime.experiments import save, sweep
from mixtime.samplers import Chain, Finite

BETAS = np.linspace(0.05, 1, 20)


def step(x, params, rng):
    other = rng.integers(4)
    if rng.random() < np.exp(params[0] * (other - x[0])):
        x[0] = other


def tilted(beta):
    return Chain(step, Finite(4), (beta,), target=lambda x, params: params[0] * x[0], cost=20)


def measure(chain, **running):
    if chain.params[0] == BETAS[7] and Path("kill").exists():
        Path("kill").unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    with open("measured", "a") as log:
        print(os.getpid(), file=log)
    return tv_curve(chain, [1, 2, 5], start=0, trajectories=3000, **running)


def run_sweep(out, executor=None, betas=BETAS):
    Path("measured").write_text("")
    frame = sweep(tilted, {"beta": betas}, measure, out=out, executor=executor, rng=5)
    where = Path("measured").read_text().split()
    return {"table": frame.to_csv(), "reused": frame.attrs["reused"], "here": where.count(str(os.getpid()))}


def estimates(executor=None):
    submitted = []
    if executor:
        submit = executor.submit
        executor.submit = lambda *call: submitted.append(0) or submit(*call)
    found = {}
    for name, estimate in {
        "curve": lambda: tv_curve(tilted(0.5), [1, 9], start=0, trajectories=10**5, rng=1, executor=executor),
        "t_mix": lambda: mixing_time(tilted(0.5), 0.02, rng=1, executor=executor),
    }.items():
        submitted.clear()
        save(estimate(), "result.json")
        found[name] = {"saved": Path("result.json").read_text(), "shards": len(submitted)}
    return found


def plain():
    run_sweep(None, betas=BETAS[:1])
    with event.install_recorder("numba:compile") as compiles:
        found = run_sweep("plain")
    return found | {"compiles": len(compiles.buffer)} | estimates()


def resumed():
    return run_sweep("resumed")


def pool():
    def new_pool():
        return ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))

    Path("kill").touch()
    with new_pool() as executor:
        broken = run_sweep("pool", executor)
    with new_pool() as executor:
        found = run_sweep("pool", executor) | estimates(executor)
    return found | {"broken": broken, "rerun": run_sweep("pool")}


def dask():
    from distributed import Client, LocalCluster

    from mixtime.experiments.cli import main

    Path("kill").touch()
    local = dict(host="127.0.0.1", dashboard_address="127.0.0.1:0", scheduler_kwargs={"dashboard": False})
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        found = run_sweep("dask", client.get_executor()) | estimates(client.get_executor())
        words = ["sweep", "study.py:tilted", "--beta", "0.5,1", "--times", "2", "--start", "0", "--seed", "1"]
        main([*words, "--out", "remote", "--scheduler", cluster.scheduler_address])
        main([*words, "--out", "local"])
    return found | {"rerun": run_sweep("dask")}


if __name__ == "__main__":
    Path("report.json").write_text(json.dumps(globals()[sys.argv[1]]()))
"""


def study(folder, name, status=0):
    (folder / "study.py").write_text(STUDY)
    done = subprocess.run(
        [sys.executable, "study.py", name], cwd=folder, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == status, done.stderr
    return None if status else json.loads((folder / "report.json").read_text())


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    found = study(tmp_path_factory.mktemp("plain"), "plain")
    assert (found["table"].count(",ok,"), found["here"]) == (60, 20)
    return found


def assert_same_and_elsewhere(found, plain):
    assert (found["table"], found["here"]) == (plain["table"], 0)
    assert (found["rerun"]["table"], found["rerun"]["reused"]) == (plain["table"], 20)
    for name in "curve", "t_mix":
        assert found[name]["saved"] == plain[name]["saved"]
        assert found[name]["shards"] > 1


def test_twenty_values_of_beta_compile_nothing_that_the_first_did_not(plain):
    assert plain["compiles"] == 0


def test_a_killed_sweep_resumes(plain, tmp_path):
    (tmp_path / "kill").touch()
    study(tmp_path, "resumed", status=-signal.SIGKILL)
    assert len((tmp_path / "resumed/results.csv").read_text().splitlines()) == 1 + 7 * 3
    assert study(tmp_path, "resumed") == {"table": plain["table"], "reused": 7, "here": 13}


def test_a_process_pool_that_loses_a_worker_resumes(plain, tmp_path):
    found = study(tmp_path, "pool")
    assert "BrokenProcessPool" in found["broken"]["table"]
    assert 3 * found["reused"] == found["broken"]["table"].count(",ok,") > 0
    assert_same_and_elsewhere(found, plain)


def test_dask_carries_on_when_a_worker_is_killed(plain, tmp_path):
    assert_same_and_elsewhere(study(tmp_path, "dask"), plain)
    assert not (tmp_path / "kill").exists()
    assert (tmp_path / "remote/results.csv").read_text() == (tmp_path / "local/results.csv").read_text()


def size(chain, rng, threads):
    return {"estimate": chain.space.size, "threads": threads}


def test_threads_need_nothing_to_be_pickled():
    unpicklable = (n for n in range(1))
    grid = {"n": range(3, 40)}
    with ThreadPoolExecutor(3) as pool:
        frame = sweep(lambda n: unpicklable and cycle(n), grid, size, executor=pool, rng=0)
    assert_frame_equal(frame, sweep(cycle, grid, size, rng=0, threads=1))


class Impatient(Executor):
    """Runs nothing until the third point is submitted; then it finishes the second, and Ctrl-C comes."""

    def __init__(self):
        self.calls = []

    def submit(self, function, *arguments):
        if len(self.calls) == 2:
            future, function, arguments = self.calls[1]
            future.set_result(function(*arguments))
            raise KeyboardInterrupt
        self.calls.append((Future(), function, arguments))
        return self.calls[-1][0]


def test_ctrl_c_cancels_waiting_points_and_stores_those_that_have_come_in(tmp_path):
    executor = Impatient()
    with pytest.raises(KeyboardInterrupt):
        sweep(cycle, {"n": [3, 4, 5]}, size, out=tmp_path, executor=executor)
    assert executor.calls[0][0].cancelled()
    assert sweep(cycle, {"n": [4]}, size, out=tmp_path).attrs["reused"] == 1


def test_only_a_few_large_points_wait_at_a_time(monkeypatch):
    waiting = []

    class Counting(ThreadPoolExecutor):
        def submit(self, function, task):
            waiting.append(self._work_queue.qsize())
            return super().submit(function, pickle.loads(pickle.dumps(task)))

    def slow(chain, **_):
        time.sleep(0.01)
        return 0

    monkeypatch.setattr(running, "physical_memory", lambda: 8 * 3_500_000)
    with Counting(1) as pool:
        frame = sweep(lambda n, table: n, {"n": range(20), "table": [bytes(10**6)]}, slow, executor=pool)
    assert set(frame["status"]) == {"ok"}
    assert max(waiting) < 3
