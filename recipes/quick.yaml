# For a few hundred sentences, or a first try: the frozen encoder with its entity prior, and a head that is solved.
# On 100 sentences it is as good as fine-tuning, on dev data.
model_name_or_path: FacebookAI/roberta-base
layers: 7-10
freeze_encoder: true
head: local-residual
context: auto
decoding: auto
validation_folds: 5
