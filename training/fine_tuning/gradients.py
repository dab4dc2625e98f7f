"""The gradient of one batch, in as many parts as the device's memory needs."""

import warnings
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from training.features.devices import fastest_dtype
from training.features.memory import BatchLimit
from training.fine_tuning.examples import BATCH, Batch

_SMOOTHING = 0.1


class Gradients:
    """Parts add up to the whole batch's gradient, so less memory changes nothing but the time.

    A GPU does so small a batch faster than Python can describe it. So its kernels are recorded
    once, as a CUDA graph, and replayed.
    """

    def __init__(
        self, network: nn.Module, trained: Sequence[nn.Parameter], device: torch.device
    ) -> None:
        self._network, self._trained, self._device = network, trained, device
        self._dtype = fastest_dtype(device)
        if device.type == "cuda" and self._dtype == torch.float32:
            self._dtype = torch.float16
        self.scaler = torch.GradScaler(device.type, enabled=self._dtype == torch.float16)
        self._limit = BatchLimit(BATCH, "fine-tune")
        self._may_record = device.type == "cuda"
        self._recorded: tuple[torch.cuda.CUDAGraph, Batch, list[Tensor | None]] | None = None

    def compute(self, batch: Batch) -> None:
        """Leaves them, scaled, in each parameter's `grad`."""
        self._limit.attempt(len(batch.labels), partial(self._attempt, batch))

    def _attempt(self, batch: Batch, parts: list[slice]) -> None:
        is_usual = len(parts) == 1 and len(batch.labels) == BATCH
        if self._limit.size < BATCH:
            self._recorded = None  # its memory is needed
        if not (is_usual and self._recorded):
            batch = Batch(*(each.to(self._device, non_blocking=True) for each in batch))
        if is_usual and self._may_record:
            self._may_record = False
            self._record(batch, parts)
        if not (is_usual and self._recorded):
            self._backward(batch, parts)
            return
        graph, inputs, gradients = self._recorded
        for recorded, given in zip(inputs, batch, strict=True):
            recorded.copy_(given, non_blocking=True)
        graph.replay()
        for parameter, gradient in zip(self._trained, gradients, strict=True):
            parameter.grad = gradient

    def _backward(self, batch: Batch, parts: list[slice]) -> None:
        self._network.zero_grad()
        for rows in parts:
            part = Batch(*(each[rows] for each in batch))
            images, is_mixed = part.altered(), self._dtype != torch.float32
            with torch.autocast(self._device.type, self._dtype, is_mixed, cache_enabled=False):
                logits = self._network(images)
            loss = cross_entropy(
                logits.float(), part.labels, reduction="sum", label_smoothing=_SMOOTHING
            )
            self.scaler.scale(loss / len(batch.labels)).backward()

    def _record(self, batch: Batch, parts: list[slice]) -> None:
        stream, graph = torch.cuda.Stream(self._device), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream(self._device))
        with torch.cuda.stream(stream):
            self._backward(batch, parts)  # the libraries set themselves up on a first pass
            can_record = not self._waits_for_the_gpu(batch, parts)
            stream.synchronize()
            if can_record:
                self._network.zero_grad()
                # Thread-local: the threads that prepare batches go on pinning memory meanwhile.
                with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                    self._backward(batch, parts)
                self._recorded = graph, batch, [each.grad for each in self._trained]

    def _waits_for_the_gpu(self, batch: Batch, parts: list[slice]) -> bool:
        """A model that reads a value back in mid-pass cannot be recorded."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                self._backward(batch, parts)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        return any("called a synchronizing" in str(each.message) for each in caught)
