"""A `Plan` → the model to train, and the passages to train it on."""

import logging
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

from torch import Tensor
from transformers import set_seed

from ..data.documents import Document, count_words, cut_by, sentences_of, word_repairs
from ..data.passages import Passage
from ..data.problems import quote
from ..data.reading import warn_of_repairs
from ..inference.backends.pytorch import TorchBackend
from ..inference.predictor import Predictor
from ..modeling_localcrf import LocalCRFPreTrainedModel
from ..storage.loading_models import load_tagger
from ..tagger_settings import TaggerConfig
from ..tokenization_localcrf import LocalCRFTokenizer
from .data.copies import copies_of
from .data.examples import training_passages
from .data.splits import Splits
from .data.text_statistics import line_break_cost, split_above
from .data.validation_folds import Fold, folds_of
from .data.weak_labels import is_weak
from .encoders.named_encoders import tune_top_layers
from .encoders.starting_model import build, continued
from .options.run_options import Options
from .plan import Plan
from .prior.adapter import Prior
from .prior.choice import has_its_head, prior_of
from .prior.start import start_named
from .teachers.labelling import gold_repeats, taught_passages
from .teachers.teacher import Teacher

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prepared:
    plan: Plan
    model: LocalCRFPreTrainedModel
    tokenizer: LocalCRFTokenizer
    passages: list[Passage]
    folds: list[Fold]  # If there are any, their documents are `dev`, and the model trains on those too.
    held_back: list[Passage]  # The passages of `dev`, where fine-tuning goes without them so that they can score it.
    dev: list[Document]
    test: list[Document]
    unlabelled_words: int  # Labelled by teachers or rules.
    teachers: list[str]  # Their fingerprints.
    has_start: bool  # For its head, from names or from an earlier tagger, of a kind that `solve` can correct.
    step_factors: dict[Tensor, Tensor]  # For the weights that come from an earlier tagger's head.

    @property
    def options(self) -> Options:
        return self.plan.options

    @property
    def solves(self) -> bool:
        """Fine-tuning starts from the names alone. It gains nothing from a solved head, which leaves less to learn."""
        return self.has_start and self.model.is_frozen

    @property
    def scores_epochs(self) -> bool:
        """Whether it has dev data that it does not train on."""
        return bool(self.dev and not self.folds)


def prepare(plan: Plan) -> Prepared:
    splits = plan.splits
    teachers = [Teacher(saved, plan.options) for saved in plan.teachers]
    earlier = TorchBackend(*load_tagger(plan.earlier.saved)) if plan.earlier else None
    model, tokenizer, prior, step_factors = _starting_model(plan, earlier, teachers)
    is_named = _start_from_names(model, plan, prior)
    documents = _in_the_models_words(splits.text, tokenizer.word_rule)
    _fit_reading(model.config, documents, len(splits.train), tokenizer.language)
    _choose_what_trains(model, plan.options)

    labelled = _labelled(documents, splits, Predictor(TorchBackend(model, tokenizer)))
    dev = splits.dev
    test = splits.test
    if plan.earlier and earlier:
        labelled = plan.earlier.completed(labelled, model, earlier, plan.options.trainer.use_cpu) if labelled else []
        dev = plan.earlier.for_scoring(dev, splits.marked, model)
        test = plan.earlier.for_scoring(test, splits.known, model)
    own = [training_passages([one], model.config, tokenizer.word_rule, model.needs_pos) for one in labelled]
    weak = [passage for passage in chain(*own) if is_weak(passage)]
    true = [passages for passages in own if not any(map(is_weak, passages))]
    mixed = partial(_mixed, weak=weak, copier=tokenizer if plan.makes_copies else None)
    passages = mixed(list(chain(*true)))
    folds: list[Fold] = []
    held_back = []
    if plan.cross_validates:
        parts = folds_of(true, plan.options.data.validation_folds, plan.options.trainer.data_seed or 0)
        parts = parts if model.is_frozen else islice(parts, 1)
        folds = [Fold(mixed(one.passages), one.documents) for one in parts]
        dev = [document for one in folds for document in one.documents]
    if folds and not model.is_frozen:
        passages = folds[0].passages
        held_back = training_passages(dev, model.config, tokenizer.word_rule, model.needs_pos)
    unlabelled_words = count_words(sentences_of(splits.matched))
    if teachers:
        taught = taught_passages(teachers, model, tokenizer, splits, plan.swapped_words, plan.options.self_taught)
        unlabelled_words = count_words(chain(*taught))
        passages = passages * gold_repeats(count_words(sentences_of(splits.marked)), unlabelled_words) + taught
        passages += copies_of(taught, tokenizer) if plan.makes_copies and not labelled else []
    return Prepared(
        plan=plan,
        model=model,
        tokenizer=tokenizer,
        passages=passages,
        folds=folds,
        held_back=held_back,
        dev=dev,
        test=test,
        unlabelled_words=unlabelled_words,
        teachers=[teacher.fingerprint for teacher in teachers],
        has_start=plan.may_solve and (is_named or bool(step_factors)),
        step_factors=step_factors,
    )


