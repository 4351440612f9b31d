"""A model's head, started from the names of its types."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from ...crf import CRF
from ...heads import ResidualNetwork
from ...modeling_localcrf import LocalCRFPreTrainedModel
from ...schemes import Lattice, State
from ...tagger_settings import HubOptions
from .adapter import Prior
from .named_head import PLACES, NamedHead, embed_names, wording

_BILOU = Lattice("bilou", ["O", "B-X"]).states[1:]


def _places(state: State) -> list[float]:
    """A state of BIO stands for two places, and takes their mean."""
    stands_for = [one.prefix for one in _BILOU if one.opens == state.opens and state.closes in (one.closes, None)]
    return [(place in stands_for) / len(stands_for) for place in PLACES]


def _networks(crf: CRF | NamedHead) -> list[ResidualNetwork]:
    assert crf.head is not None
    return [one for one in crf.head.networks if isinstance(one, ResidualNetwork)]


def _add_states(crf: CRF, named: NamedHead, meanings: Mapping[str, Tensor]) -> None:
    """Each state of these types scores as `O` does, plus what the named head gives it."""
    for number, state in enumerate(crf.lattice.states):
        if state.type and state.type in meanings:
            mix = torch.cat([meanings[state.type], torch.tensor(_places(state))])
            for own, given in zip(_networks(crf), _networks(named), strict=True):
                for name in ("out.weight", "out.bias", "linear.weight"):
                    weights = own.get_parameter(name)
                    weights[number] = weights[0] + (mix @ given.get_parameter(name)).to(weights)


@torch.no_grad()
def start_named(
    model: LocalCRFPreTrainedModel,
    prior: Prior,
    types: Sequence[str],
    described: Mapping[str, str],
    hub: HubOptions,
    is_new: bool,
) -> None:
    """Give `types` the weights that their names call for. Unless it `is_new`, the head began as this prior's."""
    named = prior.named_head()
    texts = [wording(kind, described.get(kind, "")) for kind in types]
    meanings = dict(zip(types, named.meanings(embed_names(texts, prior.about["name_encoder"], **hub)), strict=True))
    for crf in model.crfs:
        assert crf.scaler is not None
        if is_new:
            for weights in crf.by_state().values():
                weights.zero_()
            crf.scaler.load_state_dict(named.scaler.state_dict())
            for own, given in zip(_networks(crf), _networks(named), strict=True):
                own.first.load_state_dict(given.first.state_dict())
                own.first.requires_grad_(False)  # A later type can start from its name only while this is the prior's.
        _add_states(crf, named, meanings)
