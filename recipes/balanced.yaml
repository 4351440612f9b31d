# A base-size encoder, frozen, so that a laptop is enough for a corpus of any size.
model_name_or_path: FacebookAI/roberta-base
layers: 7-10
freeze_encoder: true
scheme: auto
context: auto
