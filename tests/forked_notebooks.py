"""Run a notebook's cells in a process forked from one that has done the slow imports, which saves seconds each time."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import nbformat
import torch
from IPython.core.interactiveshell import InteractiveShell
from other_device import DEVICE, OtherDevice

FORKS = multiprocessing.get_context("spawn" if os.name == "nt" else "forkserver")
multiprocessing.set_forkserver_preload(
    ["timm", "pandas", "scipy.stats", "sklearn.metrics", "matplotlib.figure", "IPython", "nbformat"]
)


def _first_error(path, folder):
    os.chdir(folder)
    os.environ.update(MPLBACKEND="Agg", IPYTHONDIR=str(folder / ".ipython"))
    if (
        not torch.accelerator.is_available()
    ):  # then on a simulated device, which refuses more than the CPU does
        os.environ["OPAL_DEVICE"] = str(DEVICE)
        OtherDevice().__enter__()
    shell = InteractiveShell.instance()
    shell.display_formatter.active_types = shell.display_formatter.format_types
    for cell in nbformat.read(path, 4).cells:
        if (
            cell.cell_type == "code"
            and not (result := shell.run_cell(cell.source, store_history=True)).success
        ):
            return f"{result.error_before_exec or result.error_in_exec!r} in\n{cell.source}"
    return None


def first_error(path, folder):
    with ProcessPoolExecutor(1, FORKS) as process:
        return process.submit(_first_error, path, folder).result()
