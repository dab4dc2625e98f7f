"""The classifier as one safetensors file, which docs/export.md runs without Poser."""

import json
from collections.abc import Iterator

from safetensors.numpy import load, load_file, save

from annotation.models import Project
from annotation.services import backbones, files, projects
from annotation.services.export.labels import Selection
from training.errors import PoserError
from training.features.names import BackboneName, weights_in


def as_safetensors(project: Project, _selection: Selection) -> Iterator[bytes]:
    """A backbone that the model hub does not have comes along in the file."""
    classifier = project.latest_classifier
    if (missing := projects.missing_seeds(project)) or classifier is None:
        raise PoserError(f"There is no classifier yet. {missing}")
    tensors, described = load(files.read(classifier.weights)), []
    for number, name in enumerate(map(BackboneName.parse, backbones.located(classifier.backbones))):
        model = name.model
        if name.folder:
            own = load_file(weights_in(name.folder))
            tensors |= {f"backbone.{number}.{key}": each for key, each in own.items()}
            config = json.loads((name.folder / "config.json").read_text())
            model, settings = config["architecture"], config.get("pretrained_cfg")
        described.append(
            {"model": model, "pixels": name.pixels, "config": settings if name.folder else None}
        )
    names = project.categories.in_bulk()
    metadata = {
        "classes": [names[each].name for each in classifier.category_ids],
        "backbones": described,
    }
    return iter([save(tensors, {key: json.dumps(value) for key, value in metadata.items()})])
