"""Training passages as a data set for `Trainer`, from the tokenizer or from cached features."""

from collections.abc import Sequence

import torch
from torch.utils.data import Dataset

from ...data.documents import Document
from ...data.passages import Passage, group, partly_recut, passages_of, pos_of, words_of
from ...data.sentence_ends import shortened
from ...modeling_localcrf import LocalCRFPreTrainedModel
from ...storage.feature_cache import Features
from ...tagger_settings import TaggerConfig
from ...tokenization_localcrf import LocalCRFTokenizer
from .partial_annotation import OPEN
from .soft_targets import TaughtSentence, soft_targets
from .tier_targets import tier_targets

RUN_WORDS = 48  # Cached passages are trained on in runs of about this length, so that a batch mixes many documents.


def training_passages(
    documents: Sequence[Document], config: TaggerConfig, word_rule: str, with_pos: bool
) -> list[Passage]:
    """A text of several passages' length is trained on in passages, so that a batch's memory is bounded."""
    passages = []
    size = config.passage_words
    for passage in passages_of(documents, config.context, size):
        passages += group(shortened(passage), size) if len(words_of(passage)) > 2 * size else [passage]
    passages = [passage for passage in passages if words_of(passage)]
    return passages if with_pos else partly_recut(passages, word_rule)


class Examples(Dataset):
    """The examples of some passages, as tokens or, if `features` has the passages, as cached features."""

    def __init__(
        self,
        model: LocalCRFPreTrainedModel,
        tokenizer: LocalCRFTokenizer,
        passages: Sequence[Passage],
        features: Features | None = None,
        marked_share: float = 1.0,
    ) -> None:
        self.model = model
        self.with_pos = model.needs_pos
        self.tokenizer = tokenizer
        self.features = features
        self.share = marked_share
        self.passages: list[Passage] = [] if features else list(passages)
        self.places: list[tuple[tuple[str, ...], int, int]] = []  # The words of a whole passage, and a part of them.
        self.stand_ins: dict[int, int] = {}  # For now, these examples are replaced by those.
        for passage in passages if features else ():
            words = tuple(words_of(passage))
            start = 0
            for run in group(shortened(passage), RUN_WORDS):
                end = start + sum(len(sentence.words) for sentence in run)
                self.passages.append(run)
                self.places.append((words, start, end))
                start = end

    def __len__(self) -> int:
        return len(self.passages)

    def features_of(self, index: int) -> torch.Tensor:
        assert self.features is not None
        words, start, end = self.places[index]
        return self.features.of(words)[start:end]

    def __getitem__(self, index: int) -> dict[str, object]:
        index = self.stand_ins.get(index, index)
        passage = self.passages[index]
        if taught := [one for one in passage if isinstance(one, TaughtSentence)]:
            wanted = {"labels": [OPEN] * len(words_of(passage)), **soft_targets(taught, self.model.crf.lattice)}
        else:
            wanted = tier_targets(passage, self.model, self.share)
        if self.features:
            return {"word_features": self.features_of(index), **wanted}
        pos = pos_of(passage) if self.with_pos else None
        return {**self.tokenizer(words_of(passage), is_split_into_words=True, pos_tags=pos), **wanted}


def fit_scaler(model: LocalCRFPreTrainedModel, examples: Examples) -> None:
    """Standardise each cached feature, by its mean and deviation over a sample of the training words."""
    sample = []
    words = 0
    for index in range(0, len(examples), 1 + sum(end - start for _, start, end in examples.places) // 30_000):
        sample.append(examples.features_of(index)[:30_000])
        if (words := words + len(sample[-1])) > 60_000:
            break
    deviation, mean = torch.std_mean(torch.cat(sample).float(), 0, correction=0)
    for scaler in filter(None, (crf.scaler for crf in model.crfs)):
        scaler.mean.copy_(mean)
        scaler.deviation.copy_(deviation.clamp(min=0.1 * deviation.median().item() + 1e-6))
