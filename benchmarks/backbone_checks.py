"""Does a device give the CPU's features, outlines and fine-tuning, also when short of memory?"""

import gc
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch.nn.functional import cosine_similarity

from benchmarks import plain_loops
from training.arrays import unit_rows
from training.classifier import NO_LABEL
from training.errors import PoserError
from training.explanations import explain
from training.features import views
from training.features.backbones import load_backbone
from training.features.library import Features, Library
from training.features.names import WEIGHTS_FILE
from training.fine_tuning.trainer import Lesson, train
from training.settings import Settings
from training.space import Space
from training.state import Answers, State
from training.strategies import STRATEGIES

OUTLINED, TAUGHT = 64, 104
# Megabytes free beside the loaded backbone: too few for a usual batch, and then for one image.
SPARE = {"features": (600, 0), "outlines": (100, 0), "fine-tuning": (500, 100)}


def believe(dataset, features):
    is_seed = np.isin(np.arange(len(features)), dataset.split(5, 0).seeds)
    trusted = np.where(is_seed, dataset.truth, NO_LABEL)
    state = State(Space(features), len(dataset.class_names), trusted, Answers.of([]), Settings(), 0)
    return STRATEGIES["supervised"].believe(state)


def lesson_from(dataset, head, count):
    digests, labels = list(dataset.paths)[:count], dataset.truth[:count].tolist()
    return Lesson(digests, labels, head.centres[0], head.weights[0])


@contextmanager
def sparing(megabytes, device):
    gc.collect()
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved(device) + megabytes * 2**20
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info(device)[1])
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


class Checks:
    """Each job returns what it made on a device, and has a function that compares two such."""

    def __init__(self, dataset, backbone, scratch):
        self.dataset, self.backbone, self.scratch = dataset, backbone, scratch
        self.reference = self.features("cpu")
        self.beliefs = believe(dataset, self.reference)
        self.lesson = lesson_from(dataset, self.beliefs.head, TAUGHT)
        self.files = [dataset.source.location / path for path in dataset.paths.values()]

    def run(self, device):
        self.device = device
        (plain,), _ = plain_loops.features(self.files, [self.backbone], device, 16)
        features = Features([unit_rows(plain)], self.reference.boxes, self.reference.thumbnails)
        accuracy = (believe(self.dataset, features).labels == self.dataset.truth).mean()
        print(f"plain loop: accuracy {accuracy:.3f}")
        jobs = {
            "features": (self.features, self.compare_features),
            "outlines": (self.masks, self.compare_masks),
            "fine-tuning": (self.tuned, self.compare_tuned),
        }
        for name, (job, compare) in jobs.items():
            on_cpu = self.reference if name == "features" else job("cpu")
            made = job(str(device))
            print(f"{name}, CPU and {device}:", compare(on_cpu, made))
            if name == "fine-tuning":
                print(f"{name}, unbroken and resumed:", compare(made, job(str(device), stop=2)))
            for spare in SPARE[name] if device.type == "cuda" else ():
                load_backbone(self.backbone, str(device))
                try:
                    with sparing(spare, device):
                        squeezed = job(str(device))
                    print(f"{name}, all memory and {spare} MB:", compare(made, squeezed))
                except PoserError as error:
                    print(f"{name} in {spare} MB:", error)

    def features(self, device):
        return self.dataset.features(Library(self._folder(), [self.backbone]), device)

    def compare_features(self, first, second):
        cosine = (unit_rows(first.embeddings[0]) * unit_rows(second.embeddings[0])).sum(axis=1)
        labels = np.array([believe(self.dataset, each).labels for each in (first, second)])
        return (
            f"cosine {cosine.mean():.4f} (least {cosine.min():.4f}), "
            f"thumbnails within {np.abs(first.thumbnails - second.thumbnails).max():.0f}, "
            f"same label {(labels[0] == labels[1]).mean():.3f}, "
            f"accuracy {(labels == self.dataset.truth).mean(axis=1).round(3)}"
        )

    def masks(self, device):
        digests = list(self.dataset.paths)[:OUTLINED]
        images = [views.decode(self.dataset.read(each)) for each in digests]
        features, head = self.reference.take(np.arange(len(images))), self.beliefs.head
        classes = np.argsort(-head.probabilities(features.embeddings))[:, :4].tolist()
        explained = explain(head, [self.backbone], device, images, features, classes)
        return np.array([each.masks.any(axis=0) for each in explained])

    def compare_masks(self, first, second):
        overlap = (first & second).sum(axis=(1, 2)) / (first | second).sum(axis=(1, 2))
        return f"IoU {overlap.mean():.3f} (least {overlap.min():.3f})"

    def tuned(self, device, stop=None):
        folder = self._folder()
        arguments = self.backbone, self.lesson, self.dataset.read, folder, device
        while not train(*arguments, lambda done, _: done != stop):
            pass
        return str(folder)

    def compare_tuned(self, *folders):
        base = plain_loops.load(self.backbone, "cpu")[0].state_dict()
        changes = [
            torch.cat([(weights[key] - base[key]).double().flatten() for key in base])
            for weights in (load_file(Path(folder) / WEIGHTS_FILE) for folder in folders)
        ]
        embeddings, _ = plain_loops.features(self.files, [self.backbone, *folders], self.device, 16)
        chances = [self.beliefs.head.probabilities([unit_rows(each)]) for each in embeddings]
        right = np.array(chances)[:, np.arange(len(self.files)), self.dataset.truth]
        return (
            f"cosine of the weights' changes {cosine_similarity(*changes, dim=0):.3f}, "
            f"held-out loss before and after each {-np.log(right[:, TAUGHT:]).mean(1).round(3)}"
        )

    def _folder(self):
        return Path(tempfile.mkdtemp(dir=self.scratch))
