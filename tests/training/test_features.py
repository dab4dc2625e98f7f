import io

import numpy as np
import pytest
import timm
from PIL import Image
from safetensors.numpy import load_file
from timm.models._hub import save_for_hf

from tests.support import BACKBONE
from training.errors import PoserError
from training.features.backbones import load_backbone
from training.features.devices import pick_device
from training.features.library import Library
from training.features.views import subject_box
from training.images import open_image


def save_untrained(architecture, folder):
    """A stand-in for a family of models whose pretrained weights the tests do not download."""
    save_for_hf(timm.create_model(architecture), str(folder), safe_serialization=True)
    return str(folder)


def test_an_interrupted_run_resumes_and_no_image_is_looked_at_twice(moths, tmp_path):
    keys, library, read = list(moths.dataset.paths)[:40], Library(tmp_path, [BACKBONE]), []

    def reading(key):
        read.append(key)
        return moths.dataset.read(key)

    assert not library.complete(keys, reading, "cpu", carry_on=lambda done, total: done < 8)
    left = library.missing(keys)
    assert 0 < len(left) <= 32
    read.clear()
    assert library.complete(keys, reading, "cpu")
    assert library.complete(keys, reading, "cpu")

    assert sorted(read) == sorted(left)
    agreement = (library.load(keys).embeddings[0] * moths.features.embeddings[0][:40]).sum(axis=1)
    assert agreement.min() > 0.99


def test_a_shard_cut_short_is_computed_again(moths, tmp_path):
    keys, library = list(moths.dataset.paths)[:4], Library(tmp_path, [BACKBONE])
    library.complete(keys, moths.dataset.read, "cpu")
    (shard,) = tmp_path.glob("*/*.safetensors")

    shard.write_bytes(shard.read_bytes()[:900])

    assert library.missing(keys) == set(keys)


@pytest.mark.parametrize(
    ("architecture", "side"),
    [
        ("test_vit", 10),
        ("test_vit3", 10),
        ("test_convnext", 5),
        ("swin_tiny_patch4_window7_224", 7),
    ],
)
def test_each_family_has_a_grid_that_its_embedding_depends_on(architecture, side, tmp_path):
    backbone = load_backbone(save_untrained(architecture, tmp_path), "cpu")

    look = backbone.look([Image.effect_noise((backbone.pixels,) * 2, 40).convert("RGB")] * 2)

    assert look.cells.shape[:3] == (2, side, side)
    assert (look.gradient(look.embedding[:, 0]) * look.cells).sum(dim=-1).abs().max() > 0


def test_a_folder_without_safetensors_is_refused(tmp_path):
    (tmp_path / "pytorch_model.bin").touch()

    with pytest.raises(PoserError, match=r"must hold timm's config\.json and model\.safetensors"):
        Library(tmp_path, [str(tmp_path)])


@pytest.mark.parametrize("name", ["cuda:99", "abacus"])
def test_a_missing_device_is_named(name):
    with pytest.raises(PoserError, match=f"The device '{name}' cannot be used"):
        pick_device(name)


def test_the_subject_box_is_square_and_holds_the_salient_cells():
    saliency = np.zeros((10, 10))
    saliency[1:4, 7:9] = 1

    left, top, right, bottom = subject_box(saliency, (600, 400))

    assert left <= 0.7 and right >= 0.9 and top <= 0.1 and bottom >= 0.4
    assert (right - left) * 600 == pytest.approx((bottom - top) * 400)
    assert right - left < 0.5


@pytest.mark.parametrize(
    ("image", "kind", "colour"),
    [
        (Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "TIFF", (255, 0, 0)),
        (Image.new("RGBA", (8, 8), (0, 0, 0, 0)), "PNG", (255, 255, 255)),
        (Image.fromarray(np.array([[1000, 4000]], np.uint16)), "PNG", (64, 64, 64)),
    ],
)
def test_other_colour_modes_become_rgb(image, kind, colour):
    saved = io.BytesIO()
    image.save(saved, kind)

    assert open_image(saved.getvalue(), 8).getpixel((0, 0)) == colour


def test_each_backbone_computes_only_what_it_lacks(moths, tmp_path):
    keys, names = list(moths.dataset.paths)[:6], [BACKBONE, f"{BACKBONE}@64"]
    Library(tmp_path, names[:1]).complete(keys[:2], moths.dataset.read, "cpu")
    Library(tmp_path, names[1:]).complete(keys[4:], moths.dataset.read, "cpu")

    assert Library(tmp_path, names).complete(keys, moths.dataset.read, "cpu")

    assert sum(len(load_file(each)["keys"]) for each in tmp_path.glob("*/*.safetensors")) == 12
    found = Library(tmp_path, names).load(keys).embeddings[0]
    assert (found * moths.features.embeddings[0][:6]).sum(axis=1).min() > 0.99


def test_a_batch_gets_the_boxes_that_each_image_would():
    rng = np.random.default_rng(0)
    saliency, sizes = rng.random((6, 7, 7)) ** 20, rng.integers(50, 900, (6, 2))
    saliency[2] = 1

    boxes = subject_box(saliency, sizes)

    assert np.allclose(boxes, [subject_box(*each) for each in zip(saliency, sizes, strict=True)])
    assert boxes[2].tolist() == [0, 0, 1, 1]
