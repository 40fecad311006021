"""A sweep of a language model, against a scripted endpoint."""

import pytest
from language.endpoint import PRICES

from longtask.runner.driver import Stopped
from longtask.runner.engines import open_engine
from longtask.suites.sweep.definition import load
from longtask.suites.sweep.run import run_sweep


def test_a_sweep_stops_at_its_budget_and_goes_on_without_paying_twice(server, tmp_path):
    prices = ",".join(f"{name}={price}" for name, price in PRICES.items())
    (file := tmp_path / "mine.yaml").write_text(
        f"""experiments:
        - {{name: a, agent: "react:model=m,base_url={server.url},{prices}", episodes: 20,
           world: {{env: LongTaskCalm-v0, length: 1, irreversible_share: 0}},
           claims: [{{text: b, value: success(), above: 0}}]}}"""
    )
    with open_engine(workers=1) as engine:
        with pytest.raises(Stopped, match="The budget has no room"):
            run_sweep(load(str(file)), engine, tmp_path / "run", budget=15)
        assert 5 < len(server.requests) <= 15
        (found,) = run_sweep(load(str(file)), engine, tmp_path / "run", budget=100)["experiments"]
    assert (found["tasks"], found["unscored"]) == (20, 0)
    assert len(server.requests) <= 2 * 21  # Two calls a task, and the budget may cut one off.
