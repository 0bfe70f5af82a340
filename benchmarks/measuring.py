"""Run a function or a command in a process of its own, for an honest time and peak memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def timed_command(*words: object, **environment: str) -> tuple[float, float, str]:
    """Seconds, peak GiB and standard output."""
    started = time.perf_counter()
    environment = os.environ | {"TQDM_DISABLE": "1"} | environment
    job = subprocess.Popen(list(map(str, words)), env=environment, stdout=subprocess.PIPE, text=True)
    output = job.stdout.read()
    _, status, usage = os.wait4(job.pid, 0)
    if status:
        raise SystemExit(f"Failed: {words}")
    return time.perf_counter() - started, peak_gib(usage), output


def isolated(module: str, function: str, *arguments: object, **environment: str) -> tuple[object, float]:
    """What `module.function(*arguments)` returns, and the peak GiB."""
    script = (
        f"import json, sys, {module}; print(json.dumps({module}.{function}(*json.load(open(sys.argv[1])))))"
    )
    with tempfile.TemporaryDirectory() as folder:  # thousands of paths are too long for a command line
        with open(path := os.path.join(folder, "arguments.json"), "w") as file:
            json.dump(arguments, file)
        here = os.path.dirname(os.path.abspath(__file__))
        _, peak, output = timed_command(sys.executable, "-c", script, path, PYTHONPATH=here, **environment)
    return json.loads(output.splitlines()[-1]), peak


def timed(work) -> tuple[object, float]:
    """What `work` returns, and its seconds. On one thread those are the processor's, so other jobs do not count."""
    import torch

    alone = torch.get_num_threads() == 1 and not torch.cuda.is_available()
    clock = time.process_time if alone else time.perf_counter
    started, result = clock(), work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return result, clock() - started


def seconds(work) -> float:
    return timed(work)[1]


def peak_gib(usage=None) -> float:
    import resource  # here, since Windows has none

    usage = usage or resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)


def chosen_by(network) -> str:
    """The default's boxes, and whether it has a kernel classifier."""
    boxes = [f"{slot.kind}:{slot.side**2:.0%}" for slot in network.slots]
    return " ".join(boxes + ["kernel"] * bool(network.examples_kept))


def record(table: str, row: dict[str, object]) -> None:
    """Put a row in results/TABLE.csv, in place of any earlier one for that data, recipe, seed and hardware."""
    import pandas as pd
    from filelock import FileLock

    from opal.comparing import commit, hardware

    first = ["data", "recipe", "photos", "seed", "backbone", "commit", "hardware"]
    path = Path(__file__).parent.parent / f"results/{table}.csv"
    new = {"commit": commit(), "hardware": hardware()} | row
    with FileLock(Path(tempfile.gettempdir(), "opal-results.lock")):
        rows = pd.DataFrame([*(pd.read_csv(path).to_dict("records") if path.exists() else []), new])
        rows = rows.drop_duplicates(["data", "recipe", "seed", "hardware"], keep="last")
        rows[first + [name for name in rows if name not in first]].round(4).to_csv(path, index=False)
