"""A `Plan` → the model to start from, and its `TrainingSet`."""

import logging
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby, islice

from torch import Tensor
from transformers import set_seed

from ..data.documents import Document, cut_by, sentences_of, word_repairs
from ..data.passages import Passage
from ..data.problems import quote
from ..data.reading import warn_of_repairs
from ..inference.backends.pytorch import TorchBackend
from ..inference.predictor import Predictor
from ..modeling_localcrf import LocalCRFPreTrainedModel
from ..storage.loading_models import load_tagger
from ..tagger_settings import TaggerConfig
from ..tokenization_localcrf import LocalCRFTokenizer
from .data.examples import training_passages
from .data.field_passages import telling_passages, varied_copies, with_line_numbers
from .data.folds import Fold, folds_of
from .data.sampler import Copier, sentence_copies
from .data.text_statistics import line_break_cost, split_above
from .data.training_set import TrainingSet
from .encoders.named_encoders import tune_top_layers
from .encoders.starting_model import build, continued
from .plan import Plan
from .prior.adapter import Prior
from .prior.choice import has_its_head, prior_of
from .prior.start import start_named
from .teachers.labelling import taught_passages
from .teachers.teacher import Teacher

logger = logging.getLogger(__name__)
_SHORT_PARAGRAPH = 64  # Words.


@dataclass(frozen=True)
class Start:
    """The model before it has seen the run's labels."""

    model: LocalCRFPreTrainedModel
    tokenizer: LocalCRFTokenizer
    is_solvable: bool  # Its head comes from names or from an earlier tagger, and is of a kind that `solve` corrects.
    step_factors: dict[Tensor, Tensor]  # For the weights that come from an earlier tagger's head.
    copier: Copier

    @property
    def solves(self) -> bool:
        """Fine-tuning starts from the names alone. It gains nothing from a solved head, which leaves less to learn."""
        return self.is_solvable and self.model.is_frozen

    def passages(self, documents: Sequence[Document]) -> list[Passage]:
        """Return the passages to train on. A sheet's documents are cut as in use, and only some passages are kept."""
        predictor = Predictor(TorchBackend(self.model, self.tokenizer))
        found = []
        for is_row, run in groupby(documents, lambda document: bool(document.cells)):
            if is_row:
                found += [
                    passage for one in run for passage in telling_passages(predictor.passages([with_line_numbers(one)]))
                ]
            else:
                found += training_passages(list(run), self.model.config, self.tokenizer.word_rule, self.model.needs_pos)
        return found


def prepare(plan: Plan) -> tuple[Start, TrainingSet]:
    teachers = [Teacher(saved, plan.options) for saved in plan.teachers]
    earlier = TorchBackend(*load_tagger(plan.earlier.saved)) if plan.earlier else None
    start = _start(plan, earlier, teachers)
    model = start.model
    splits = plan.splits
    documents = _in_the_models_words(splits.text, start.tokenizer.word_rule)
    model.config.fields = [one for one in plan.fields if one["name"] in model.label_set.types] or None
    _fit_reading(model.config, documents, len(splits.train), start.tokenizer.language)
    # Nobody has chosen the texts of weak labels and rules as units, so they are cut as they will be in use.
    predictor = Predictor(TorchBackend(model, start.tokenizer))
    groups = [documents[: len(splits.train)]] + [
        [Document(list(chain(*predictor.passages([one])))) for one in own] for own in (splits.weak, splits.matched)
    ]
    data = TrainingSet([], dev=splits.dev, test=splits.test)
    if plan.earlier and earlier:
        earlier.model.to(plan.device)
        groups = plan.earlier.completed(groups, model, earlier)
        dev = plan.earlier.for_scoring(splits.dev, splits.marked, model)
        data = replace(data, dev=dev, test=plan.earlier.for_scoring(splits.test, splits.known, model))
    true, weak, matched = groups
    data = replace(data, true=start.passages(true), weak=start.passages(weak), matched=start.passages(matched))
    if plan.cross_validates:
        data = _with_folds(data, true, start, plan)
    if teachers:
        taught = taught_passages(teachers, model, start.tokenizer, splits, plan.swapped_words, plan.options.self_taught)
        data = replace(data, taught=taught, teachers=[teacher.fingerprint for teacher in teachers])
    return start, data


