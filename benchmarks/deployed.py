"""An exported file at work, with no torch. Usage: deployed.py FILE PHOTO"""

import sys
import time

import numpy as np
import onnxruntime
from PIL import Image


def answer(session, path: str):
    return session.run(None, {"photo": np.asarray(Image.open(path).convert("RGB"))})


def rate(file: str, paths: list[str], threads: int = 0) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads  # 0 is one for each core
    session = onnxruntime.InferenceSession(file, options)
    answer(session, paths[0])
    started = time.perf_counter()
    for path in paths:
        answer(session, path)
    return len(paths) / (time.perf_counter() - started)


if __name__ == "__main__":
    print(answer(onnxruntime.InferenceSession(sys.argv[1]), sys.argv[2])[1])
