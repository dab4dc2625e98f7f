"""What bursts cost: every image is made into five jittered frames, and tied into a group.

python -m benchmarks.bursts IMAGES --features CACHE --budget USD [--backbone NAME]
"""

import argparse
import hashlib
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import ImageEnhance

from training.features.library import Library
from training.features.names import DEFAULT_BACKBONES
from training.groups import Groups
from training.images import open_image
from training.money import parse_usd
from training.simulation.datasets import Dataset, Split
from training.simulation.experiment import Experiment, Setup

FRAMES = 5


def jittered(content, rng):
    image = open_image(content, 448).rotate(rng.uniform(-4, 4))
    left, top, right, bottom = rng.uniform(0, 0.08, 4) * np.tile(image.size, 2)
    image = image.crop((left, top, image.width - right, image.height - bottom))
    encoded = io.BytesIO()
    ImageEnhance.Brightness(image).enhance(rng.uniform(0.85, 1.15)).save(
        encoded, "JPEG", quality=85
    )
    return encoded.getvalue()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("--features", type=Path, required=True)
    parser.add_argument("--budget", type=parse_usd, required=True)
    parser.add_argument("--backbone", action="append")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--only", default="", help="the cases whose names hold this")
    given = parser.parse_args()

    dataset = Dataset.from_folders(given.images)
    library = Library(given.features, given.backbone or DEFAULT_BACKBONES)
    rng = np.random.default_rng(0)
    frames = [jittered(dataset.read(key), rng) for key in dataset.paths for _ in range(FRAMES)]
    keys = [hashlib.sha256(each).hexdigest() for each in frames]
    library.complete(keys, dict(zip(keys, frames, strict=True)).get, "auto")
    loose, burst = library.load(keys), np.repeat(np.arange(len(dataset.truth)), FRAMES)
    single = dataset.features(library, "auto")
    grouped = Groups.of(loose, burst, np.zeros(len(burst), bool)).features

    def frame_by_frame(split):
        return Split(*(np.flatnonzero(np.isin(burst, rows)) for rows in vars(split).values()))

    cases = {
        "no bursts": (single, dataset.truth, replace),
        "bursts, grouped": (grouped, dataset.truth, replace),
        "bursts, not grouped": (loose, dataset.truth[burst], frame_by_frame),
    }
    for name, (features, truth, adapt) in cases.items():
        if given.only not in name:
            continue
        splits = range(1 if features is loose else given.splits)
        reports = [
            Experiment(features, truth, adapt(dataset.split(5, seed)), seed)
            .run(Setup(budget=given.budget))
            .report
            for seed in splits
        ]
        measures = ("label_accuracy", "calibration_error", "spent_usd")
        print(
            name, {each: round(float(np.mean([r[each] for r in reports])), 3) for each in measures}
        )


if __name__ == "__main__":
    main()