def _with_folds(data: TrainingSet, true: Sequence[Document], start: Start, plan: Plan) -> TrainingSet:
    """A head that is solved is cheap to make for each fold. Any other model goes without the first fold."""
    by_document = [Fold(start.passages([one]), [one]) for one in true]
    every = folds_of(by_document, plan.options.data.validation_folds, plan.options.trainer.data_seed or 0)
    folds = list(every if start.solves else islice(every, 1))
    dev = [document for fold in folds for document in fold.documents]
    count = f"{len(sentences_of(dev)):,}"
    if not folds:
        return data
    if start.solves:
        logger.info(
            "Cross-validating on %s sentences in %d fold(s). The model learns from them all.", count, len(folds)
        )
        return replace(data, dev=dev, folds=folds)
    logger.info("Training goes without %s sentences, which then score the model. Its head learns them last.", count)
    return replace(data, true=folds[0].passages, dev=dev, held_back=start.passages(dev))


def _start(plan: Plan, earlier: TorchBackend | None, teachers: Sequence[Teacher]) -> Start:
    options = plan.options
    flags = options.model
    if teachers and not plan.splits.marked:
        flags = replace(flags, word_rule=flags.word_rule or teachers[0].predictor.tokenizer.word_rule)
    layers = deepcopy(plan.layers)  # Calibration writes to the model's.
    set_seed(options.trainer.seed)
    is_corrected = plan.may_solve or plan.cross_validates
    step_factors: dict[Tensor, Tensor] = {}
    if earlier is None:
        text = plan.splits.text
        model, tokenizer, prior = build(flags, options.data, text, plan.labels, plan.language, layers, is_corrected)
    else:
        model, step_factors = continued(earlier.model, flags, plan.labels, layers, is_corrected)
        prior = prior_of(model.config)
        tokenizer = earlier.tokenizer
        tokenizer.language = plan.language if options.run.language else tokenizer.language
        tokenizer.word_rule = flags.word_rule or tokenizer.word_rule
        tokenizer.letter_case = tokenizer.letter_case if flags.letter_case == "auto" else flags.letter_case
    is_named = _start_from_names(model, plan, prior)
    if flags.freeze_encoder:
        model.freeze_encoder()
    elif flags.tuned_layers:
        tune_top_layers(model.encoders, flags.tuned_layers)
    copier: Copier = partial(sentence_copies, tokenizer=tokenizer) if plan.makes_copies else None
    copier = partial(varied_copies, count=plan.form_copies) if plan.form_copies else copier
    is_solvable = plan.may_solve and (is_named or bool(step_factors))
    return Start(model.to(plan.device), tokenizer, is_solvable, step_factors, copier)


def _start_from_names(model: LocalCRFPreTrainedModel, plan: Plan, prior: Prior | None) -> bool:
    """Start the new types from their names, and return whether that was possible. Those with no span need it."""
    known = plan.earlier.types if plan.earlier else []
    new = list(dict.fromkeys(kind for crf in model.crfs for kind in crf.lattice.types if kind not in known))
    unmarked = [kind for kind in plan.described if kind in new and kind not in plan.marked_types]
    try:
        if prior and new and has_its_head(model.config, prior):
            start_named(model, prior, new, plan.described, plan.options.model.download_options(), not plan.earlier)
            return True
    except ValueError as error:  # The encoder of the names is out of reach.
        if unmarked:
            raise
        logger.warning("%s The head starts without the names of its types.", error)
    if unmarked and not plan.teachers:
        raise ValueError(
            f"No span teaches {quote(unmarked[0])}, and this model has no entity prior's head to find it by name; "
            "mark some, or leave out the flags that name another model, head or --prior."
        )
    return False


def _in_the_models_words(documents: Sequence[Document], rule: str) -> list[Document]:
    """Cut the documents by the model's word rule, and warn of the repairs that the reader has not already reported."""
    known = set(word_repairs(documents))
    again = [cut_by(document, rule) for document in documents]
    more = [repair for repair in word_repairs(again) if repair not in known]
    warn_of_repairs(more, f"localcrf inspect --word_rule {rule}")
    return again


def _fit_reading(config: TaggerConfig, documents: Sequence[Document], annotated: int, language: str) -> None:
    """Sets how raw text is cut and how line breaks count. The first documents are the `annotated` ones."""
    gold = sentences_of(documents[:annotated])
    if not documents and config.split_above:  # A trained tagger that gains a type by name alone.
        return
    by_sentence = config.context == "sentence"
    config.split_above = split_above(gold or sentences_of(documents), language, not gold) if by_sentence else None
    if config.fields and not by_sentence:  # Its sentences are then grouped into passages.
        config.split_above = _SHORT_PARAGRAPH
    config.line_break_cost = line_break_cost(gold) or config.line_break_cost
