"""A second device that is really the CPU, so that a GPU's faults show without one.

Inside `OtherDevice()`, a tensor that is sent to "cpu:1" has its storage marked. The mode then refuses what CUDA or
Apple's MPS would: mixing devices, `.numpy()`, float64, and adaptive pooling to a size that does not divide.
"""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

DEVICE = torch.device("cpu", 1)
MAY_MIX = {
    "copy_",
    "__set__",
    "_has_compatible_shallow_copy_type",
    "view_as",
    "expand_as",
    "grad",
    "backward",
    "_parse_to",
}


def leaves(value):
    return [leaf for each in value for leaf in leaves(each)] if isinstance(value, tuple | list) else [value]


def is_there(tensor):
    return getattr(tensor.untyped_storage(), "on_other_device", False)


def named_device(name, arguments, options):
    places = [options.get("device"), *(arguments[1:] if name == "to" else [])]
    for place in places:
        if isinstance(place, Tensor):
            return DEVICE if is_there(place) else torch.device("cpu")
        if isinstance(place, str | torch.device):
            return torch.device(place)
    return torch.device("cpu") if name == "cpu" else None


def check(name, arguments, tensors):
    there, here = (
        [each for each in tensors if is_there(each)],
        [each for each in tensors if not is_there(each) and each.ndim],
    )
    if there and name in ("numpy", "__array__"):
        raise TypeError("can't convert a device tensor to numpy")
    if (
        there
        and name == "adaptive_avg_pool2d"
        and any(size % part for size, part in zip(there[0].shape[-2:], leaves(arguments[1])))
    ):
        raise RuntimeError("adaptive pooling to a size that does not divide")
    if name in ("__getitem__", "__setitem__") and is_there(arguments[0]):  # indices may stay on the CPU
        is_copy = not any(
            isinstance(each, Tensor | list)
            for each in (arguments[1] if isinstance(arguments[1], tuple) else [arguments[1]])
        )
        here = [] if is_copy else [each for each in here if any(each is value for value in arguments[2:])]
    if there and here and name not in MAY_MIX:
        raise RuntimeError(f"{name} was given tensors on two devices")


class OtherDevice(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), options=None):
        name, options = getattr(function, "__name__", ""), options or {}
        tensors = [
            each
            for each in leaves((arguments, tuple(options.values())))
            if isinstance(each, Tensor) and not each.is_meta
        ]
        if name == "__get__" and function.__self__.__name__ == "device" and tensors and is_there(tensors[0]):
            return DEVICE
        target = named_device(name, arguments, options)
        if target is None:
            check(name, arguments, tensors)
        follows = tensors[-1:] if name == "grad" else tensors[:1] if name in MAY_MIX else tensors
        goes_there = any(map(is_there, follows)) if target is None else target == DEVICE
        if target == DEVICE:
            options = options | {"device": "cpu"} if "device" in options else options
            arguments = tuple(
                "cpu" if isinstance(each, str | torch.device) and str(each) == "cpu:1" else each
                for each in arguments
            )
        result = function(*arguments, **options)
        if target is not None and isinstance(result, Tensor) and tensors and is_there(result) != goes_there:
            result = result.clone()
        for each in leaves(result) if goes_there else []:
            if isinstance(each, Tensor):
                if each.dtype == torch.float64:
                    raise TypeError(f"{name} made float64 on the device")
                each.untyped_storage().on_other_device = True
        return result
