"""A device that computes on the CPU, and is as strict as a GPU. Registering it cannot be undone, so use a new process.

It refuses operations that mix devices, `.numpy()` without `.cpu()`, and fp64, which Apple's GPUs lack.
It also notes each time that the host would wait for it.
"""

import torch
from torch.utils import _pytree as tree
from torch.utils import backend_registration

NAME = "standin"
aten = torch.ops.aten
_INDEXING = {aten.index.Tensor, aten.index_put.default, aten.index_put_.default, aten._index_put_impl_.default}
_FACTORIES = ("empty.memory_format", "empty_strided", "arange", "arange.start", "arange.start_step")
_LIBRARY = torch.library.Library("aten", "IMPL")
_COPYING = {aten.copy_.default, aten._to_copy.default}


class Backend(backend_registration._DummyBackendModule):
    bad_fork = False
    operations = 0
    waits = []  # What made the host wait for the device.

    def _is_in_bad_fork(self):
        return self.bad_fork

    def device_count(self):
        return 2

    def get_amp_supported_dtype(self):
        return [torch.bfloat16]


backend = Backend()


def _linear_in_bf16(*tensors):
    with torch.autocast(NAME, enabled=False):
        return aten.linear(*(one if one is None else one.bfloat16() for one in tensors))


# Autocast lowers the matrix products, and leaves all else alone.
_EVERY_OPERATION = torch.library.Library("_", "IMPL")
_EVERY_OPERATION.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
_LIBRARY.impl("linear", _linear_in_bf16, "AutocastPrivateUse1")


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host, device):
        if host.dtype == torch.float64:
            raise TypeError("The stand-in device has no fp64.")
        layout = {"strides": host.stride(), "storage_offset": host.storage_offset(), "dtype": host.dtype}
        tensor = cls._make_wrapper_subclass(cls, host.shape, device=torch.device(NAME, device.index or 0), **layout)
        tensor.host = host
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _run(operation, args, kwargs or {})

    def numpy(self, force=False):
        if not force:
            raise TypeError("Use .cpu() before .numpy().")
        backend.waits.append("numpy")
        return self.host.numpy().copy()

    def tolist(self):
        backend.waits.append("tolist")
        return self.host.tolist()

    def untyped_storage(self):  # For safetensors.
        return self.host.untyped_storage()

    def data_ptr(self):
        return self.host.data_ptr()

    def __reduce_ex__(self, protocol):
        kind = torch.nn.Parameter if isinstance(self, torch.nn.Parameter) else torch.Tensor.detach
        return kind(self.host).__reduce_ex__(protocol)

    def __repr__(self):
        return f"{self.host!r} on {self.device}"


def _waits(operation, args, target):
    """Whether a GPU would have to finish its work first: for a download, or for a result whose size it must learn."""
    if operation in _INDEXING:
        return any(isinstance(one, OnDevice) and one.dtype == torch.bool for one in args[1])
    is_download = args[0].is_cpu if operation is aten.copy_.default else target.type == "cpu"
    return is_download or bool({torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operation.tags))


def _run(operation, args, kwargs):
    tensors = [one for one in tree.tree_leaves((args, kwargs)) if isinstance(one, torch.Tensor)]
    devices = {one.device for one in tensors if isinstance(one, OnDevice)}
    target = kwargs.get("device") or next(iter(devices), None)
    if not devices and (target is None or target.type != NAME):
        return operation(*args, **kwargs)
    if operation not in _COPYING:
        indices = args[1] if operation in _INDEXING and isinstance(args[0], OnDevice) else ()
        strays = [one for one in tensors if one.is_cpu and one.dim() and not any(one is index for index in indices)]
        if len(devices) > 1 or (devices and strays):
            raise RuntimeError(f"{operation} mixes devices: {[str(one.device) for one in tensors]}")
    if backend.bad_fork:
        raise RuntimeError("Cannot re-initialize the device in a forked process.")
    backend.operations += 1
    if devices and _waits(operation, args, target):
        backend.waits.append(str(operation))
    originals = {id(one.host if isinstance(one, OnDevice) else one): one for one in tensors}
    host_args, host_kwargs = tree.tree_map_only(OnDevice, lambda one: one.host, (args, kwargs))
    result = operation(*host_args, **host_kwargs | ({"device": torch.device("cpu")} if kwargs.get("device") else {}))

    def placed(host):
        if id(host) in originals and operation._schema.is_mutable:
            return originals[id(host)]
        return OnDevice(host, target) if target.type == NAME else host

    return tree.tree_map_only(torch.Tensor, placed, result)


def install():
    backend_registration._setup_privateuseone_for_python_backend(NAME, backend)
    torch.autograd.set_multithreading_enabled(False)
    torch.accelerator.empty_cache = lambda: None  # It has no allocator.
    torch.Tensor.pin_memory = lambda self: self
    # `torch.tensor` copies to a device below the reach of the subclass.
    _LIBRARY.impl(
        "_copy_from", lambda source, target, *_: _run(aten.copy_.default, (target, source), {}), "PrivateUse1"
    )
    for name in _FACTORIES:
        packet, _, overload = name.partition(".")
        operation = getattr(getattr(aten, packet), overload or "default")
        _LIBRARY.impl(name, lambda *args, _own=operation, **kwargs: _run(_own, args, kwargs), "PrivateUse1")
    _LIBRARY.impl("lstm.input", _lstm, "AutogradPrivateUse1")


def _lstm(words, *rest):
    """Off the CPU, torch would look for a fused kernel."""
    if any(one.device != words.device for one in tree.tree_leaves(rest) if isinstance(one, torch.Tensor)):
        raise RuntimeError("lstm mixes devices.")
    outputs = aten.lstm.input(*tree.tree_map_only(torch.Tensor, torch.Tensor.cpu, (words, *rest)))
    return tuple(one.to(words.device) for one in outputs)
