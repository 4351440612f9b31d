"""A head that is solved again as labels come, over features that are computed as they are needed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..data.documents import Document, Sentence
from ..inference.backends.devices import choose_device
from ..inference.backends.pytorch import TorchBackend
from ..inference.predictions import Predictions
from ..inference.predictor import Predictor
from ..modeling_localcrf import LocalCRFPreTrainedModel
from ..posterior import Calibration
from ..storage.feature_cache import FeaturesInMemory
from ..storage.finding_models import EXPORTED, find_model
from ..storage.loading_models import is_tagger, load_tagger
from ..tokenization_localcrf import LocalCRFTokenizer
from ..training.encoders.starting_model import with_new_head
from ..training.loop.solving import Solver
from ..training.options.parsing import from_keywords
from ..training.plan import resolve
from ..training.prepare import prepare
from ..training.prior.choice import has_its_head, prior_of
from ..training.prior.start import start_named

_USUAL_THRESHOLD = 0.35


def from_names(types: Mapping[str, str], language: str) -> tuple[LocalCRFPreTrainedModel, LocalCRFTokenizer]:
    """Make the model that `train --types` would save."""
    listed = [f"{name}: {description}" for name, description in types.items()]
    start, _ = prepare(resolve(from_keywords([], {"types": listed, "language": language, "output_dir": "unused"})))
    return start.model, start.tokenizer


def from_tagger(name: str) -> tuple[LocalCRFPreTrainedModel, LocalCRFTokenizer]:
    saved = find_model(name)
    if not is_tagger(saved) or saved.kind == EXPORTED:
        raise ValueError(f"{name} cannot go on learning; name a tagger that `localcrf train` made, or give --types.")
    model, tokenizer = load_tagger(saved)
    if model.crfs[1:] or model.label_set.plain or any(one.gives_scores for one in model.encoders):
        raise ValueError(
            f"{name} has plain tags, nested spans, several layers or n-grams, which the page cannot teach."
        )
    return model.to(choose_device(None)), tokenizer


class Learner:
    """One thread may solve while others predict: a new head takes the place of the old one only when it is whole."""

    def __init__(self, model: LocalCRFPreTrainedModel, tokenizer: LocalCRFTokenizer) -> None:
        model.freeze_encoder()
        self.tokenizer = tokenizer
        self.features = FeaturesInMemory(model.eval(), tokenizer)
        is_whole = model.config.split_above is None or model.config.context == "document"
        self.cutter = Predictor(TorchBackend(model, tokenizer), split_sentences=is_whole or None)
        self.first_types = model.label_set.types
        self._temperature = model.config.span_temperature
        self._start = self._current = Solver(model, tokenizer, self.features, ())

    @property
    def types(self) -> list[str]:
        return self._start.model.label_set.types

    def add_types(self, described: Mapping[str, str]) -> None:
        """A new type starts from its name where the model has a prior's head, and otherwise as an unlikely one."""
        old = self._start.model
        new = [kind for kind in described if kind not in self.types]
        labels = [*old.label_set.labels, *(f"{prefix}-{kind}" for kind in new for prefix in "BI")]
        model = with_new_head(old, labels, head_linear=True, context="sentence").to(old.device)
        model.crf.take_over(old.crf)
        if new and (prior := prior_of(model.config)) and has_its_head(model.config, prior):
            start_named(model, prior, new, described, {}, is_new=False)
        self._start = replace(self._start, model=model.eval())

    def solved(self, sentences: Sequence[Sentence]) -> Solver:
        self.features.add([one.words for one in sentences])
        marked = {span.type for one in sentences for span in one.spans}
        return replace(self._start, types=marked).solved([[one] for one in sentences])

    def learn(self, sentences: Sequence[Sentence]) -> None:
        self._current = self.solved(sentences)

    def predict(self, sentences: Sequence[Sentence], solver: Solver | None = None) -> list[Predictions]:
        """Each sentence is read whole, as its words."""
        self.features.add([one.words for one in sentences])
        blocks = (solver or self._current).predict([Document([one.part(0, len(one.words))]) for one in sentences])
        settings: Calibration = {
            "temperature": self._temperature,
            "decoding": "threshold",
            "threshold": _USUAL_THRESHOLD,
        }
        return [block.calibrated(**settings) for block in blocks]
