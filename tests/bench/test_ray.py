"""A real Ray, which reaches outward by default, so it runs where there is only loopback."""

import importlib.util
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from longtask.core.runs import RunFolder
from longtask.suites.bench.competitors import enter
from longtask.suites.bench.run import run_bench

# The last three flags end every process of Ray's along with the test.
ISOLATE = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]


def skip_without_isolation():
    if importlib.util.find_spec("ray") is None:
        pytest.skip("Ray is not installed")
    if shutil.which("unshare") is None:
        pytest.skip("Ray needs a network namespace here, and unshare is not on PATH")
    probe = "import socket; assert [name for _, name in socket.if_nameindex()] == ['lo']"
    tried = subprocess.run([*ISOLATE, sys.executable, "-c", probe], capture_output=True, text=True)
    if tried.returncode:
        pytest.skip(f"Ray needs a namespace with only loopback: {tried.stderr.strip()[-200:]}")


def test_ray_gives_the_local_results_with_no_shared_disk_and_a_killed_worker(
    engine, home, trained, tmp_path, no_report
):
    skip_without_isolation()
    shutil.copytree(trained[0], home / "model")
    agents, axes = ["own_agents:Dithering", "model"], ["horizon"]
    expected = run_bench(enter(agents), axes, engine, home / "local", quick=True)

    # The command works in a folder that exists only in its own mount namespace.
    (private := tmp_path / "private").mkdir()
    bench = [sys.executable, "-m", "longtask", "bench", "--quick", "--workers", "1"]
    bench += ["--out", str(tmp_path / "out"), "--agent", *agents, "--axis", *axes]
    steps = [
        ["mount", "-t", "tmpfs", "private", str(private)],
        ["cp", "-r", str(home / "own_agents.py"), str(home / "model"), str(private)],
        ["cd", str(private)],
        bench,
    ]
    script = " && ".join(map(shlex.join, steps)) + ' --ray "$ADDRESS"'
    (order := tmp_path / "kill-parent").touch()
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    with tempfile.TemporaryDirectory() as short:  # A socket's path may have about 100 characters.
        env = {name: x for name, x in os.environ.items() if not name.startswith("RAY_")} | {
            **{"HOME": str(tmp_path), "RAY_TMPDIR": short, "KILL": str(order)},
            **{"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"},
        }
        launcher = [sys.executable, "-P", str(Path(__file__).with_name("isolated_ray.py"))]
        command = [*ISOLATE, *launcher, "unshare", "--mount", "sh", "-c", script]
        done = subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=900
        )
    assert done.returncode == 0, done.stderr
    assert not order.exists() and not list(private.iterdir())
    assert json.loads((tmp_path / "out" / "results.json").read_bytes()) == expected
    assert RunFolder.open(tmp_path / "out").records() == RunFolder.open(home / "local").records()
