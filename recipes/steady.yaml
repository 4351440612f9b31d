# For some thousands of sentences: `gentle`, with all ten layers fine-tuned at a lower rate.
# On dev data it gains 3.2 over `gentle` on WNUT-17, and loses up to 2.7 on 500 sentences.
model_name_or_path: FacebookAI/roberta-base
layers: 7-10
tuned_layers: 10
learning_rate: 3e-5
warmup_steps: 0.1
num_train_epochs: 3
train_sampling_strategy: group_by_length
head_width: 128
feature_dropout: 0.1
context: auto
decoding: auto
validation_folds: 5