def _mixed(true: list[Passage], weak: list[Passage], copier: LocalCRFTokenizer | None) -> list[Passage]:
    """An epoch's passages. Beside weak labels the true ones come several times, and only they get copies."""
    repeats = gold_repeats(count_words(chain(*true)), count_words(chain(*weak)))
    copies = copies_of(true or weak, copier) if copier else []
    return (true + copies) * repeats + weak if true else weak + copies


def _starting_model(
    plan: Plan, earlier: TorchBackend | None, teachers: Sequence[Teacher]
) -> tuple[LocalCRFPreTrainedModel, LocalCRFTokenizer, Prior | None, dict[Tensor, Tensor]]:
    options = plan.options
    flags = options.model
    if teachers and not plan.splits.marked:
        flags = replace(flags, word_rule=flags.word_rule or teachers[0].predictor.tokenizer.word_rule)
    layers = deepcopy(plan.layers)  # Calibration writes to the model's.
    set_seed(options.trainer.seed)
    is_corrected = plan.may_solve or (plan.cross_validates and not flags.freeze_encoder)
    if earlier is None:
        return *build(flags, options.data, plan.splits.text, plan.labels, plan.language, layers, is_corrected), {}
    model, step_factors = continued(earlier.model, flags, plan.labels, layers, is_corrected)
    tokenizer = earlier.tokenizer
    tokenizer.language = plan.language if options.run.language else tokenizer.language
    tokenizer.word_rule = flags.word_rule or tokenizer.word_rule
    tokenizer.letter_case = tokenizer.letter_case if flags.letter_case == "auto" else flags.letter_case
    return model, tokenizer, prior_of(model.config), step_factors


def _start_from_names(model: LocalCRFPreTrainedModel, plan: Plan, prior: Prior | None) -> bool:
    """Returns whether it could. A type that has no span has nothing else to learn from."""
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
    """The reader has told of the repairs that its own words needed; this tells of any more."""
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
    config.line_break_cost = line_break_cost(gold) or config.line_break_cost


def _choose_what_trains(model: LocalCRFPreTrainedModel, options: Options) -> None:
    if options.model.freeze_encoder:
        model.freeze_encoder()
        if options.trainer.learning_rate is not None:
            logger.warning("--learning_rate is the encoder's, which is frozen; the head has --head_learning_rate.")
    elif options.model.tuned_layers:
        tune_top_layers(model.encoders, options.model.tuned_layers)


def _labelled(documents: list[Document], splits: Splits, predictor: Predictor) -> list[Document]:
    """Nobody has chosen the texts of weak labels and rules as units, so they are cut as they will be in use."""
    count = len(splits.train)
    by_rules = documents[count:] if splits.marked else []
    return documents[:count] + [Document(list(chain(*predictor.passages([one])))) for one in by_rules]
