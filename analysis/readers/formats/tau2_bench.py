"""tau2-bench's results, with the simulations in the file or, for voice runs, an index of them.

Its average reward leaves out the simulations that ended in an infrastructure error.
"""

from collections.abc import Iterator

from ....core.identity import Identity
from ..cells import Cells
from ..log import LogFile, without

NAME = "tau2-bench"
_NO_CONDITIONS = (
    *("num_trials", "seed", "num_tasks", "task_ids", "task_subset", "task_split_name"),
    *("max_concurrency", "max_retries", "retry_delay"),
)
"""What says only which simulations are run, or how fast."""


def read(log: LogFile) -> Iterator[Cells]:
    has_runs = log.has("simulations") or log.has("simulation_index")
    if not has_runs or not log.has("info.agent_info"):
        return
    is_whole = bool(log.get("simulations"))
    fields = {
        "agent": "info.agent_info.llm",
        "env": "info.environment_info.domain_name",
        "task_id": "task_id",
        "success": "reward_info.reward" if is_whole else "reward",
        "cost": "agent_cost",
        "run_key": "id",
    }
    settings = without(log.document.whole("info"), _NO_CONDITIONS)
    yield log.cells(
        log.document.records("simulations" if is_whole else "simulation_index"),
        fields,
        is_unscored=lambda run: run.get("termination_reason") == "infrastructure_error",
        identity=Identity.of(settings | {"harness": NAME}),
    )
