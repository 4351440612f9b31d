"""The keywords of `localcrf.train`, for editors and type checkers."""

import os
from collections.abc import Mapping, Sequence
from typing import TypedDict

Place = str | os.PathLike
Paths = Place | Sequence[Place]
Names = str | Sequence[str]


class TrainKeywords(TypedDict, total=False):
    """`localcrf train --help_all` explains each. The rarer arguments of `TrainingArguments` are taken too."""

    model_name_or_path: Paths | None
    prior: Place
    drop_types: Names | bool | None
    tokenizer_name: Place | None
    model_revision: str | None
    cache_dir: Place | None
    token: str | None
    head: str | None
    head_width: int | None
    scheme: str | None
    layers: int | str | Sequence[int | str] | None
    max_seq_length: int | None
    feature_dropout: float | None
    context: str | None
    passage_words: int | None
    word_rule: str | None
    letter_case: str
    decoding: str | None
    lstm_width: int | None
    attention: bool
    freeze_encoder: bool
    tuned_layers: int | None
    try_frozen: bool
    feature_cache_dir: Place | None
    overwrite_cache: bool
    train_file: Paths | None
    types: Place | Sequence[str] | Mapping[str, str] | None
    validation_file: Paths | None
    test_file: Paths | None
    weak_train_file: Paths | None
    documents: Paths | None
    data_dir: Place | None
    dataset_name: Place | None
    dataset_config_name: str | None
    task_name: str | None
    text_column_name: str | int | None
    label_column_name: str | int | Sequence[str | int] | None
    nested: bool
    pos_column_name: str | int | None
    tag_names: Names | None
    format: str | None
    encoding: str
    empty_texts: str | None
    strict: bool
    validation_split: float
    validation_folds: int
    folds: int | None
    fold: int
    max_train_samples: int | None
    max_eval_samples: int | None
    max_predict_samples: int | None
    incomplete: Paths | bool | None
    covers: Names | None
    entity_rate: float | None
    unlabeled_file: Paths | None
    unit: str | None
    teacher: Paths | None
    swapped_words: int | None
    gazetteer: Place | None
    gazetteer_ignore_case: bool
    patterns: Place | None
    head_learning_rate: float
    transition_learning_rate: float
    ngram_learning_rate: float
    l2: float
    loss_per: str
    nesterov_momentum: float
    early_stopping_patience: int
    time_budget: str | None
    learning_curve: bool
    overwrite_output_dir: bool
    language: Names | None
    license: str | None
    dataset_tags: Names | None
    widget_examples: Names | None
    seed: int
    data_seed: int | None
    use_cpu: bool | None
    fp16: bool
    learning_rate: float | None
    num_train_epochs: float | None
    per_device_train_batch_size: int | None
    per_device_eval_batch_size: int | None
    eval_strategy: str | None
    eval_steps: float | None
    save_strategy: str | None
    save_steps: float | None
    logging_steps: float | None
    metric_for_best_model: str | None
    load_best_model_at_end: bool | None
    resume_from_checkpoint: Place | bool | None
    disable_tqdm: bool | None
    push_to_hub: bool
    hub_model_id: str | None
    hub_token: str | None
    weight_decay: float
    warmup_steps: float
    max_steps: int
    gradient_accumulation_steps: int
    gradient_checkpointing: bool
    bf16: bool
    optim: str
    lr_scheduler_type: str
    train_sampling_strategy: str
    save_total_limit: int | None
    report_to: Names
    hub_private_repo: bool | None
