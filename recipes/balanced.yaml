# A base-size encoder, frozen, so that a laptop is enough for a corpus of any size.
# It reads upper middle layers: on WNUT-17's dev set, layers 9 to 12 lose 1.7 to layers 7 to 10.
model_name_or_path: FacebookAI/roberta-base
layers: 7-10
freeze_encoder: true
scheme: auto
context: auto
