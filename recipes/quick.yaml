# For hundreds or a few thousand sentences: the frozen encoder with its entity prior, and a small head.
model_name_or_path: FacebookAI/roberta-base
layers: 7-10
freeze_encoder: true
head_width: 128
context: auto
decoding: auto
validation_folds: 5
