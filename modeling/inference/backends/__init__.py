"""What lies below the scores. Each file is one way to compute them."""

from ...storage.finding_models import EXPORTED, SavedModel
from .contract import Backend, Device
from .onnx import OnnxBackend


def load_backend(saved: SavedModel, device: Device = None, precision: str = "fp32") -> Backend:
    """Only an export runs without torch, so the other backends are imported when they are needed."""
    if saved.kind == EXPORTED:
        return OnnxBackend.load(saved, device, precision)
    from .pytorch import TorchBackend
    from .softmax import SoftmaxBackend

    return (SoftmaxBackend if saved.is_softmax_model else TorchBackend).load(saved, device, precision)
