# Fine-tunes a large encoder whole, on a GPU. Unmeasured: these are the usual settings for such a model, not searched ones.
model_name_or_path: FacebookAI/roberta-large
scheme: auto
context: auto
learning_rate: 1e-5
head_learning_rate: 2e-4
feature_dropout: 0.1
warmup_steps: 0.1
num_train_epochs: 10
