# The encoder of `balanced`, briefly fine-tuned. It takes several times as long, and finds more in text unlike its corpus.
model_name_or_path: FacebookAI/roberta-base
layers: 7-10
tuned_layers: 10
learning_rate: 7e-5
num_train_epochs: 3
train_sampling_strategy: group_by_length
feature_dropout: 0.1
scheme: auto
context: auto
