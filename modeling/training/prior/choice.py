"""Which entity prior a run starts from."""

import logging
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from ...data.documents import Sentence, count_words
from ...encoder_transformer import TransformerEncoder
from ...tagger_settings import PriorCredit
from ...word_encoder import Encoder
from .adapter import Prior

logger = logging.getLogger(__name__)

_SHIPPED = Path(str(files("localcrf").joinpath("priors")))
_MOST_COVERED = 0.75  # Of the words. Chunks and the fields of a form cover more, and entities or slots far fewer.


def marks_entities(sentences: Sequence[Sentence]) -> bool:
    """As opposed to tags for every word, or a division of the whole text."""
    covered = sum(span.end - span.start for one in sentences for span in one.outer_spans)
    return covered <= _MOST_COVERED * count_words(sentences) and not any(one.plain for one in sentences)


def priors_named(flag: str) -> list[Prior]:
    """Those that `--prior` allows."""
    paths = {"auto": sorted(_SHIPPED.glob("*.safetensors")), "none": []}.get(flag.lower(), [Path(flag).expanduser()])
    return list(map(Prior.open, paths))


def merge_prior(encoders: Sequence[Encoder], flag: str) -> PriorCredit | None:
    """Into each encoder whose weights a prior was made for."""
    models = [encoder.model for encoder in encoders if isinstance(encoder, TransformerEncoder)]
    priors = priors_named(flag)
    pairs = [(prior, model) for prior in priors for model in models if prior.fits(model)]
    if priors and not pairs and flag.lower() != "auto":
        made_for = priors[0].about["encoder"]
        raise ValueError(f"The prior {flag} is for the weights of {made_for}; name that encoder, or leave --prior out.")
    for prior, model in pairs:
        prior.merge_into(model)
        logger.info(
            "Starting from the entity prior for %s, which has learnt from public data; --prior none turns it off.",
            prior.about["encoder"],
        )
    return pairs[0][0].about["credit"] if pairs else None
