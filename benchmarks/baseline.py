"""Time the library and a plain baseline in turn. Usage: baseline.py DATA"""

import sys
import tempfile
from pathlib import Path

import torch
from measuring import isolated, timed_command

import opal
from opal.networks.acceleration import native_bfloat16
from opal.support.processes import team


def line(work: str, plain: tuple[float, float], ours: tuple[float, float]) -> None:
    print(
        f"| {work} | {plain[0]:.1f} | {ours[0]:.1f} | {ours[0] / plain[0]:.2f}× | {plain[1]:.1f} | {ours[1]:.1f} |",
        flush=True,
    )


def the_default(data: str, paths: list[str], folder: Path) -> None:
    """Through the command line and the exported file. default_speed.py times it in Python."""

    def train(out: str, cache: str, *options: str) -> str:
        took, peak, _ = timed_command(
            "opal", "train", data, "--out", folder / out, *options, OPAL_CACHE=str(folder / cache)
        )
        return f"{took:.0f} s and {peak:.1f} GiB"

    times = {
        "from cold": train("run", "a"),
        "from the cache": train("again", "a"),
        "part-start from cold": train("parts", "b", "--recipe", "part-start"),
    }
    run, file = str(folder / "run"), str(folder / "int8.onnx")
    timed_command("opal", "export", run, "--out", file, "--int8", "--check-on", data)
    line(
        "the int8 file, one photo at a time",
        isolated("plain", "one_pass", paths[:64], 1),
        isolated("deployed", "rate", file, paths),
    )
    line(
        "the same, with one thread on each side",
        isolated("plain", "one_pass", paths[:64], 1, OMP_NUM_THREADS="1"),
        isolated("deployed", "rate", file, paths, 1),
    )
    first = timed_command(sys.executable, Path(__file__).with_name("deployed.py"), file, paths[0])[0]
    command = timed_command("opal", "explain", run, paths[0], "--out", folder / "one")[0]
    print(
        f"opal train: {times}\nfirst answer: {first:.2f} s from the file, {command:.1f} s from opal explain",
        flush=True,
    )


def main(data: str) -> None:
    photos, device = opal.load_data(data), team().device
    count, classes = 2048 if device.type == "cuda" else 128, len(photos.classes)
    paths = list(photos.table.path.sample(count, replace=len(photos) < count, random_state=0))
    distinct = list(dict.fromkeys(paths))
    name = torch.cuda.get_device_name() if device.type == "cuda" else torch.backends.cpu.get_cpu_capability()
    print(
        f"{name}, {torch.get_num_threads()} threads, native bfloat16: {native_bfloat16(device)}, torch {torch.__version__}\n"
    )
    print("| work | baseline, photos/s | ours | ratio | baseline, peak GiB | ours |\n" + "| --- " * 6 + "|")

    plain_training, training = (
        isolated("plain", "train", paths, classes),
        isolated("ours", "train", paths, classes, "auto"),
    )
    line("`paper` training", plain_training, training)
    if device.type == "cuda":
        line("against 16 loader workers", isolated("plain", "train", paths, classes, 16), training)
    line(
        "the same in float32",
        plain_training,
        isolated("ours", "train", paths[: count // 2], classes, "float32"),
    )
    plain = isolated("plain", "explain", distinct, classes)
    for precision, suffix in [("auto", ""), ("float32", ", in float32")]:
        rates, peak = isolated("ours", "explain", distinct, precision)
        line(f"explaining, as data{suffix}", plain, (rates[0], peak))
        line(f"explaining, with pictures and report{suffix}", plain, (rates[1], peak))
    with tempfile.TemporaryDirectory() as folder:
        the_default(data, distinct, Path(folder))
        table, epochs = photos.table[["path", "label"]][:130].assign(split="train"), 10
        table.to_csv(f"{folder}/some.csv", index=False)
        took, peak, _ = timed_command(
            "opal",
            "train",
            f"{folder}/some.csv",
            "--recipe",
            "paper",
            "--epochs",
            epochs,
            "--out",
            f"{folder}/paper",
        )
        trained = epochs * (opal.load(f"{folder}/paper").photos.split == "train").sum()
        line(
            f"`opal train --recipe paper`, {epochs} epochs on 130 photos",
            plain_training,
            (trained / took, peak),
        )
    print(f"opal --help: {min(timed_command('opal', '--help')[0] for _ in range(3)):.2f} s")


if __name__ == "__main__":
    main(sys.argv[1])
