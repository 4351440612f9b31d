"""The flags of a run, in four frozen groups."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from ...data.column_names import listed_tags
from ...data.fields.cells import overrides_in
from ...data.formats import known_formats
from ...data.formats.contract import ReadOptions
from ...data.formats.raw_text import UNITS
from ...data.reading import EMPTY_TEXTS
from ...data.type_lists import described_types
from ...head_kinds import HEADS
from ...hub.run_record import CardDetails, Flags
from ...schemes import SCHEMES
from ...tagger_settings import HubOptions
from ...words import LETTER_CASES, WORD_RULES

Value = TypeVar("Value")


def _flag(default: Value, help: str, secret: bool = False, **more: object) -> Value:
    shown = "" if default in (None, False) else f" (default: {default})"
    return field(default=default, repr=not secret, metadata={"help": help + shown, **more})


@dataclass(frozen=True)
class ModelFlags:
    model_name_or_path: list[str] | None = _flag(
        None, "encoders, or a trained tagger; without it, one is chosen for the text's language"
    )
    prior: str = _flag("auto", "knowledge of entities to start from: auto, permissive, none, or a prior's file")
    drop_types: list[str] | None = _flag(None, "of a trained tagger, to forget; alone: those that the data lacks")
    tokenizer_name: str | None = _flag(None, "the first encoder's tokenizer, if it lies elsewhere")
    model_revision: str | None = _flag(None, "a branch, tag or commit of the encoders")
    cache_dir: str | None = _flag(None, "where downloads are kept")
    token: str | None = _flag(None, "for private encoders and data sets; `hf auth login` is safer", secret=True)
    head: str | None = _flag(None, "(default: local-nonlinear)", choices=list(HEADS))
    head_width: int | None = _flag(None, "of a nonlinear head's two layers (default: 600)")
    scheme: str | None = _flag(
        None, "(default: bio or plain; auto: latent-word where it suits)", choices=[*SCHEMES, "auto"]
    )
    layers: list[str] | None = _flag(None, "to average, such as 7-10 or 8,12; one entry an encoder (default: the last)")
    max_seq_length: int | None = _flag(None, "tokens in the encoder's window; longer input is never cut (default: 512)")
    feature_dropout: float | None = _flag(None, "on word features (default: 0.2)")
    context: str | None = _flag(None, "auto: document if the files have them", choices=["sentence", "document", "auto"])
    passage_words: int | None = _flag(None, "in a passage of a document (default: 500)")
    word_rule: str | None = _flag(
        None, "cuts raw text (default: the one that fits the corpus)", choices=list(WORD_RULES)
    )
    letter_case: str = _flag(
        "auto",
        "any: also learn lower case and capitals; ignored: read all in lower case; kept: train on the text as it is",
        choices=["auto", *LETTER_CASES],
    )
    decoding: str | None = _flag(
        None,
        "auto: also try a threshold on dev (default: the better of the others for latent lattices)",
        choices=["viterbi", "spans", "auto"],
    )
    lstm_width: int | None = _flag(None, "a BiLSTM of this width each way, above vectors:FILE or skipgram:WIDTH")
    attention: bool = _flag(False, "self-attention above them")
    freeze_encoder: bool = _flag(False, "train the head alone, on word features cached on disk")
    tuned_layers: int | None = _flag(None, "fine-tune only this many top layers, and never the embeddings")
    try_frozen: bool = _flag(False, "also train a head on frozen features, and keep the better model on dev")
    feature_cache_dir: str | None = _flag(None, "(default: $LOCALCRF_FEATURE_CACHE, or localcrf/features in $HF_HOME)")
    overwrite_cache: bool = _flag(False, "compute the word features again")

    def download_options(self) -> HubOptions:
        return {"cache_dir": self.cache_dir, "token": self.token}

    def hub_options(self) -> HubOptions:
        return self.download_options() | {"revision": self.model_revision}


@dataclass(frozen=True)
class DataFlags:
    train_file: list[str] | None = _flag(None, "files or folders, in any format of docs/data.md")
    types: list[str] | None = _flag(
        None, "their names, or a file with `NAME: description` lines; enough with no labels"
    )
    validation_file: list[str] | None = _flag(None, "dev data (default: held out from the training data)")
    test_file: list[str] | None = _flag(None, "scored once, at the end")
    weak_train_file: list[str] | None = _flag(None, "labels that a model or rules made, which are trusted less")
    documents: list[str] | None = _flag(None, "files or folders with the texts that a table of entities only names")
    data_dir: str | None = _flag(None, "the folder that relative file names start from")
    dataset_name: str | None = _flag(None, "a `datasets` data set, by name or folder")
    dataset_config_name: str | None = _flag(None, "its configuration")
    task_name: str | None = _flag(None, "with --dataset_name, chooses the column NAME_tags: ner, pos or chunk")
    text_column_name: str | None = _flag(None, "the column of the texts: a name, or a number from 1")
    label_column_name: list[str] | None = _flag(
        None, "the column of the labels: a name, or a number from 1; several for several annotation layers"
    )
    nested: bool = _flag(False, "also learn the spans that lie inside or across others")
    pos_column_name: str | None = _flag(None, "POS tags, for the n-gram features")
    tag_names: str | None = _flag(None, "the names of integer tags, in order: O,B-PER,I-PER")
    format: str | None = _flag(None, "(default: by extension and content)", choices=list(known_formats()))
    encoding: str = _flag("utf-8", "of the files")
    empty_texts: str | None = _flag(None, "those with no span, which nobody may have annotated", choices=EMPTY_TEXTS)
    strict: bool = _flag(False, "refuse what would otherwise be repaired")
    validation_split: float = _flag(0.1, "the share, or number, of sentences to hold out if there is no dev data")
    validation_folds: int = _flag(0, "cross-validate heads on frozen features instead, and train on every sentence")
    folds: int | None = _flag(None, "cross-validate: one fold of the training data is the test set")
    fold: int = _flag(0, "which one, from 0")
    max_train_samples: int | None = _flag(None, "use only the first training sentences")
    max_eval_samples: int | None = _flag(None, "use only the first dev sentences")
    max_predict_samples: int | None = _flag(None, "use only the first test sentences")
    incomplete: list[str] | None = _flag(None, "files whose unmarked words may be anything; alone: all training files")
    covers: list[str] | None = _flag(None, "FILE=TYPE,TYPE: the file says nothing about other types")
    entity_rate: float | None = _flag(None, "true spans a word in incomplete files (default: that of complete data)")
    unlabeled_file: list[str] | None = _flag(None, "raw text to learn from, in anything that `localcrf tag` reads")
    unit: str | None = _flag(None, "one text of a plain unlabelled file (default: line)", choices=UNITS)
    teacher: list[str] | None = _flag(
        None, "taggers, exports or pretrained softmax models that label it (default: the run's own)"
    )
    swapped_words: int | None = _flag(None, "more text for them, made by swapping names (default: up to 50,000 in all)")
    gazetteer: str | None = _flag(None, "a file of names and their types, to mark in the unlabelled text")
    gazetteer_ignore_case: bool = _flag(False, "match them in any letter case")
    patterns: str | None = _flag(None, "a file of regular expressions and their types, to mark in the unlabelled text")

    def locate(self, name: str) -> Path:
        return Path(self.data_dir or "", Path(name).expanduser())

    def described_types(self) -> dict[str, str]:
        path = self.locate((self.types or [""])[0][:200])
        is_file = len(self.types or ()) == 1 and path.is_file()
        return described_types(path if is_file else self.types, self.encoding) if self.types else {}

    def read_options(self) -> ReadOptions:
        by_task = f"{self.task_name}_tags" if self.task_name and self.dataset_name else None
        columns = self.text_column_name, next(iter(self.label_column_name or ()), by_task), self.pos_column_name
        more = listed_tags(self.tag_names), self.strict
        return ReadOptions(
            self.format,
            self.encoding,
            *columns,
            *more,
            nested=self.nested,
            fields=overrides_in(self.described_types())[1],
            empty_texts=self.empty_texts,
            documents=tuple(str(self.locate(name)) for name in self.documents or ()),
        )


@dataclass(frozen=True)
class RunFlags:
    head_learning_rate: float = _flag(1e-3, "--learning_rate is the encoder's")
    transition_learning_rate: float = _flag(2e-2, "for the scores of transitions")
    ngram_learning_rate: float = _flag(0.4, "for the weights of n-gram features")
    l2: float = _flag(0.0, "adds this times the squared weights to the loss summed over the corpus")
    loss_per: str = _flag("word", "what the loss is a mean over", choices=["word", "sentence"])
    nesterov_momentum: float = _flag(0.0, "for --optim sgd")
    early_stopping_patience: int = _flag(3, "evaluations without a better dev score; 0 never stops")
    time_budget: str | None = _flag(None, "such as 10m or 2h: as much of the run as fits")
    learning_curve: bool = _flag(False, "also say whether more annotation would help, and plot it")
    overwrite_output_dir: bool = _flag(False, "replace the model that is there")
    language: list[str] | None = _flag(
        None,
        "ISO 639 codes, for the card; they choose the encoder, and the first cuts sentences (default: guessed)",
    )
    license: str | None = _flag(None, "for the card, such as apache-2.0")
    dataset_tags: list[str] | None = _flag(None, "for the card: the data's names")
    widget_examples: list[str] | None = _flag(None, "for the card: texts to show tagged")

    def card_details(self, guessed_language: str) -> CardDetails:
        languages = self.language or [guessed_language]
        return CardDetails(languages, self.license, self.dataset_tags or (), self.widget_examples or ())


@dataclass(frozen=True)
class TrainerFlags:
    """Those of `TrainingArguments` on which our own defaults depend, None where they were not given; and the others."""

    output_dir: str
    seed: int = 42
    data_seed: int | None = None
    use_cpu: bool | None = None
    fp16: bool = False
    learning_rate: float | None = None
    num_train_epochs: float | None = None
    per_device_train_batch_size: int | None = None
    per_device_eval_batch_size: int | None = None
    eval_strategy: str | None = None
    eval_steps: float | None = None
    save_strategy: str | None = None
    save_steps: float | None = None
    logging_steps: float | None = None
    metric_for_best_model: str | None = None
    load_best_model_at_end: bool | None = None
    resume_from_checkpoint: str | None = None
    disable_tqdm: bool | None = None
    push_to_hub: bool = False
    hub_model_id: str | None = None
    hub_token: str | None = field(default=None, repr=False)
    others: Flags = field(default_factory=dict)


# Flags of run_ner.py that are accepted, with a note, since what they ask for is always done or never needed.
NEEDLESS = (
    "ignore_mismatched_sizes",
    "label_all_tokens",
    "pad_to_max_length",
    "preprocessing_num_workers",
    "return_entity_level_metrics",
    "trust_remote_code",
)
