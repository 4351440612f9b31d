"""The one way from Documents to Posteriors: cutting, batching, and the choice of back end."""

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..configuration_localcrf import TaggerConfig, settings_of
from ..data.documents import Document, Sentence, count_words, cut_by
from ..data.passages import Passage, passages_of, pos_of, runs, sections, words_of
from ..data.problems import quote
from ..data.sentence_ends import sentence_starts
from ..modeling_localcrf import LocalCRFPreTrainedModel
from ..storage.feature_cache import WordFeatures
from ..storage.finding_models import EXPORTED, SavedModel
from ..storage.fingerprints import of_weights
from ..storage.loading_models import load_tagger
from ..tokenization_localcrf import LocalCRFTokenizer
from ..word_encoder import length_batches
from ..words import BLANK, CELL, FIRST_RULES, ITEM, SPACE, line_breaks
from .beliefs import Batch, Beliefs
from .devices import Device, choose_device, choose_precision, fork_safe
from .known_facts import Known, Question, Rules, known_about
from .onnx.runtime import load_exported
from .propagation import propagated
from .stock_models import is_stock, load_stock

BLOCK_WORDS = 20_000  # Read ahead and sorted by length. Memory is bounded by this, not by the input.
BLOCK_TEXTS = 2_000
NO_RULES = Rules()


class _Cut(NamedTuple):
    document: Document  # In the model's words.
    passages: list[Passage]  # They hold its words in order.
    known: Known
    breaks: list[int]  # What comes before each of them.


def words_in(document: Document) -> int:
    return count_words(document.sentences)


