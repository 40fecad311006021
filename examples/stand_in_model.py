"""Run a command against a free stand-in for a language model, served on loopback.

    python examples/stand_in_model.py longtask eval --env LongTaskLedger-v0 --agent react:model=x

It is a script and no model. In the ledger it writes a line for each entry, and slips more often on
the entries that it has no tokens for. In a chain it thinks until an option leads by two votes, and
takes that one. It can't play the assistant world.
"""

import json
import os
import random
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from longtask.agents.bookkeepers import ShownStep
from longtask.agents.react.prompts import ANSWER_NOW
from longtask.core.text_env import estimate_tokens
from longtask.envs.ledger.books import after, with_slip
from longtask.envs.ledger.wording import as_answer

SLIP_WITH_WORKING = 0.005
SLIP_WITHOUT = 0.1
WORKING_LINE = "I find the richer, take the amount off its balance, and add it to the payee's.\n"


def keep_ledger(prompt, rng):
    step = ShownStep.of(prompt)
    must_answer = ANSWER_NOW in prompt
    worked = prompt.count(WORKING_LINE) if must_answer else len(step.entries)
    balances = step.balances
    for index, entry in enumerate(step.entries):
        balances = after(balances, [entry])
        if rng.random() < (SLIP_WITH_WORKING if index < worked else SLIP_WITHOUT):
            balances = with_slip(rng, balances, entry.amount)
    working = "" if must_answer else WORKING_LINE * worked
    return working + as_answer(balances)


def choose(observation):
    if "you can submit" in observation:
        return "submit", {}
    leader = re.search(r"Option (\d): leads", observation)
    if not leader or re.search(r"(?s)leads.*leads|: 1 behind", observation):
        return "think", {}
    return "do", {"option": int(leader[1])}


def complete(request):
    prompt = request["messages"][-1]["content"]
    if "Balances:" in prompt:
        text = keep_ledger(prompt, random.Random(request.get("seed")))
    else:
        tool, args = choose(prompt.rpartition("Steps left")[2])
        text = json.dumps({"tool": tool, "args": args})

    needed = estimate_tokens(text)
    tokens = min(needed, request.get("max_tokens", needed))
    message = {"role": "assistant", "content": text[: len(text) * tokens // needed]}
    choice = {"message": message, "finish_reason": "length" if tokens < needed else "stop"}
    usage = {"prompt_tokens": len(json.dumps(request)) // 4, "completion_tokens": tokens}
    return {"choices": [choice], "usage": usage}


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(complete(request)).encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Endpoint)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    sys.exit(subprocess.call(sys.argv[1:], env=os.environ | {"OPENAI_BASE_URL": url}))
