"""One counted forward pass: whether it runs, the table by module, and the memory it keeps."""

from __future__ import annotations

import logging
import re
from collections import Counter
from contextlib import ExitStack
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from .borrowing import borrowed, is_lazy, replace_state
from .counting import Counting, Faked, ZeroProducts
from .places import ModuleStack, shapes_of
from .report import LayerRow, TrainingMemory
from .tape import Tape
from .tensors import Call, Tensor, storage_of, tensors_in

REAL, HOLLOW, FAKE = "real", "hollow", "fake"
MOST_REAL_PARAMS = 200_000_000


class Survey:
    """A survey runs one forward pass, and keeps its counts and any error."""

    def __init__(self, module: Any, call: Call, how: str, training: bool | None = None) -> None:
        """Run the pass. `how` is REAL, HOLLOW or FAKE. `training` overrides the module's mode."""
        self.module, self.call, self.how, self.training = module, call, how, training
        self.stack = ModuleStack(module)
        self.tape = Tape(self.stack)
        self.error: BaseException | None = None
        self.output_shapes: list[tuple[int, ...]] = []
        self.table_rows: list[int | None] = []  # for each input, of the table that it looks up
        self._kept: dict[int, tuple[Any, int]] = {}  # what backward needs, by storage
        self._weights = dict(module.named_parameters())  # as an optimizer would get them
        with borrowed(module), self.stack.following():
            if training is not None:
                module.train(training)
            self._run()

    def _run(self) -> None:
        with ExitStack() as modes:
            inputs = [tensor.detach().clone() for tensor in self.call.tensors]
            if self.how == FAKE:
                inputs = self._fake(inputs, modes)
            else:
                made = [weight for weight in self._weights.values() if not is_lazy(weight)]
                counter = ZeroProducts if self.how == HOLLOW else Counting
                self.counts = counter(self.stack, made)
                modes.callback(self.counts.undo_writes)
            weights = list(self.module.parameters())
            self._weight_storages = {storage_of(w) for w in weights if not is_lazy(w)}
            self.registered = set(map(id, weights))
            modes.enter_context(torch.inference_mode(False))
            modes.enter_context(torch.enable_grad())
            modes.enter_context(torch.autograd.graph.saved_tensors_hooks(self._keep, lambda x: x))
            modes.enter_context(self.counts)
            if self.how != HOLLOW:  # a crash there is confirmed on real tensors anyway
                inputs = list(map(self.tape.add_input, self.call.names(self.module), inputs))
                modes.enter_context(self.tape)
            try:
                self.output_shapes = shapes_of(
                    tensors_in(self.call.with_tensors(inputs).to(self.module))
                )
            except (Exception, SystemExit) as error:
                self.error = error
            self.listed_after = dict(self.module.named_parameters())
            self.table_rows = [self.counts.table_rows.get(storage_of(x)) for x in inputs]

    def _fake(self, inputs: list[Tensor], modes: ExitStack) -> list[Tensor]:
        from torch._subclasses.fake_tensor import FakeTensorMode

        log = logging.getLogger("torch._subclasses.fake_tensor")  # it prints each failure
        modes.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL)
        fakes = modes.enter_context(FakeTensorMode(allow_non_fake_inputs=True))

        def fake(tensor: Tensor) -> Tensor:
            return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype)

        twins = {
            id(weight): torch.nn.Parameter(fake(weight), weight.requires_grad)
            for weight in self._weights.values()
        }
        for each in self.module.modules():
            each._parameters.update({k: twins.get(id(p)) for k, p in each._parameters.items()})
        replace_state(self.module, lambda tensor: fake(tensor) if tensor.is_meta else tensor)
        self.counts = Faked(self.stack, fakes)
        return list(map(fake, inputs))

    def _keep(self, tensor: Tensor) -> Tensor | None:
        key = storage_of(tensor)
        if tensor.layout == torch.strided and key not in self._weight_storages:
            storage = tensor.untyped_storage()
            # A weak reference stops another storage from taking the same address.
            self._kept[key] = StorageWeakRef(storage), storage.nbytes()
        return None if self.how == HOLLOW else tensor.detach()

    @property
    def failed_only_as_fake(self) -> bool:
        """Say whether the crash came from asking a fake tensor for its values."""
        return bool(re.search("fake|meta|subclass|data.?dependent", repr(self.error), re.I))

    @property
    def params(self) -> int:
        return sum(weight.numel() for weight in self._weights.values() if not is_lazy(weight))

    @property
    def flops(self) -> int:
        return sum(self.counts.flops.values()) // self.call.batch

    @property
    def memory(self) -> TrainingMemory:
        weights = [weight for weight in self._weights.values() if not is_lazy(weight)]
        sizes = [
            (weight.numel() * weight.element_size(), weight.requires_grad) for weight in weights
        ]
        return TrainingMemory(
            batch=self.call.batch,
            weights=sum(size for size, _ in sizes),
            gradients=sum(size for size, trained in sizes if trained),
            activations=sum(size for _, size in self._kept.values()),
        )

    def per_sample(self, shape: tuple[int, ...]) -> list[int]:
        """Return the shape with a batch of 1, if it begins with the batch."""
        return [1, *shape[1:]] if shape[:1] == (self.call.batch,) else list(shape)

    def rows(self) -> list[LayerRow]:
        """Return a row for each layer, and for any module with weights or FLOPs of its own."""
        layer_of, outputs = self.stack.layer_of, self.stack.first_output
        params: Counter[str] = Counter()
        for name, weight in self._weights.items():
            params[layer_of[name.rpartition(".")[0]]] += 0 if is_lazy(weight) else weight.numel()
        failed = [self.stack.layer] if self.error else []
        parents = {
            path.rpartition(".")[0] for path, layer in layer_of.items() if path and path == layer
        }
        rows = []
        for path in dict.fromkeys([*outputs, *failed, *params]):
            flops = self.counts.flops[path] // self.call.batch
            has_row = path not in parents or params[path] or flops or path in failed
            if layer_of[path] == path and has_row:
                kind = type(self.module.get_submodule(path)).__name__
                shape = self.per_sample(outputs[path]) if path in outputs else None
                rows.append(LayerRow(path or kind, kind, shape, params[path], flops))
        return rows
