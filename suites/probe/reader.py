"""An agent that answers each question from the recalled text, in place of the score by value."""

import contextvars
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import numpy as np

from ...agents.protocol import (
    Agent,
    abilities,
    check_agent,
    decide,
    is_outage,
    seed_agent,
)
from ...agents.react.billing import NO_PRICES, ModelError, current_log
from ...agents.react.faults import shown
from ...agents.react.view import EnvView
from ...agents.registry import make_agent
from ...core.awaiting import awaited
from ...core.errors import LongTaskError
from ...runner.config import EnvConfig
from ...runner.eval_run import lasting_name
from ...runner.sources import AgentSource
from ...runner.text.copies import copy_for_episode

# A reader that sees a few passages can't learn how this user speaks, so it is told. The example
# is in neither split. The rule for which value is newer is that of the score by value.
INSTRUCTION = (
    "You are the user's assistant. Below is what your memory holds, and then a request that relies "
    "on something from an earlier task. Don't carry out the request. Reply with only the detail "
    "that it needs from memory or, if the user taught you an extra step for such requests, with "
    "only that step. "
    '"My" and "your" both mean the user\'s. One person or thing often goes by several words that '
    'mean roughly the same, such as "solicitor" and "lawyer". What was only considered, or was '
    "withdrawn, doesn't count. "
    "The passages may be out of order. So a value that is told as a change is newer than one that "
    "isn't, wherever it stands. Where neither such words nor a time shows which of two values is "
    "newer, the one further down is. "
    'If your memory doesn\'t have the detail, reply "unknown".'
)


def prompt_for(query: str, recalled: Sequence[str]) -> str:
    texts = "".join(f"- {text}\n" for text in recalled) or "(nothing)\n"
    return f"{INSTRUCTION}\n\nFrom your memory:\n{texts}(End of memory.)\n\nThe request: {query}"


class RecallReader:
    """Puts each prompt to a fresh copy of a text agent, as an episode of one decision."""

    def __init__(self, agent: str | Agent, config: EnvConfig) -> None:
        self.code: dict[str, str] = {}
        if isinstance(agent, str):
            with closing(config.make()) as env:
                self._agent = make_agent(agent, env)
            self.name = lasting_name(agent)
            self.code = AgentSource.pack(agent).fingerprints
        else:
            self.name = type(agent).__name__
            self._agent = check_agent(agent, self.name)
        self.abilities = abilities(self._agent)
        if self.abilities.simulated:
            raise LongTaskError(
                f"{self.name} reads the answers, and not the recalled text. Give --agent a text "
                "agent, such as react:model=NAME,base_url=URL, or leave it out to score by value"
            )

    def check_budget(self) -> None:
        """Refuse a budget that can't be held for this agent."""
        if self.abilities.unbilled:
            raise LongTaskError(self.abilities.unbilled)
        cost_model = self.abilities.cost_model
        if cost_model is not None and cost_model.prices is None:
            raise LongTaskError(NO_PRICES)

    def answers(self, prompts: Sequence[str], seed: int) -> list[str]:
        """The agent's replies, in order. An outage raises ``ModelError``."""
        if self.abilities.concurrency == 1:
            return [self._answer(prompt, seed) for prompt in prompts]
        pool = ThreadPoolExecutor(self.abilities.concurrency)
        try:
            jobs = [
                pool.submit(contextvars.copy_context().run, self._answer, prompt, seed)
                for prompt in prompts
            ]
            return [job.result() for job in jobs]
        finally:
            pool.shutdown(cancel_futures=True)  # After a failure, no further call is paid for.

    def _answer(self, prompt: str, seed: int) -> str:
        current_log().run.check()
        agent: Any = copy_for_episode(self._agent)
        seed_agent(agent, seed)
        if hasattr(agent, "bind"):
            awaited(agent.bind(EnvView(requests=[prompt])))
        try:
            answer, _ = decide(agent, prompt, None, np.array([True]))
        except Exception as error:
            if isinstance(error, ModelError) or not is_outage(error):
                raise
            problem = f"{self.name} raised {type(error).__name__}: {shown(str(error))}"
            raise ModelError(problem) from error
        if not isinstance(answer, str):
            raise LongTaskError(
                f"the agent's answer must be a string; got {type(answer).__name__}. Have predict "
                "return (text, state)"
            )
        return answer
