"""Do the outlines fall on the subject? Compared with a centred disc of the same area.

python -m benchmarks.outlines IMAGES BOXES.csv --features CACHE [--backbone NAME]
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from tests.support import read_csv
from training.arrays import chunks
from training.classifier import NO_LABEL
from training.explanations import explain
from training.features.library import Library
from training.features.names import DEFAULT_BACKBONES
from training.features.views import DECODE_PIXELS
from training.images import open_image
from training.loop import take_turn
from training.settings import Settings
from training.simulation.datasets import Dataset
from training.space import Space
from training.state import Answers, State
from training.strategies import STRATEGIES


def shares_inside(outline, size, box):
    canvas = Image.new("1", size)
    for polygon in outline:
        ImageDraw.Draw(canvas).polygon(
            [tuple(np.multiply(point, size)) for point in polygon], fill=1
        )
    mask = np.array(canvas)
    rows, columns = np.indices(mask.shape)
    distance = np.hypot(rows - size[1] / 2, columns - size[0] / 2)
    disc = distance <= np.quantile(distance, mask.mean())
    x, y, width, height = (float(box[name]) for name in ("x", "y", "width", "height"))
    inside = (columns >= x) & (columns < x + width) & (rows >= y) & (rows < y + height)
    return inside[mask].mean(), inside[disc].mean(), mask.mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("boxes", type=Path)
    parser.add_argument("--features", type=Path, required=True)
    parser.add_argument("--backbone", action="append")
    parser.add_argument("--questions", type=int, default=300)
    parser.add_argument("--sheet", type=Path, help="also draw the first 40 into this image")
    given = parser.parse_args()

    backbones = given.backbone or DEFAULT_BACKBONES
    dataset = Dataset.from_folders(given.images)
    features, digests = (
        dataset.features(Library(given.features, backbones), "auto"),
        list(dataset.paths),
    )
    is_seed = np.isin(np.arange(len(digests)), dataset.split(5, 0).seeds)
    trusted = np.where(is_seed, dataset.truth, NO_LABEL)
    state = State(Space(features), len(dataset.class_names), trusted, Answers.of([]), Settings(), 0)
    turn = take_turn(STRATEGIES["ssl-hf"], state)

    boxes = {row["path"]: row for row in read_csv(given.boxes)}
    shares, sheet = [], Image.new("RGB", (8 * 240, 5 * 200), "white")
    for batch in chunks(turn.questions[: given.questions], 8):
        rows = np.array([question.image for question in batch])
        images = [open_image(dataset.read(digests[row]), DECODE_PIXELS) for row in rows]
        classes = [[question.proposed, *question.rivals] for question in batch]
        explanations = explain(
            turn.beliefs.head, backbones, "auto", images, features.take(rows), classes
        )
        for row, image, explanation in zip(rows, images, explanations, strict=True):
            for polygon in explanation.outline():
                points = [tuple(np.multiply(point, image.size)) for point in polygon]
                ImageDraw.Draw(image).polygon(points, outline="red", width=3)
            box = boxes[dataset.paths[digests[row]]]
            shares.append(shares_inside(explanation.outline(), image.size, box))
            image.thumbnail((238, 198))
            line, place = divmod(len(shares) - 1, 8)
            sheet.paste(image, (240 * place, 200 * line))
    if given.sheet:
        sheet.save(given.sheet)
    print("Leading backbone:", backbones[turn.beliefs.head.leading_backbone])
    print(
        "In the box: outline {:.3f}, centred disc {:.3f}. Area {:.3f}".format(*np.mean(shares, 0))
    )


if __name__ == "__main__":
    main()
