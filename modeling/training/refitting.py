"""New heads over a tagger's encoders, trained quickly on parts of one corpus from its cached features."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

from transformers import set_seed

from ..chain import LinearChain
from ..data.documents import Document, sentences_of
from ..data.passages import Passage, passages_of, words_of
from .building import with_new_head
from .defaults import training_arguments
from .examples import Examples, fit_scaler
from .features import WordFeatures
from .progress import Progress, quiet_trainer
from .splits import labels_of, shuffled_units

logger = logging.getLogger(__name__)


def fit_head(
    tagger: Any,
    labels: Sequence[str],
    passages: Sequence[Passage],
    features: WordFeatures,
    rows: Sequence[int],
    **settings: Any,
) -> Any:
    """A model like the tagger's, with a head trained on the `passages` at `rows` alone."""
    set_seed(settings.get("seed", 42))
    model = with_new_head(tagger.model, labels)
    model.freeze_encoder()
    train = Examples(model, tagger.tokenizer, [passages[row] for row in rows], features, rows, in_runs=True)
    fit_scaler(model, train)
    sentences = sum(map(len, train.passages))
    with tempfile.TemporaryDirectory() as folder:
        settings |= {"output_dir": folder, "save_strategy": "no", "logging_strategy": "no"}
        settings["use_cpu"] = tagger.model.device.type == "cpu"
        args = training_arguments(settings, sentences, sentences / len(train), sum(features.lengths), has_dev=False)
        trainer = quiet_trainer(model, tagger.tokenizer, args, train)
        trainer.add_callback(Progress(bar=True, lines=False))
        trainer.train()
    return model


def cross_validated(
    tagger: Any, documents: Sequence[Document], folds: int, cache: str | None
) -> Iterator[tuple[Any, list[Passage], Iterator[tuple[list[int], LinearChain]]]]:
    """For each fold: a model that did not see it, its passages, and that model's chains over them."""
    if any(encoder.spec["kind"] == "onnx" for encoder in tagger.model.encoders):
        raise ValueError("--folds trains new heads, and an export can only tag; name the model that it was made from.")
    if any(encoder.gives_scores for encoder in tagger.model.encoders):
        raise ValueError("--folds needs word features that can be cached, and this model has n-gram features.")
    if any(encoder.spec.get("tuned") for encoder in tagger.model.encoders):
        logger.warning("This model's encoder was fine-tuned: if on this file, it remembers some of the wrong labels.")
    config, labels = tagger.model.config, labels_of(documents)
    passages = [one for one in passages_of(documents, config.context, config.passage_words) if words_of(one)]
    units = shuffled_units(documents)
    places = {id(sentence): number for number, unit in enumerate(units) for sentence in unit.sentences}
    order = {place: rank for rank, place in enumerate(sorted({places[id(passage[0])] for passage in passages}))}
    if not 2 <= folds <= len(order):
        raise ValueError(
            f"--folds must be 2 to {len(order)} for these {len(sentences_of(documents))} sentences, but is {folds}."
        )
    features = WordFeatures(tagger.model, tagger.tokenizer, [words_of(one) for one in passages], cache)
    for fold in range(folds):
        logger.info("Fold %d of %d.", fold + 1, folds)
        inside = [order[places[id(passage[0])]] % folds == fold for passage in passages]
        held, rest = ([row for row, one in enumerate(inside) if one == wanted] for wanted in (True, False))
        # Half the usual epochs on a large corpus: a head that is less sure of itself is the better judge of noise.
        quick = {"num_train_epochs": 3} if sum(len(passages[row]) for row in rest) > 4000 else {}
        model = fit_head(tagger, labels, passages, features, rest, **quick)
        examples = Examples(model, tagger.tokenizer, [passages[row] for row in held], features, held)
        yield model, examples.passages, examples.chains(model)
