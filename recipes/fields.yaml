# For a sheet of documents: `quick`, on passages that hold a whole form.
model_name_or_path: FacebookAI/roberta-base
layers: 7-10
freeze_encoder: true
head: local-residual
context: document
passage_words: 250
decoding: auto
validation_folds: 5
letter_case: any
