"""Fine-tune a small language model on exported episodes, and measure its hazard as it learns.

    python benchmarks/fine_tuning.py --out runs/fine-tuning

It needs the llm and trl extras, and downloads the model from the Hugging Face Hub on first use.
Each checkpoint is served on loopback and played by ``react`` on evaluation seeds. Run it again to
go on from the last checkpoint.
"""

import argparse
import functools
import json
import os
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import matplotlib.pyplot as plt
import torch
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer, TrainerCallback
from trl import SFTConfig, SFTTrainer

from longtask.integrations.export import export
from longtask.runner.config import EnvConfig
from longtask.runner.eval_run import run_eval

ENV = EnvConfig("LongTask-v0", {"length": 8})
TEACHER = "careful"
TRAINING_EPISODES = 60
EVALUATION_EPISODES = 50
BATCH = 8
CHECKPOINTS = (0, 16, 32, 64, 128)
MAX_TOKENS = 4
# SmolLM2's chat format with the replies marked for the loss. It leaves out the system message,
# which is the same in every chat and would double the tokens.
TEMPLATE = (
    "{% for m in messages if m.role != 'system' %}{{ '<|im_start|>' + m.role + '\\n' }}"
    "{% if m.role == 'assistant' %}{% generation %}{{ m.content }}<|im_end|>{% endgeneration %}"
    "{% else %}{{ m.content + '<|im_end|>\\n' }}{% endif %}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)


@contextmanager
def served(model, tokenizer):
    """A chat completions endpoint that decodes greedily, and so answers each prompt only once."""

    @functools.cache
    def complete(prompt):
        given = tokenizer(prompt, return_tensors="pt")
        size = given["input_ids"].shape[1]
        tokens = model.generate(**given, max_new_tokens=MAX_TOKENS, do_sample=False, use_cache=True)
        tokens = tokens[0, size:]
        text = tokenizer.decode(tokens, skip_special_tokens=True)
        choice = {
            "message": {"role": "assistant", "content": text},
            "finish_reason": "stop" if tokens[-1] == tokenizer.eos_token_id else "length",
        }
        usage = {"prompt_tokens": size, "completion_tokens": len(tokens)}
        return json.dumps({"choices": [choice], "usage": usage}).encode()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
            body = complete(
                tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
            )
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def measure(model, tokenizer, step, out):
    result = out / f"eval-{step}.json"
    if result.exists():
        return
    began = time.process_time()
    with served(model.eval(), tokenizer) as url:
        agent = f"react:model=tuned,base_url={url},prompt=short,concurrency=1"
        found = run_eval(agent, ENV, episodes=EVALUATION_EPISODES)
    now = time.process_time()
    result.write_text(json.dumps(found | {"cpu_seconds": now, "evaluation_seconds": now - began}))
    show(step, json.loads(result.read_text()))


def show(name, found):
    keys = ("hazard", "hazard_low", "hazard_high", "success_rate", "causes")
    keys += ("cpu_seconds", "evaluation_seconds")
    print(json.dumps({"agent": name} | {x: found[x] for x in keys if x in found}), flush=True)


class MeasureCheckpoints(TrainerCallback):
    def __init__(self, out):
        self.out = out

    def on_step_end(self, args, state, control, **_):
        control.should_save = state.global_step in CHECKPOINTS

    def on_save(self, args, state, control, model, processing_class, **_):
        measure(model, processing_class, state.global_step, self.out)

    on_train_begin = on_save  # A run may have been stopped in the middle of an evaluation.


def fine_tune(name, out):
    data = out / f"{TEACHER}.jsonl"
    if not data.exists():
        export(TEACHER, ENV, data, episodes=TRAINING_EPISODES, prompt="short")
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(name)
    measure(model, tokenizer, 0, out)  # With its own template, so that it is told how to reply.
    tokenizer.chat_template = TEMPLATE
    config = SFTConfig(
        str(out),
        max_steps=CHECKPOINTS[-1],
        per_device_train_batch_size=BATCH,
        learning_rate=2e-4,
        warmup_steps=5,
        assistant_only_loss=True,
        bf16=False,
        gradient_checkpointing=False,
        use_cpu=True,
        save_total_limit=1,
        logging_steps=5,
        disable_tqdm=True,
        report_to="none",
    )
    SFTTrainer(
        model,
        config,
        train_dataset=Dataset.from_json(str(data)),
        processing_class=tokenizer,
        callbacks=[MeasureCheckpoints(out)],
    ).train(resume_from_checkpoint=any(out.glob("checkpoint-*")))


def plot(curve, references, path):
    figure, axes = plt.subplots(figsize=(7, 3.8), layout="constrained")
    shown = [BATCH * step for step in curve]
    for decisions, found in zip(shown, curve.values(), strict=True):
        # With no failures there is only an upper bound, and its line runs off the plot.
        axes.vlines(decisions, found["hazard_low"] or 1e-9, found["hazard_high"], color="C0")
    axes.plot(shown, [x["hazard"] for x in curve.values()], "o-", label="the model, 95% intervals")
    for color, (name, found) in enumerate(references.items(), 1):
        label = f"{name}, 95% interval"
        band = found["hazard_low"] or 1e-9, found["hazard_high"]
        axes.axhspan(*band, color=f"C{color}", alpha=0.25, linewidth=0, label=label)
    axes.set_xscale("symlog", linthresh=shown[1], linscale=0.3)
    axes.set_xticks(shown, [f"{decisions:,}" for decisions in shown])
    axes.set(xlabel="Decisions trained on", ylabel="Hazard per step", yscale="log")
    axes.set_ylim(1e-3, 1.3)
    axes.legend(loc="lower left")
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    results = {step: args.out / f"eval-{step}.json" for step in CHECKPOINTS}
    if not results[CHECKPOINTS[-1]].exists():
        fine_tune(args.model, args.out)
    curve = {step: json.loads(path.read_text()) for step, path in results.items()}
    references = {x: run_eval(x, ENV, episodes=EVALUATION_EPISODES) for x in ("hasty", TEACHER)}
    for name, found in (curve | references).items():
        show(name, found)
    plot(curve, references, args.out / "fine-tuning.png")


if __name__ == "__main__":
    main()
