"""Fine-tune SmolLM2-135M on the ledger, with written working and without, and measure its hazard.

    python benchmarks/fine_tuning.py --out runs/fine-tuning

Each form is trained from three seeds, and measured as it learns. Then the first seed of each plays
``longtask sweep thinking``. It needs torch and transformers, and downloads the model on first use.

Finished figures go into fine_tuning.json, and are never made again. After a kill, the same command
goes on from the last saved update. Start it once for each core: the processes share out the runs.
"""

import argparse
import functools
import json
import os
import threading
import time
from contextlib import suppress
from pathlib import Path

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import gymnasium as gym
import torch
from filelock import FileLock, Timeout
from fine_tuning_report import plot, tables
from kept import PAGE, publish
from ledger_shortcuts import shortcuts
from transformers import AutoModelForCausalLM, AutoTokenizer

from longtask.agents import make_agent, report_usage
from longtask.analysis.estimators.hazard import hazard
from longtask.core.files import whole_file, write_text
from longtask.integrations.export import training_seeds
from longtask.runner.engines import INLINE
from longtask.suites.sweep.thinking import ThinkingSweep
from longtask.train import evaluate

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LEDGER = "LongTaskLedger-v0"
# The model sees one step at a time, so tasks of one step give its hazard at any length.
SETTINGS = {"length": 1, "entries": 2, "accounts": 2, "max_amount": 9}
# The model writes about 14 tokens a second on a core, and an entry arrives each second.
RUNNING_CLOCK = {"seconds_per_token": 0.07, "arrival_seconds": 2, "deadline_seconds": 2}
BUDGETS = (0, 20, 40, 80)
"""An entry's working takes 20 tokens."""
TEACHERS = {"working": "oracle:working=true", "bare": "oracle"}
SEEDS = (0, 1, 2)
BATCH = 8
CHECKPOINTS = (256, 512, 1024, 2048)
LEARNING_RATE = 2e-4
WARMUP_UPDATES = 8
UPDATES_PER_SAVE = 16
MAX_REPLY_TOKENS = 64
MAX_ANSWER_TOKENS = 14
MARK = "Answer:"
_GATHER_SECONDS = 0.3


def prompt_for(observation):
    """The step's balances and entries. A tuned model needs neither the rules nor the heading."""
    return observation[observation.rindex("Balances:") :] + "\n"


def load_model():
    tokenizer = AutoTokenizer.from_pretrained(MODEL, padding_side="left")
    return AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32), tokenizer


class Decoder:
    """Greedy decoding for episodes that run at once: in one batch, and each prompt only once."""

    def __init__(self, model, tokenizer):
        self.tokenizer = tokenizer
        self._model = model
        self._waiting = {}
        self._completions = {}
        self._lock = threading.Lock()

    def complete(self, prompt, max_tokens):
        self._waiting[prompt] = max_tokens
        with self._lock:
            if prompt not in self._completions:
                time.sleep(_GATHER_SECONDS)  # The other episodes add their prompts.
                self._decode_waiting()
            return self._completions[prompt]

    def _decode_waiting(self):
        limits = {
            prompt: limit
            for prompt, limit in self._waiting.copy().items()
            if prompt not in self._completions
        }
        inputs = self.tokenizer(list(limits), return_tensors="pt", padding=True)
        outputs = self._model.generate(
            **inputs, max_new_tokens=max(limits.values()), do_sample=False
        )
        written = outputs[:, inputs["input_ids"].shape[1] :]
        for (prompt, limit), tokens in zip(limits.items(), written, strict=True):
            text = self.tokenizer.decode(tokens[:limit], skip_special_tokens=True)
            self._completions[prompt] = text


class TunedModel:
    """The model as an agent. It keeps to the world's budget, and reports its tokens."""

    reads_text = True
    reports_usage = True
    concurrency = 16

    def __init__(self, decoder):
        self._decoder = decoder

    def bind(self, view):
        self._view = view

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        prompt = prompt_for(observation)
        reply = self._decoder.complete(prompt, MAX_REPLY_TOKENS)

        # Past the budget, keep the whole lines of working that fit, and force the answer.
        budget = self._view.token_budget().thought
        working, _, _ = reply.partition(MARK)
        if budget is not None and self._count(working) > budget:
            lines = working.splitlines(keepends=True)
            while self._count("".join(lines)) > budget:
                lines.pop()
            forced = "".join(lines) + MARK
            reply = forced + self._decoder.complete(prompt + forced, MAX_ANSWER_TOKENS)

        report_usage(output_tokens=self._count(reply), cost=0.0)
        return reply, None

    def _count(self, text):
        return len(self._decoder.tokenizer.encode(text))