class Predictor:
    """A model, ready to read.

    Args:
        split_sentences: whether raw text is read a sentence at a time; by default, where it is longer than the
            sentences that the model was trained on.
        features: those of a frozen encoder for all the passages that will be read, in place of running it.
        batch_size: at most so many passages at a time.
        layer: the only one of the model's annotation layers to answer for.
    """

    def __init__(
        self,
        model: LocalCRFPreTrainedModel,
        tokenizer: LocalCRFTokenizer,
        *,
        split_sentences: bool | None = None,
        precision: torch.dtype = torch.float32,
        features: WordFeatures | None = None,
        batch_size: int | None = None,
        layer: str | None = None,
    ) -> None:
        model.eval()
        self.model, self.tokenizer = model, tokenizer
        self._choose(layer)
        self.split_sentences, self.precision = split_sentences, precision
        self.features, self.batch_size = features, batch_size

    def _choose(self, layer: str | None) -> None:
        known = self.model.annotation_layers
        if layer is not None and layer not in known:
            has = f"it has {', '.join(map(str, known))}" if len(known) > 1 else "it has only one, so name none"
            raise ValueError(f"The model has no layer {quote(layer)}; {has}.")
        self.layers = {name: crfs[0].lattice for name, crfs in known.items() if layer in (None, name)}
        self.chosen_layer = layer
        self.layer, self.label_set = next(iter(self.layers.items()))
        self.tiers = len(known[self.layer])
        self.nested = self.tiers > 1
        self.types = list(dict.fromkeys(kind for label_set in self.layers.values() for kind in label_set.types))

    def only(self, layer: str | None) -> "Predictor":
        """The same, for one layer; or with None, for all."""
        other = copy.copy(self)
        other._choose(layer)  # noqa: SLF001
        return other

    def identity(self) -> list[object]:
        """Values that differ between two models, wherever each lies."""
        model = self.model
        graphs = getattr(model.config, "sha256", None)  # An export's weights are in these files.
        made_of = of_weights(model), graphs, [one.spec.get("layers") for one in model.encoders]
        return [made_of, settings_of(model.config), self.label_set.labels]

    def refuse_several_layers(self, purpose: str) -> None:
        if len(self.layers) > 1:
            names = ", ".join(map(str, self.layers))
            raise ValueError(f"The model has the layers {names}. {purpose}, choose one with --layer or layer=.")

    def checked(self, rules: Rules) -> Rules:
        """With each type as this model spells it."""
        if rules.apply:
            self.refuse_several_layers("To use types, known names or other rules")
        if self.nested and (rules.propagate or rules.bonus is not None):
            raise ValueError("A model of nested spans takes neither propagate nor a gazetteer_bonus; leave it out.")
        return rules.checked(self.label_set)

    @classmethod
    @fork_safe()
    def load(
        cls, saved: SavedModel, device: Device = None, precision: str = "fp32", split_sentences: bool | None = None
    ) -> "Predictor":
        exported = saved.kind == EXPORTED
        place = choose_device("cpu" if exported and device is None else device)
        dtype = choose_precision("fp32" if exported and precision == "auto" else precision, place)
        if exported and (place.type != "cpu" or dtype != torch.float32):
            raise ValueError(f"{saved.name} is an export, which runs on a CPU in its own precision.")
        model, tokenizer = (load_exported if exported else load_stock if is_stock(saved) else load_tagger)(saved)
        return cls(model.to(place), tokenizer, split_sentences=split_sentences, precision=dtype)

    def read(self, documents: Iterable[Document | Question], rules: Rules = NO_RULES) -> Iterator[Beliefs]:
        """What the model believes about the documents, a block at a time and in their order."""
        cuts = (cut for document in documents for cut in self._cut(document, rules))
        blocks = map(self._believe, runs(cuts, lambda cut: words_in(cut.document), BLOCK_WORDS, BLOCK_TEXTS))
        return map(propagated, blocks) if rules.propagate else blocks

    def passages(self, documents: Iterable[Document]) -> list[Passage]:
        """What the model would read at once."""
        cuts = (cut for document in documents for cut in self._cut(document, NO_RULES))
        return [passage for cut in cuts for passage in cut.passages]

    def _cut(self, given: Document | Question, rules: Rules) -> Iterator[_Cut]:
        question, config = given if isinstance(given, Question) else Question(given), self.model.config
        if question.force or question.forbid:
            self.refuse_several_layers("To force or forbid spans")
        for section in sections(question.document):
            document = cut_by(section, self.tokenizer.word_rule)
            known = known_about(question._replace(document=document), rules, self.label_set, self.nested)
            breaks = [kind for sentence in document.sentences for kind in self._breaks(sentence)]
            passages, start = [], 0
            for passage in passages_of([document], config.context, config.passage_words):
                passages += self._split(passage, start, known, breaks)
                start += count_words(passage)
            yield _Cut(document, passages, known, breaks)

    def _breaks(self, sentence: Sentence) -> list[int]:
        """The first word rules know no layout. Under them, only cells and a document's blocks end an entity."""
        if not sentence.raw:
            return [SPACE] * len(sentence.words)
        breaks = line_breaks(sentence.text, sentence.offsets)
        if self.tokenizer.word_rule in FIRST_RULES:
            return [kind if kind == CELL or (kind == BLANK and sentence.extracted) else SPACE for kind in breaks]
        return breaks

    def _split(self, passage: Passage, start: int, known: Known, breaks: Sequence[int]) -> list[Passage]:
        """Raw text in cells and items, and in sentences if it is long, though never inside a known span.

        Words that were given as words stay whole.
        """
        config, text = self.model.config, passage[0]
        limit = {None: config.split_above or math.inf, True: 0, False: math.inf}[self.split_sentences]
        if len(passage) > 1 or not text.raw or limit == math.inf or not text.words:
            return [passage] if any(sentence.words for sentence in passage) else []
        ends = (CELL, ITEM) if config.line_break_cost >= TaggerConfig.line_break_cost else (CELL,)
        starts = {0, *(at for at in range(len(text.words)) if breaks[start + at] in ends)}
        if len(text.words) > limit:
            starts.update(sentence_starts(text.text, text.offsets, self.tokenizer.language))
        kept = sorted(at for at in starts if not at or start + at not in known.inside)
        return [[text.part(*ends)] for ends in pairwise([*kept, len(text.words)])] if kept[1:] else [passage]

    @fork_safe()
    def _believe(self, cuts: Sequence[_Cut]) -> Beliefs:
        passages = [passage for cut in cuts for passage in cut.passages]
        words = list(map(words_of, passages))
        starts, weights = list(accumulate(map(len, words), initial=0)), self._weights(cuts)
        breaks = torch.tensor([kind for cut in cuts for kind in cut.breaks], dtype=torch.long)
        device = self.model.device
        batches: dict[str | None, list[Batch]] = {name: [] for name in self.layers}
        sizes, budget = list(map(len, words)), 2048 if device.type == "cpu" else 16384
        few = 0 < len(sizes) * max(sizes, default=0) <= budget  # The encoder groups them by length again anyway.
        for alike in [list(range(len(sizes)))] if few else length_batches(sizes, budget):
            for indices in runs(alike, lambda _: 1, self.batch_size or len(alike)):
                own = [passages[index] for index in indices]
                inputs = {name: tensor.to(device) for name, tensor in self._inputs(own).items()}
                stretches = [slice(starts[index], starts[index + 1]) for index in indices]
                inputs["line_breaks"] = pad_sequence([breaks[one] for one in stretches], batch_first=True)
                with torch.no_grad(), torch.autocast(device.type, self.precision, self.precision != torch.float32):
                    posteriors = self.model.posteriors(**inputs)
                for name, layer in batches.items():
                    layer.append(Batch(own, [starts[index] for index in indices], posteriors[name].cpu()))
        firsts = accumulate((words_in(cut.document) for cut in cuts), initial=0)
        foreign = [span.shifted(first) for cut, first in zip(cuts, firsts, strict=False) for span in cut.known.foreign]
        documents, tiers = [cut.document for cut in cuts], self.model.annotation_layers
        beliefs, *others = (
            Beliefs(documents, batches[name], label_set, foreign, name, len(tiers[name]))
            for name, label_set in self.layers.items()
        )
        beliefs.others = others
        return beliefs if weights is None else beliefs.given(weights)

    def _weights(self, cuts: Sequence[_Cut]) -> Tensor | None:
        if all(cut.known.weights is None for cut in cuts):
            return None
        width = len(self.label_set.labels)
        return torch.cat(
            [
                torch.zeros(words_in(cut.document), width)
                if (own := cut.known.weights) is None
                else torch.from_numpy(own)
                for cut in cuts
            ]
        )

    def _inputs(self, passages: Sequence[Passage]) -> dict[str, Tensor]:
        words = list(map(words_of, passages))
        if self.features:
            rows = [self.features.of(own) for own in words]
            return {"word_features": torch.cat(rows), "word_counts": torch.tensor(list(map(len, rows)))}
        pos = list(map(pos_of, passages))
        options = {"padding": True, "padding_side": "right", "return_tensors": "pt"}
        return self.tokenizer(words, is_split_into_words=True, pos_tags=None if None in pos else pos, **options)
