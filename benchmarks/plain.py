"""The baseline: float32, eager, Adam, Pillow for every photo in every epoch, and the head as the paper states it.

Each function returns photos a second. The weights are random, which does not affect the time.
"""

import random
import tempfile

import timm
import torch
import torch.nn.functional as F
from measuring import seconds
from PIL import Image, ImageDraw
from torchvision import models, transforms
from torchvision.transforms import functional as vision

DEVICE = torch.accelerator.current_accelerator().type if torch.accelerator.is_available() else "cpu"
TO_INPUT = transforms.Compose(
    [transforms.ToTensor(), transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
)


class PlainOPAL(torch.nn.Module):
    def __init__(self, classes: int, m: int = 5) -> None:
        super().__init__()
        self.backbone, self.projection = models.convnext_tiny().features, torch.nn.Conv2d(768, classes * m, 1)
        self.register_buffer("anchors", torch.eye(classes).repeat_interleave(m, dim=1) / m**0.5)

    def forward(self, inputs):
        best, cells = self.projection(self.backbone(inputs)).softmax(1).flatten(2).max(2)
        return -(F.normalize(best)[:, None] - self.anchors).norm(dim=2), cells


class Photos(torch.utils.data.Dataset):
    def __init__(self, paths: list[str]) -> None:
        self.paths = paths
        geometric = [
            {"shear": (-27, 27, 0, 0)},
            {"shear": (0, 0, -27, 27)},
            {"translate": (0.07, 0)},
            {"translate": (0, 0.07)},
            {"degrees": 60},
            {},
        ]
        photometric = [
            transforms.ColorJitter(**{name: most})
            for name, most in [("brightness", 0.5), ("contrast", 0.5), ("saturation", 0.02)]
        ]
        photometric += [
            transforms.RandomAdjustSharpness(1.5, 1),
            transforms.RandomPosterize(random.randint(2, 8), 1),
        ]
        self.augment = transforms.Compose(
            [
                transforms.Resize((232, 232)),
                transforms.RandomChoice(
                    [transforms.RandomAffine(**{"degrees": 0} | each) for each in geometric]
                ),
                transforms.RandomHorizontalFlip(),
                transforms.RandomResizedCrop(228, (0.95, 1)),
                transforms.RandomChoice(
                    [*photometric, vision.autocontrast, vision.equalize, Image.Image.copy]
                ),
                transforms.RandomCrop(224),
                TO_INPUT,
            ]
        )

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int):
        return self.augment(Image.open(self.paths[index]).convert("RGB")), index % 2


def train(paths: list[str], classes: int, workers: int = 0) -> float:
    model = PlainOPAL(classes).to(DEVICE)
    optimiser = torch.optim.Adam(model.parameters(), 1e-4)

    def epoch(paths):
        for inputs, labels in torch.utils.data.DataLoader(
            Photos(paths), 64, shuffle=True, num_workers=workers
        ):
            optimiser.zero_grad()
            F.cross_entropy(model(inputs.to(DEVICE))[0], labels.to(DEVICE)).backward()
            optimiser.step()

    epoch(paths[: 64 if DEVICE == "cuda" else 4])
    return len(paths) / seconds(lambda: epoch(paths))


@torch.no_grad()
def explain(paths: list[str], classes: int) -> float:
    """Predict, draw five boxes on each photo and save it."""
    model = PlainOPAL(classes).to(DEVICE).eval()

    def work(paths, folder):
        for start in range(0, len(paths), 64):
            photos = [
                Image.open(path).convert("RGB").resize((224, 224), Image.BILINEAR)
                for path in paths[start : start + 64]
            ]
            logits, cells = model(torch.stack([TO_INPUT(photo) for photo in photos]).to(DEVICE))
            for number, (photo, label, own) in enumerate(
                zip(photos, logits.argmax(1), cells.view(len(photos), -1, 5)), start
            ):
                for y, x in (divmod(cell, 7) for cell in own[label].tolist()):
                    ImageDraw.Draw(photo).rectangle((32 * x, 32 * y, 32 * x + 32, 32 * y + 32), outline="red")
                photo.save(f"{folder}/{number}.jpg")

    with tempfile.TemporaryDirectory() as folder:
        work(paths[:4], folder)
        return len(paths) / seconds(lambda: work(paths, folder))


@torch.no_grad()
def one_pass(paths: list[str], batch_size: int) -> float:
    """From files to DINOv2-S's features: timm's model as it comes, in float32."""
    model = timm.create_model("vit_small_patch14_dinov2", img_size=224).to(DEVICE).eval()

    def work(paths):
        for start in range(0, len(paths), batch_size):
            photos = [
                Image.open(path).convert("RGB").resize((224, 224), Image.BILINEAR)
                for path in paths[start : start + batch_size]
            ]
            model.forward_features(torch.stack([TO_INPUT(photo) for photo in photos]).to(DEVICE))

    work(paths[:4])
    return len(paths) / seconds(lambda: work(paths))