def tuned(weights):
    """The agent for the sweep, from a file of trained weights."""
    return TunedModel(_decoder_for(weights))


@functools.cache
def _decoder_for(weights):
    model, tokenizer = load_model()
    model.load_state_dict(torch.load(weights))
    return Decoder(model.eval(), tokenizer)


class Figures:
    """The finished figures, in a file that the processes share."""

    def __init__(self, path, plan, lock):
        self._path = path
        self._plan = plan
        self._lock = FileLock(lock)

    def read(self):
        if not self._path.exists():
            return {"plan": self._plan, "curves": {}, "sweeps": {}}
        stored = json.loads(self._path.read_bytes())
        if stored["plan"] != self._plan:
            raise SystemExit(f"{self._path} is of another plan. Give other --figures and --out")
        return stored

    def keep(self, part, name, value):
        with self._lock:
            stored = self.read()
            stored[part][name] = value
            write_text(self._path, json.dumps(stored, indent=1, sort_keys=True) + "\n")


def examples_for(form, seed, count):
    """Prompts and the teacher's replies, on seeds that evaluation never uses."""
    env = gym.make(LEDGER, **SETTINGS)
    teacher = make_agent(TEACHERS[form], env)
    observations = [env.reset(seed=each)[0] for each in training_seeds(count, seed)]
    return [(prompt_for(each), teacher.predict(each)[0]) for each in observations]


def reply_loss(model, tokenizer, examples):
    """The cross-entropy of the replies' tokens. The prompts' logits are never computed."""
    sequences = []
    reply_masks = []
    for prompt, reply in examples:
        prompt_tokens = tokenizer.encode(prompt)
        reply_tokens = [*tokenizer.encode(reply), tokenizer.eos_token_id]
        sequences.append(torch.tensor(prompt_tokens + reply_tokens))
        reply_masks.append(torch.tensor([False] * len(prompt_tokens) + [True] * len(reply_tokens)))

    # Padding goes on the right, where causal attention never sees it.
    tokens = torch.nn.utils.rnn.pad_sequence(sequences, batch_first=True)
    predicts_reply = torch.nn.utils.rnn.pad_sequence(reply_masks, batch_first=True)[:, 1:]
    hidden = model.model(tokens[:, :-1], use_cache=False).last_hidden_state
    logits = model.lm_head(hidden[predicts_reply])
    return torch.nn.functional.cross_entropy(logits, tokens[:, 1:][predicts_reply])


def measure(agent, steps):
    """Every agent plays the same steps."""
    records = evaluate(agent, LEDGER, episodes=steps, **SETTINGS)
    level = hazard(records)
    return {
        "hazard": level.hazard or 0.0,
        "hazard_low": level.low or 0.0,
        "hazard_high": level.high,
        "causes": records["cause"].value_counts().to_dict(),
    }


def steps_trained_on(seeds, plan):
    """How many of the measured steps are among each run's examples. Two seeds can draw one step."""
    env = gym.make(LEDGER, **SETTINGS)
    played = evaluate("oracle", LEDGER, episodes=plan["steps"], **SETTINGS)["seed"].tolist()
    measured = [prompt_for(env.reset(seed=each)[0]) for each in played]
    for seed in seeds:
        trained_on = {prompt for prompt, _ in examples_for("bare", seed, plan["checkpoints"][-1])}
        yield sum(prompt in trained_on for prompt in measured)


def save(state, path):
    with whole_file(path) as draft:
        torch.save(state, draft)


