"""Part detectors with simulated crowds, and the time and memory of one round.

python -m benchmarks.detectors accuracy IMAGES --boxes FILE --features CACHE
python -m benchmarks.detectors speed [--images N]
"""

import argparse
import os
import resource
import time
from pathlib import Path

import django
import numpy as np

from training.arrays import unit_rows
from training.detectors.boxes import Patch
from training.detectors.evidence import Evidence, Exemplar
from training.detectors.library import PatchLibrary
from training.detectors.loop import advance
from training.detectors.patches import Patches, compact
from training.detectors.settings import DEFAULT_RULE, PAPER_RULE, Backbones, DetectorSettings
from training.detectors.windows import WINDOWS
from training.simulation import detection
from training.simulation.datasets import Dataset
from training.simulation.grid_crowds import GRID_CROWDS

SCORES = ("exemplars_only", "average_precision", "average_precision_iou50", "patches_shown")


def accuracy(options):
    os.environ["DJANGO_SETTINGS_MODULE"] = "poser_site.settings"
    django.setup()
    from annotation.management.commands.simulate_detector import read_boxes

    dataset, boxes = Dataset.from_folders(options.images), read_boxes(options.boxes)
    library = PatchLibrary(options.features, Backbones.of(options.backbone))
    library.complete(list(dataset.paths), dataset.read, "auto")
    names = dataset.class_names[options.first :: 5]
    truths = [detection.Truth.of_class(dataset, boxes, name) for name in names]
    runs = {(rule, crowd): [] for rule in options.rules for crowd in options.crowds}
    for seed in options.seeds:
        halves = detection.halves(dataset, seed)
        pool, held_out = map(library.load, halves)
        for truth in truths:
            exemplars = detection.draw_exemplars(truth, *halves, detection.DEFAULT_EXEMPLARS, seed)
            for (rule, crowd), reports in runs.items():
                settings = DetectorSettings(rule, seed=seed)
                reports.append(
                    detection.simulate(pool, held_out, truth, exemplars, crowd, settings)
                )
    print(*names)
    for (rule, crowd), reports in runs.items():
        means = (f"{name} {np.mean([each[name] for each in reports]):.3f}" for name in SCORES)
        table = np.reshape([each["average_precision"] for each in reports], (-1, len(names)))
        print(f"{rule}, {crowd}:", ", ".join(means))
        print("  by seed", table.mean(axis=1).round(3), "by class", table.mean(axis=0).round(2))
        print(
            f"  most shown {max(each['patches_shown'] for each in reports)},",
            f"mean rounds {np.mean([each['rounds'] for each in reports]):.1f},",
            f"warnings {sum(bool(each['warning']) for each in reports)} of {len(reports)}",
        )


def generated_patches(images, rng):
    """Of the default backbones' shapes. Every image has a part, of one of 20 similar kinds."""
    kinds, part = np.arange(images) % 20, rng.normal(size=384)
    looks = 0.2 * rng.normal(size=(20, 384))
    cells, boxes = np.empty((images, 16, 16, 384), np.int8), []
    for row, kind in enumerate(kinds):
        own, side = rng.standard_normal((16, 16, 384), np.float32), rng.integers(3, 7)
        x, y = rng.integers(16 - side, size=2)
        own[y : y + side, x : x + side] += part + looks[kind]
        cells[row] = compact(own)
        boxes.append(Patch(f"{row:064x}", *(25 * np.array([x, y, side, side])).tolist()))
    contexts = [
        unit_rows(0.1 * rng.normal(size=(20, width))[kinds] + rng.normal(size=(images, width)))
        for width in (384, 768, 2048)
    ]
    digests, sizes = [each.digest for each in boxes], np.full((images, 2), 400)
    patches = Patches(Backbones(), digests, sizes, cells, [x.astype(np.float32) for x in contexts])
    return patches, detection.Truth({each.digest: [each] for each in boxes[::20]})


def speed(options):
    """The last round is the slowest: it has the most answers to learn from."""
    patches, truth = generated_patches(options.images, np.random.default_rng(0))
    exemplars = [Exemplar(boxes[0]) for boxes in list(truth.boxes.values())[:5]]
    # The paper's rule asks all that it may, so this is as much evidence as 600 patches can give.
    steps = detection.play(patches, truth, exemplars, "noisy", DetectorSettings(PAPER_RULE), 600)
    evidence = Evidence(exemplars, list(steps)[-1][1])
    times = []
    for _ in range(9):
        wall, processor = time.perf_counter(), time.process_time()
        advance(patches, evidence, DetectorSettings())
        times.append((time.perf_counter() - wall, time.process_time() - processor))
    wall, processor = np.median(times, axis=0)
    print(
        f"{len(patches) * WINDOWS:,} patches in {len(patches)} images: {wall:.2f} s "
        f"({processor:.2f} s of processor, load {os.getloadavg()[0]:.1f}), peak memory "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    first = commands.add_parser("accuracy")
    first.add_argument("images", type=Path)
    first.add_argument("--boxes", type=Path, required=True)
    first.add_argument("--features", type=Path, required=True)
    first.add_argument("--backbone", action="append")
    first.add_argument("--first", type=int, default=0, help="every fifth class, from this one")
    first.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    first.add_argument("--rules", nargs="+", default=[DEFAULT_RULE, PAPER_RULE])
    first.add_argument("--crowds", nargs="+", default=list(GRID_CROWDS))
    first.set_defaults(run=accuracy)
    second = commands.add_parser("speed")
    second.add_argument("--images", type=int, default=-(-(10**6) // WINDOWS))
    second.set_defaults(run=speed)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
