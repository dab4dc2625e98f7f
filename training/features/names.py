"""A backbone is named by timm's name or a folder of weights, with `@PIXELS` to set its size."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from training.errors import PoserError

# Three families that fail on different images; the trusted labels decide how much each counts.
DEFAULT_BACKBONES = (
    "vit_small_patch14_reg4_dinov2.lvd142m",
    "convnext_tiny.fb_in22k",
    "resnet50.a1_in1k",
)
WEIGHTS_FILE = "model.safetensors"
# In the folder of a backbone that Poser fine-tuned: the images and labels that it was taught.
LESSON_FILE = "lesson.json"
# Raise it whenever the same image would get other features, so that none are mixed.
PREPROCESSING_VERSION = 1


@dataclass(frozen=True)
class BackboneName:
    model: str
    pixels: int | None

    @classmethod
    def parse(cls, name: str) -> "BackboneName":
        sized = re.fullmatch(r"(.+)@(\d{2,4})", name)
        return cls(sized[1], int(sized[2])) if sized else cls(name, None)

    @property
    def folder(self) -> Path | None:
        return Path(self.model) if Path(self.model).is_absolute() else None

    def __str__(self) -> str:
        return f"{self.model}@{self.pixels}" if self.pixels else self.model


def absolute_name(name: str) -> str:
    """A folder's name as it holds from any working directory."""
    parsed = BackboneName.parse(name)
    folder = Path(parsed.model).expanduser()
    return str(BackboneName(str(folder.resolve()), parsed.pixels)) if folder.is_dir() else name


def weights_in(folder: Path) -> Path:
    if not ((folder / WEIGHTS_FILE).is_file() and (folder / "config.json").is_file()):
        raise PoserError(f"{folder} must hold timm's config.json and {WEIGHTS_FILE}.")
    return folder / WEIGHTS_FILE


def cache_name(name: str) -> str:
    """A folder's weights can be replaced, so its features go by their content."""
    parsed = BackboneName.parse(name)
    model = re.sub(r"[^\w.-]", "_", parsed.model)
    if parsed.folder:
        with weights_in(parsed.folder).open("rb") as weights:
            model = hashlib.file_digest(weights, "sha256").hexdigest()[:24]
    return f"{BackboneName(model, parsed.pixels)}-v{PREPROCESSING_VERSION}"
