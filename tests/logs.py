"""Made-up logs in each format's shape. All hold the same runs: four tasks, tried twice each."""

import json

from longtask.analysis import analyze, read_runs

SCORES = {"q0": (1, 1), "q1": (1, 0), "q2": (0, 0), "q3": (1, 1)}
RUNS = [(task, trial, won) for task, tries in SCORES.items() for trial, won in enumerate(tries)]
LENGTHS = {"q0": 1, "q1": 4, "q2": 16, "q3": 2}
TALK = [{"role": "user", "content": 'Say "é", then stop.\n'}]


def result(*paths, unscored="harness", **reading):
    return analyze(read_runs(*paths, **reading), bootstrap=0, unscored=unscored).to_dict()


def counts(found):
    return {name: (x["runs"], x["unscored"]) for name, x in found["agents"].items()}


def noted(found, words):
    return any(words in note for note in found["notes"])


def rates(found):
    return {name: agent["success_rate"] for name, agent in found["agents"].items()}


def save(path, value, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(value if isinstance(value, str) else json.dumps(value, **options), "utf-8")
    return path


def inspect_log(model="lab/small", evaluation="E1", **spec):
    samples = [
        {
            "id": task,
            "epoch": trial + 1,
            "input": "Go.",
            "target": "done",
            "messages": TALK,
            "scores": {"match": {"value": "IC"[won]}, "judge": {"value": {"kind": 1.0}}},
            "metadata": {"timing": {"minutes": LENGTHS[task], "why": "x" * 2000 * trial}},
            "store": {"steps": 2 * LENGTHS[task]},
        }
        for task, trial, won in RUNS
    ]
    error = {"message": "HTTP 500", "traceback": "", "traceback_ansi": ""}
    samples.insert(0, samples[0] | {"epoch": 3, "scores": {}, "error": error})
    spec = {"task": "errands", "task_id": evaluation, "model": model, "run_id": "R"} | spec
    spec |= {"created": "2026-01-01T00:00:00+00:00", "config": {"epochs": 3}}
    spec |= {"dataset": {"sample_ids": list(SCORES)}}
    metrics = {"stderr": {"name": "stderr", "value": float("nan")}}
    results = {"scores": [{"name": "match", "scorer": "match", "metrics": metrics}]}
    return {"version": 2, "status": "success", "eval": spec, "results": results, "samples": samples}


def inspect(folder):
    return save(folder / "2026-01-01_errands.json", inspect_log(), indent=2)


def tau_bench(folder, name="small-airline", domain="Airline"):
    traj = [{"role": "system", "content": f"# {domain} Agent Policy\n\nBe kind."}, *TALK]
    runs = [
        {"task_id": int(task[1]), "reward": float(won), "info": {}, "traj": traj, "trial": trial}
        for task, trial, won in RUNS
    ]
    return save(folder / f"{name}.json", runs, indent=2)


def tau2_bench(folder, **settings):
    runs = [
        {"id": f"{folder.name}-{task}-{trial}", "task_id": task, "termination_reason": "user_stop"}
        | {"agent_cost": 0.25, "reward_info": {"reward": won}, "messages": TALK, "trial": trial}
        for task, trial, won in [*RUNS, ("q0", 2, 0)]
    ]
    runs[-1]["termination_reason"] = "infrastructure_error"
    info = {"user_info": {"llm": "other"}, "agent_info": {"llm": "small"}}
    info |= {"environment_info": {"domain_name": "telecom"}, **settings}
    tasks = [{"id": task} for task in SCORES]
    return save(folder / "telecom.json", {"info": info, "tasks": tasks, "simulations": runs})


def swe_bench(folder):
    ids = {"resolved": "abcde", "unresolved": "fg", "empty_patch": "h", "error": "i"}
    ids |= {"incomplete": "j", "completed": "abcdefg", "submitted": "abcdefghi"}
    report = {f"{name}_ids": [f"lab__tool-{x}" for x in found] for name, found in ids.items()}
    return save(folder / "small.run1.json", {"total_instances": 10} | report, indent=4)


def terminal_bench(folder):
    trials = [
        {"id": f"u{task}{trial}", "trial_name": f"{task}.{trial + 1}-of-3.run", "task_id": task}
        | {"is_resolved": None if won is None else bool(won), "failure_mode": "unset"}
        for task, trial, won in [*RUNS, ("q0", 2, None)]
    ]
    about = {"agent_name": "terminus", "model_name": "small", "dataset_name": "core"}
    save(folder / "run" / "run_metadata.json", about | {"output_path": "runs"})
    for trial in trials:
        save(folder / "run" / trial["task_id"] / trial["trial_name"] / "results.json", trial)
    whole = {"id": "u", "results": trials, "accuracy": 5 / 9}
    for name, won in (("resolved_ids", True), ("unresolved_ids", False)):
        whole[name] = [trial["task_id"] for trial in trials if bool(trial["is_resolved"]) == won]
    return save(folder / "run" / "results.json", whole)


def harbor(folder, version="1.0", **config):
    for task, trial, won in [*RUNS, ("q0", 2, None)]:
        result = {
            "id": f"{folder.name}-{task}-{trial}",
            "config": config,
            "task_name": task,
            "trial_name": f"{task}__{trial}",
            "task_id": {"path": task},
            "agent_info": {"name": "terminus", "model_info": {"name": "small"}}
            | {"version": "unknown" if won is None else version},
            "verifier_result": None if won is None else {"rewards": {"reward": float(won)}},
            "exception_info": None if won else {"exception_type": "AgentTimeoutError"},
        }
        home = save(folder / "job" / result["trial_name"] / "result.json", result).parent
        save(home / "trial.log", "")
        save(home / "verifier" / "report.json", {f"lab__{task}": {"resolved": bool(won)}})
    return save(folder / "job" / "result.json", {"n_total_trials": 9, "stats": {}}).parent


def are(folder):
    runs = [
        {"task_id": task, "trace_id": None, "score": won}
        | {"metadata": {"scenario_id": task, "run_number": trial + 1}}
        for task, trial, won in [*RUNS, ("q0", 2, None)]
    ]
    return save(folder / "output.jsonl", "".join(json.dumps(run) + "\n" for run in runs))


def monitor(folder, name="small.monitor.csv"):
    rows = "".join(f"{won}.0,{9 + trial},0.5,{bool(won)}\r\n" for _, trial, won in RUNS)
    return save(folder / name, '#{"t_start": 1.5, "env_id": "Maze-v0"}\nr,l,t,is_success\n' + rows)
