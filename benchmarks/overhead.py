"""The share of a run from cached features that goes to Trainer and the data path, rather than to the model's sums.

The model's part is its forward and backward passes, gradient clipping and the optimizer's step. All the rest of the
run counts against us: reading files, loading the encoder, collation, scoring, calibration, checkpoints and the card.
"""

import functools
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
from common import FROZEN_BERT, localcrf, parser, seconds

from localcrf import LocalCRFForTokenClassification

spent = [0.0]


def timed(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> object:
        began = time.perf_counter()
        result = function(*args, **kwargs)
        spent[0] += time.perf_counter() - began
        return result

    return wrapper


def main() -> None:
    args, flags = parser(__doc__).parse_known_args()
    parts = {
        LocalCRFForTokenClassification: "forward",
        torch.Tensor: "backward",
        torch.nn.utils: "clip_grad_norm_",
        torch.optim.AdamW: "step",
    }
    for owner, name in parts.items():
        setattr(owner, name, timed(getattr(owner, name)))
    with tempfile.TemporaryDirectory() as folder:
        whole = seconds(
            lambda: localcrf(
                "train", "tasks/conll2003", *FROZEN_BERT, "--data_dir", args.data_dir, "--output_dir", folder, *flags
            )
        )
    print(f"The run took {whole:.0f} s and the model {spent[0]:.0f} s: the rest is {1 - spent[0] / whole:.0%}.")


if __name__ == "__main__":
    main()
