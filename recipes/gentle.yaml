# For up to about a thousand sentences: the layers of the entity prior briefly fine-tuned, under a new head.
# On 500 sentences, tuning gains about 3 on dev data. The prior's head would lose 1.6 of that on ncbi-disease.
model_name_or_path: FacebookAI/roberta-base
layers: 7-10
tuned_layers: 6
learning_rate: 8e-5
warmup_steps: 0.1
num_train_epochs: 4
train_sampling_strategy: group_by_length
head_width: 128
feature_dropout: 0.1
context: auto
decoding: auto
validation_folds: 5
