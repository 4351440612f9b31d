# The best F1 without a GPU: two frozen encoders, joined. Their vocabularies differ, and so do their mistakes.
# On CoNLL-2003's dev set, roberta-large has 96.5 alone or with roberta-base, and 97.0 with BERT-base.
model_name_or_path: [FacebookAI/roberta-large, google-bert/bert-base-cased]
layers: [14-20, 7-10]
freeze_encoder: true
scheme: auto
context: auto
head_width: 384
feature_dropout: 0.3
weight_decay: 0.3
