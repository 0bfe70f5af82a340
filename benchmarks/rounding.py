"""What bfloat16 changes in a trained model's answers. Usage: rounding.py RUN DATA"""

import sys

import numpy as np

import opal
from opal.networks.acceleration import fastest_dtype

model, tests = opal.load(sys.argv[1]), opal.load_data(sys.argv[2]).split("test")
boxes = {}
for precision in ("float32", "auto"):
    model.network.backbone.precision = precision
    whys = model.explain(list(tests.table.path), tests.boxes(model.recipe.crop))
    boxes[precision] = np.stack([why.of(label).boxes for why, label in zip(whys, tests.table.label)])
    print(
        f"{fastest_dtype(model.network.backbone)}: accuracy {np.mean([why.label for why in whys] == tests.table.label):.2%}"
    )
print(f"{(boxes['auto'] != boxes['float32']).any(-1).mean():.1%} of the true class's boxes move")
