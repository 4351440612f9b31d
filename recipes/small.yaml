# For a few hundred sentences: `tuned`, with a higher rate, more epochs, and a smaller head and lattice to learn.
model_name_or_path: FacebookAI/roberta-base
layers: 7-10
tuned_layers: 10
try_frozen: true
learning_rate: 1e-4
warmup_steps: 0.1
num_train_epochs: 8
train_sampling_strategy: group_by_length
head_width: 128
feature_dropout: 0.1
context: auto
decoding: auto
