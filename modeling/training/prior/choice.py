"""Which entity prior a run starts from."""

import logging
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from ...data.documents import Sentence, count_words
from ...encoder_transformer import TransformerEncoder
from ...tagger_settings import PriorCredit, TaggerConfig, is_shared_alike
from ...word_encoder import Encoder
from .adapter import Prior
from .named_head import HEAD, HEAD_WIDTH

logger = logging.getLogger(__name__)

_SHIPPED = Path(str(files("localcrf").joinpath("priors")))
_MOST_COVERED = 0.75  # Of the words. Chunks and the fields of a form cover more, and entities or slots far fewer.


def marks_entities(sentences: Sequence[Sentence]) -> bool:
    """Whether the labels are entities, and not tags for every word or a division of the whole text."""
    covered = sum(span.end - span.start for one in sentences for span in one.outer_spans)
    return covered <= _MOST_COVERED * count_words(sentences) and not any(one.plain for one in sentences)


def priors_named(flag: str) -> list[Prior]:
    """Return the priors that a value of `--prior` allows."""
    if flag.lower() == "none":
        return []
    if flag.lower() not in ("auto", "permissive"):
        return [Prior.open(Path(flag).expanduser())]
    paths = sorted(_SHIPPED.glob("*.safetensors"))
    return [Prior.open(path) for path in paths if path.stem.endswith("-permissive") == (flag.lower() == "permissive")]


def prior_for(name: str, flag: str) -> Prior | None:
    """Return the prior that was made for the encoder of this name, whose weights may still differ."""
    short = Path(name).name.lower()
    return next((one for one in priors_named(flag) if Path(one.about["encoder"]).name.lower() == short), None)


def prior_of(config: TaggerConfig) -> Prior | None:
    """Return the shipped prior whose named head can read a tagger's features, if there is one."""
    credit = config.entity_prior
    priors = [*priors_named("auto"), *priors_named("permissive")]
    same = (one for one in priors if credit and _flags(one.about["credit"]) == _flags(credit))
    return next((one for one in same if _fits(config, one)), None)


def _flags(credit: PriorCredit) -> str:
    """The flags that built a prior identify it, whatever the builder was called then."""
    return credit["command"].partition(" --")[2]


def _fits(config: TaggerConfig, prior: Prior) -> bool:
    return [spec.get("layers") for spec in getattr(config, "encoders", ())] == [prior.about.get("layers", [])]


def has_its_head(config: TaggerConfig, prior: Prior) -> bool:
    """Whether a model's head and features are those of a prior's named head."""
    return (config.head, config.head_width) == (HEAD, HEAD_WIDTH) and _fits(config, prior)


def _announce(prior: Prior) -> None:
    credit = prior.about["credit"]
    terms = "you must credit its sources, as the card does"
    if is_shared_alike(credit):
        terms = "a model that you share must have that licence too. For English, --prior permissive has no such term"
    logger.info(
        "Starting from the entity prior for %s, which has learnt from public data and is under %s: %s.",
        *(prior.about["encoder"], credit["licence"], terms),
    )


def merge_prior(encoders: Sequence[Encoder], names: Sequence[str], flag: str) -> Prior | None:
    """Merge a prior into each encoder whose weights it was made for, and return the first such prior."""
    models = [encoder.model for encoder in encoders if isinstance(encoder, TransformerEncoder)]
    priors = priors_named(flag)
    pairs = [(prior, model) for prior in priors for model in models if prior.fits(model)]
    if not pairs and priors and flag.lower() != "auto":
        made_for = priors[0].about["encoder"]
        raise ValueError(f"The prior {flag} is for the weights of {made_for}; name that encoder, or leave --prior out.")
    for name in names if not pairs else ():
        if prior_for(name, flag):
            logger.warning(
                "%s lacks the weights that its entity prior was made for, so the run goes without one.", name
            )
    for prior, model in pairs:
        prior.merge_into(model)
        _announce(prior)
    return pairs[0][0] if pairs else None
