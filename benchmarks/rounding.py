"""What bfloat16, the ONNX export and int8 change in a run's answers. Usage: rounding.py RUN DATA"""

import sys
import tempfile

import numpy as np
import onnxruntime
from deployed import answer

import opal

model, tests = opal.load(sys.argv[1]), opal.load_data(sys.argv[2]).split("test")
assert not model.recipe.crop, "give it a run on whole photos"
truth, answers = tests.labels(model.classes).numpy(), {}
for precision in ("float32", "auto"):
    model.network.backbone.precision = precision
    answers[f"the library, {precision}"] = model.logits(tests).argmax(1).numpy()
with tempfile.TemporaryDirectory() as folder:
    for int8 in (False, True):
        model.export(file := f"{folder}/model.onnx", int8, check_on=tests)
        session = onnxruntime.InferenceSession(file)
        answers[f"the file, int8={int8}"] = np.array(
            [answer(session, path)[0].argmax() for path in tests.table.path]
        )
for name, labels in answers.items():
    agreements = " and ".join(f"{np.mean(labels == other):.2%}" for other in list(answers.values())[:2])
    print(f"{name}: accuracy {np.mean(labels == truth):.2%}; agrees with the library's two on {agreements}")
