"""A frozen timm model, opened at the last grid of cells that its embedding depends on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
from PIL import Image
from timm.layers import LayerNorm as TimmLayerNorm
from timm.models import Eva, VisionTransformer
from torch import Tensor, nn
from torch.nn.functional import normalize

from training.errors import PoserError
from training.features.devices import fastest_dtype, pick_device
from training.features.memory import is_out_of_memory, needing_memory
from training.features.names import BackboneName
from training.features.pictures import as_tensor
from training.features.weights import load_pretrained

DEFAULT_PIXELS = 224


@dataclass(frozen=True)
class Look:
    """One pass over a batch. `embedding` is (batch, dims), and differentiable by the grid."""

    embedding: Tensor
    _activations: Tensor
    _channels_first: bool

    @property
    def cells(self) -> Tensor:
        """(batch, rows, columns, channels)"""
        return self._as_grid(self._activations.detach())

    def gradient(self, values: Tensor) -> Tensor:
        """Of one value an image by its cells; shaped like `cells`."""
        (gradient,) = torch.autograd.grad(values.sum(), self._activations, retain_graph=True)
        return self._as_grid(gradient)

    def _as_grid(self, tensor: Tensor) -> Tensor:
        if tensor.ndim == 3:  # tokens: class and register tokens lead, the patches follow
            side = math.isqrt(tensor.shape[1])
            return tensor[:, -side * side :].unflatten(1, (side, side)).float()
        return (tensor.permute(0, 2, 3, 1) if self._channels_first else tensor).float()


class Backbone:
    def __init__(self, name: str, device: torch.device) -> None:
        parsed = BackboneName.parse(name)
        self.model = load_pretrained(parsed)
        self.pixels = set_input_size(self.model, parsed.pixels)
        self.device, self.dtype = device, fastest_dtype(device)
        # On a CPU, a batch whose activations outgrow the cache is slower than a small one.
        self.batch_size = min(16, 2 * torch.get_num_threads()) if device.type == "cpu" else 64
        self.model.eval().requires_grad_(False).to(device, self.dtype)
        self.model.to(memory_format=torch.channels_last)
        self._mean, self._std = (
            255 * torch.tensor(self.model.pretrained_cfg[key], device=device)[:, None, None]
            for key in ("mean", "std")
        )
        self._grid_layer: nn.Module | None = None
        try:
            self._find_grid_layer()
        except (AssertionError, RuntimeError, StopIteration) as error:
            if is_out_of_memory(error):
                raise
            raise PoserError(f"{name} cannot be used as a backbone: {error}") from error

    def look(self, images: Sequence[Image.Image]) -> Look:
        """The images are already `pixels` square."""
        return self.look_at(as_tensor(images))

    def look_at(self, batch: Tensor) -> Look:
        """(images, 3, pixels, pixels) of 0 to 255."""
        batch = (batch.to(self.device) - self._mean) / self._std
        batch = batch.to(self.dtype, memory_format=torch.channels_last)
        opened: list[Tensor] = []

        # Only what follows the grid is recorded, so a gradient costs little.
        def open_grid(_layer: object, _inputs: object, output: Tensor) -> Tensor:
            opened.append(output.detach().requires_grad_())
            return opened[-1]

        if self._grid_layer is None:
            final = open_grid(None, None, self.model.forward_features(batch))
        else:
            with self._grid_layer.register_forward_hook(open_grid):
                final = self.model.forward_features(batch)
        embedding = self.model.forward_head(final, pre_logits=True).flatten(1).float()
        channels_first = getattr(self.model, "output_fmt", "NCHW") != "NHWC"
        return Look(normalize(embedding), opened[-1], channels_first)

    def _find_grid_layer(self) -> None:
        """A class token gives the final patches no gradient, so go back until they have one.

        The place is a norm's output: at its input, gradient times activation is always zero.
        """
        norms = (nn.LayerNorm, nn.RMSNorm, TimmLayerNorm)
        layers = reversed([each for each in self.model.modules() if isinstance(each, norms)])
        probe = Image.effect_noise((self.pixels, self.pixels), 50).convert("RGB")
        while True:
            look = self.look([probe])
            is_grid = look._activations.ndim > 2 and look.cells.shape[1] > 1
            if is_grid and look.gradient(look.embedding[:, ::2]).any():
                return
            self._grid_layer = next(layers)


@lru_cache(maxsize=6)
def load_backbone(name: str, device: str) -> Backbone:
    with needing_memory(f"load {name}"):
        return Backbone(name, pick_device(device))


def set_input_size(model: nn.Module, asked: int | None) -> int:
    config = model.pretrained_cfg
    native: int = config["input_size"][-1]  # type: ignore[index, assignment]
    if isinstance(model, VisionTransformer | Eva):
        patch = model.patch_embed.patch_size[0]
        pixels = (asked or min(native, DEFAULT_PIXELS)) // patch * patch
        if pixels != native:
            model.set_input_size(img_size=(pixels, pixels))
        return pixels
    return asked or native
