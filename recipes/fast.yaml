# The fastest to tag with, above all as an int8 export: a small cased encoder, fine-tuned, that reads single sentences.
model_name_or_path: ibm-granite/granite-embedding-30m-english
tuned_layers: 6
learning_rate: 3e-4
head: local-residual
feature_dropout: 0.1
