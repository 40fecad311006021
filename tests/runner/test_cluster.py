"""The cluster engine against a stand-in for Ray, whose nodes can differ."""

from unittest.mock import MagicMock

import pytest

from longtask.runner.engines import open_engine
from longtask.runner.sources import AgentSource
from longtask.runner.worker import NotLoaded


@pytest.mark.parametrize("good_node", ["b", None])
def test_an_agent_is_sent_once_and_a_node_that_cannot_load_it_is_passed_over(
    monkeypatch, good_node
):
    ray = MagicMock()
    ray.nodes.return_value = [{"NodeID": x, "Alive": True, "Resources": {"CPU": 1}} for x in "ab"]
    ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy = lambda node, soft: node
    ray.exceptions.RayError, ray.wait, ray.get = OSError, lambda x, timeout: (x, []), lambda x: x

    def on(scheduling_strategy):
        def remote(version, function, source, number):
            assert source is ray.put.return_value
            return [], number if scheduling_strategy == good_node else NotLoaded("no torch")

        return MagicMock(remote=remote)

    ray.remote()().options = on
    monkeypatch.setattr("longtask.runner.engines.require", lambda *_: ray)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    source = AgentSource.pack("hasty", [])
    with open_engine("stand-in", 2) as engine:
        jobs = [engine.submit(print, source, number) for number in range(3)]
        if good_node:
            assert [job.result() for job in jobs] == [0, 1, 2]
        else:
            assert all(isinstance(job.exception(), NotLoaded) for job in jobs)
    assert ray.put.call_count == 1