def train(form, seed, plan, out):
    """Train one model to the end, and return its curve. The weights stay in ``out``."""
    model, tokenizer = load_model()
    model.get_input_embeddings().requires_grad_(False)  # They are a fifth of the weights.
    parameters = [each for each in model.parameters() if each.requires_grad]
    optimizer = torch.optim.AdamW(parameters, LEARNING_RATE, weight_decay=0, fused=True)
    updates = plan["checkpoints"][-1] // BATCH
    examples = examples_for(form, seed, updates * BATCH)

    progress = {"updates": 0, "curve": [], "cpu_seconds": 0.0}
    saved = out / f"{form}-{seed}.state.pt"
    if saved.exists():
        state = torch.load(saved)
        model.load_state_dict(state.pop("model"))
        optimizer.load_state_dict(state.pop("optimizer"))
        progress = state["progress"]

    for update in range(progress["updates"], updates):
        began = time.process_time()
        warmth = min((update + 1) / WARMUP_UPDATES, 1)
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * warmth * (1 - update / updates)
        loss = reply_loss(model, tokenizer, examples[update * BATCH : (update + 1) * BATCH])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        progress["updates"] = update + 1
        progress["cpu_seconds"] += time.process_time() - began
        print(f"{form}-{seed}: update {update + 1}, loss {loss.item():.4f}", flush=True)

        seen = progress["updates"] * BATCH
        if seen in plan["checkpoints"]:
            point = {"examples": seen, "cpu_seconds": round(progress["cpu_seconds"])}
            agent = TunedModel(Decoder(model, tokenizer))
            progress["curve"].append(point | measure(agent, plan["steps"]))
            print(f"{form}-{seed}:", progress["curve"][-1], flush=True)
        if progress["updates"] % UPDATES_PER_SAVE == 0:
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
            save(state | {"progress": progress}, saved)

    if seed == SEEDS[0]:
        save(model.state_dict(), out / f"{form}.pt")
    return progress["curve"]


def sweep(form, plan, out):
    agent = f"{Path(__file__).stem}:tuned:weights={out / f'{form}.pt'}"
    world = {"settings": SETTINGS | RUNNING_CLOCK}
    experiment = ThinkingSweep(agent, world, BUDGETS, episodes=plan["steps"])
    results = experiment.run(INLINE, out / f"sweep-{form}", resume=True)
    keys = ("clock", "thinking_tokens", "hazard", "hazard_low", "hazard_high")
    keys += ("mistakes_by_cause", "thoughts_per_step")
    points = [{key: point[key] for key in keys} for point in results["points"]]
    return {"points": points, "sentences": results["sentences"]}


def run_missing(figures, plan, out):
    """Make each figure that is missing, and that no other process is making."""
    for seed in SEEDS[: plan["seeds"]]:
        for form in TEACHERS:
            name = f"{form}-{seed}"
            with suppress(Timeout), FileLock(out / f"{name}.lock", timeout=0):
                stored = figures.read()
                needs_sweep = seed == SEEDS[0] and form not in stored["sweeps"]
                # The figures travel with the repository, and the weights don't.
                needs_weights = needs_sweep and not (out / f"{form}.pt").exists()
                if name not in stored["curves"] or needs_weights:
                    figures.keep("curves", name, train(form, seed, plan, out))
                    (out / f"{name}.state.pt").unlink(missing_ok=True)
                if needs_sweep:
                    figures.keep("sweeps", form, sweep(form, plan, out))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, required=True, help="for weights, reports and the plot")
    parser.add_argument("--figures", type=Path, default=Path(__file__).with_suffix(".json"))
    parser.add_argument("--checkpoints", type=int, nargs="+", default=CHECKPOINTS)
    parser.add_argument("--steps", type=int, default=192, help="played at each point")
    parser.add_argument("--seeds", type=int, default=len(SEEDS), choices=range(1, len(SEEDS) + 1))
    parser.add_argument("--publish", action="store_true", help="put tables and plot in the manual")
    args = parser.parse_args()
    if any(count <= 0 or count % BATCH for count in args.checkpoints):
        parser.error(f"each checkpoint is a number of examples, and a multiple of {BATCH}")
    torch.set_num_threads(1)
    args.out.mkdir(parents=True, exist_ok=True)

    plan = {"checkpoints": sorted(set(args.checkpoints)), "steps": args.steps}
    figures = Figures(args.figures, plan | {"settings": SETTINGS}, args.out / "figures.lock")
    run_missing(figures, plan | {"seeds": args.seeds}, args.out)

    stored = figures.read()
    rivals = shortcuts(SETTINGS["entries"], SETTINGS["accounts"])
    by_shortcut = {name: measure(agent, args.steps) for name, agent in rivals.items()}
    text = tables(stored, by_shortcut, BUDGETS)
    print(text)
    recurring = steps_trained_on(SEEDS[: args.seeds], plan)
    print("\nMeasured steps that were also trained on, by seed:", *recurring)
    for form, found in stored["sweeps"].items():
        print(f"\n{form}:", *found["sentences"])
    plot(stored, by_shortcut, args.out / "fine-tuning.png")
    if args.publish:
        publish("fine_tuning.py --publish", text)
        plot(stored, by_shortcut, PAGE.parent / "img" / "fine-tuning.png")


if __name__ == "__main__":
    main()
