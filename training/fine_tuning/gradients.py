"""The gradient of one batch, in as many parts as the device's memory needs."""

from functools import partial

import torch
from torch import nn
from torch.nn.functional import cross_entropy

from training.features.devices import fastest_dtype
from training.features.memory import BatchLimit
from training.fine_tuning.examples import BATCH, Batch

_SMOOTHING = 0.1


class Gradients:
    """Parts add up to the whole batch's gradient, so less memory changes nothing but the time."""

    def __init__(self, network: nn.Module, device: torch.device) -> None:
        self._network, self._device = network, device
        self._dtype = fastest_dtype(device)
        if device.type == "cuda" and self._dtype == torch.float32:
            self._dtype = torch.float16
        self.scaler = torch.GradScaler(device.type, enabled=self._dtype == torch.float16)
        self._limit = BatchLimit(BATCH, "fine-tune")

    def compute(self, batch: Batch) -> None:
        """Leaves them, scaled, in each parameter's `grad`."""
        self._limit.attempt(len(batch.labels), partial(self._backward, batch))

    def _backward(self, batch: Batch, parts: list[slice]) -> None:
        self._network.zero_grad()
        for rows in parts:
            part = Batch(*(each[rows].to(self._device, non_blocking=True) for each in batch))
            images, is_mixed = part.altered(), self._dtype != torch.float32
            with torch.autocast(self._device.type, self._dtype, enabled=is_mixed):
                logits = self._network(images)
            loss = cross_entropy(
                logits.float(), part.labels, reduction="sum", label_smoothing=_SMOOTHING
            )
            self.scaler.scale(loss / len(batch.labels)).backward()
