"""What saving photos again as JPEG does to the scores, for results/jpeg.csv. Usage: jpeg.py CUB30 COPY_OF_CUB

The same photos are fitted and scored as the original files, and as they are in the copy.
"""

import sys

from measuring import record
from trials import some_classes

import opal
from opal.data.image_set import ImageSet

originals = opal.load_data(sys.argv[1])
sets = {"original": originals, "saved again": some_classes(opal.load_data(sys.argv[2]), originals.classes)}
for name, birds in sets.items():
    whole = ImageSet(birds.table.drop(columns="keypoints"))  # part quality is defined on cropped photos
    runs = [("fast", whole, 0), *(("random-start", birds, seed) for seed in range(3))]
    for recipe, photos, seed in runs:
        model = opal.fit(photos, recipe=recipe, seed=seed, crop=photos is birds)
        row = {"data": name, "recipe": recipe, "seed": seed, "backbone": model.recipe.backbone}
        record("jpeg", row | opal.evaluate(model, photos))
