"""A prior's file: a low-rank change for some of an encoder's matrices, with their fingerprints, and a named head."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, NotRequired, TypedDict

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from ...storage.fingerprints import of_weights
from ...tagger_settings import PriorCredit
from .named_head import NamedHead


class About(TypedDict):
    encoder: str
    layers: NotRequired[list[int]]  # Whose mean its named head reads, if it has such a head.
    name_encoder: NotRequired[str]
    credit: PriorCredit
    fingerprints: dict[str, str]  # Of each linear layer that it changes, by the layer's name.


class Prior(NamedTuple):
    path: Path
    about: About

    @classmethod
    def open(cls, path: Path) -> "Prior":
        try:
            with safe_open(path, "pt") as file:
                return cls(path, json.loads((file.metadata() or {})["localcrf_prior"]))
        except (SafetensorError, KeyError, OSError, ValueError):
            raise ValueError(
                f"{path} is not an entity prior; --prior takes auto, permissive, none or such a file."
            ) from None

    def _targets(self, model: nn.Module) -> dict[str, nn.Module]:
        """An encoder may lack its upper layers."""
        return {name: one for name, one in model.named_modules() if name in self.about["fingerprints"]}

    def fits(self, model: nn.Module) -> bool:
        targets = self._targets(model)
        return bool(targets) and all(of_weights(one) == self.about["fingerprints"][at] for at, one in targets.items())

    def named_head(self) -> NamedHead:
        with safe_open(self.path, "pt") as file:
            names = [name for name in list(file.keys()) if name.startswith("named.")]
            weights = {name.removeprefix("named."): file.get_tensor(name) for name in names}
        named = NamedHead(len(weights["scaler.mean"]), len(weights["name_centre"]))
        named.load_state_dict(weights)
        return named

    @torch.no_grad()
    def merge_into(self, model: nn.Module) -> None:
        with safe_open(self.path, "pt") as file:
            for name, linear in self._targets(model).items():
                weight = linear.get_parameter("weight")
                up, down = (file.get_tensor(f"{name}.{part}").to(weight) for part in ("up", "down"))
                weight.addmm_(up, down)


def save_prior(changes: Mapping[str, tuple[Tensor, Tensor]], named: NamedHead, about: About, path: Path) -> None:
    """`changes` has each layer's `up` and `down`."""
    tensors = {
        f"{name}.{part}": factor.detach().cpu().half()
        for name, factors in changes.items()
        for part, factor in zip(("up", "down"), factors, strict=True)
    }
    tensors |= {f"named.{name}": weights.cpu().half() for name, weights in named.state_dict().items()}
    save_file(tensors, path, {"localcrf_prior": json.dumps(about)})
