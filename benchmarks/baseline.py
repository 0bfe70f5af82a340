"""Time the library and a plain baseline in turn. Usage: baseline.py DATA"""

import sys
import tempfile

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
    line("DINOv2-S pass", isolated("plain", "dinov2", count), isolated("ours", "dinov2", count))

    print(f"\nopal --help: {min(timed_command('opal', '--help')[0] for _ in range(3)):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        crop = ["--crop"] * photos.has_boxes
        cold, cached = (
            timed_command("opal", "train", data, *crop, "--out", f"{folder}/{run}", OPAL_CACHE=folder)
            for run in "ab"
        )
    plain_run = 30 * 0.8 * (len(photos.split("train")) or 0.8 * len(photos)) / plain_training[0]
    print(
        f"opal train, from cold: {cold[0]:.0f} s and {cold[1]:.1f} GiB, 1/{plain_run / cold[0]:.0f} of the baseline's 30 epochs"
    )
    print(f"opal train, from the cache: {cached[0]:.0f} s, {cached[0] / cold[0]:.2f} of the first")


if __name__ == "__main__":
    main(sys.argv[1])
