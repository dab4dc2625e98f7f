"""Features and fine-tuning beside plain timm loops, and a device's results beside the CPU's.

python -m benchmarks.backbones IMAGES [--backbone NAME] [--device cuda] [--only PART]
"""

import argparse
import io
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks import plain_loops
from benchmarks.backbone_checks import Checks, believe, lesson_from
from benchmarks.plain_loops import timed
from training.features.devices import pick_device
from training.features.library import Library
from training.features.names import DEFAULT_BACKBONES, absolute_name
from training.fine_tuning.trainer import EPOCHS, train
from training.simulation.datasets import Dataset

PARTS = ("checks", "small", "large", "tuning")
ENLARGED = 32
UNIT = "Images a second (and a CPU second):"


def enlarged(content):
    """A stand-in for a camera's 12 megapixels. The grain gives it such a file's size."""
    image = Image.open(io.BytesIO(content)).convert("RGB")
    size = (4000, 3000) if image.width >= image.height else (3000, 4000)
    grain = np.random.default_rng(0).integers(-7, 8, (*size[::-1], 1), np.int16)
    grainy = (np.asarray(image.resize(size)) + grain).clip(0, 255).astype(np.uint8)
    Image.fromarray(grainy).save(saved := io.BytesIO(), "JPEG", quality=92)
    return saved.getvalue()


def copies(dataset, count, folder, *, large=False):
    """`count` files, made distinct by a number after the image's end."""
    digests = list(dataset.paths)[: min(count, ENLARGED if large else count)]
    contents = [dataset.read(each) for each in digests]
    if large:
        with ThreadPoolExecutor(plain_loops.WORKERS) as pool:
            contents = list(pool.map(enlarged, contents))
    files = []
    for number in range(count):
        row = number % len(contents)
        files.append(folder / str(dataset.truth[row]) / f"{number}.jpg")
        files[-1].parent.mkdir(parents=True, exist_ok=True)
        files[-1].write_bytes(contents[row] + b"%d" % number)
    return files


def report(images, seconds):
    rates = {name: images / each for name, each in seconds.items()}
    print(", ".join(f"{name} {wall:.1f} ({cpu:.1f})" for name, (wall, cpu) in rates.items()))


def time_features(folder, files, backbones, device, batch, repeats):
    dataset, importing = timed(lambda: Dataset.from_folders(folder))

    def extract(keys):
        with tempfile.TemporaryDirectory() as cache:
            library = Library(Path(cache), backbones)
            return timed(lambda: library.complete(keys, dataset.read, str(device)))[1]

    extract(list(dataset.paths)[: 32 * batch if device.type == "cuda" else batch])
    megabytes = np.mean([file.stat().st_size for file in files]) / 1e6
    print(f"{len(files)} files of {megabytes:.2f} MB, plain batch {batch}. {UNIT}")
    for _ in range(repeats):
        ours = extract(list(dataset.paths))
        seconds = {
            "plain": plain_loops.features(files, backbones, device, batch)[1],
            "plain with two looks": plain_loops.features(files, backbones, device, batch, 2)[1],
            "Poser": ours,
            "Poser with import": ours + importing,
        }
        report(len(files), seconds)


def time_tuning(folder, backbone, device, repeats):
    """Each is timed whole, from loading the weights to saving them."""
    dataset = Dataset.from_folders(folder)
    files, labels = [folder / path for path in dataset.paths.values()], dataset.truth.tolist()
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        head = believe(dataset, dataset.features(Library(out, [backbone]), str(device))).head

        def ours(count):
            lesson = lesson_from(dataset, head, count)
            train(backbone, lesson, dataset.read, out, str(device), lambda *_: True)

        def plain(count):
            plain_loops.fine_tune(files[:count], labels[:count], backbone, device, out)

        ours(16), plain(16)
        print(f"Fine-tuning on {len(files)} files. {UNIT}")
        for _ in range(repeats):
            loops = {"plain": partial(plain, len(files)), "Poser": partial(ours, len(files))}
            report(EPOCHS * len(files), {name: timed(loop)[1] for name, loop in loops.items()})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="a folder for each class")
    parser.add_argument("--backbone", action="append", help="checks and tuning take the first")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--small", type=int, default=16384, help="files")
    parser.add_argument("--large", type=int, default=1024, help="files")
    parser.add_argument("--tuning", type=int, default=2880, help="files")
    parser.add_argument("--repeats", type=int, default=1)
    given = parser.parse_args()

    backbones = [absolute_name(name) for name in given.backbone or DEFAULT_BACKBONES]
    dataset, device = Dataset.from_folders(given.images), pick_device(given.device)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    print(f"{name}, {plain_loops.WORKERS} cores, torch {torch.__version__}:", *backbones)
    for part in given.only or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            if part == "checks":
                Checks(dataset, backbones[0], folder).run(device)
                continue
            files = copies(dataset, getattr(given, part), folder, large=part == "large")
            if part == "tuning":
                time_tuning(folder, backbones[0], device, given.repeats)
            else:
                batch = 8 if device.type == "cpu" else {"small": 128, "large": 16}[part]
                time_features(folder, files, backbones, device, batch, given.repeats)


if __name__ == "__main__":
    main()
