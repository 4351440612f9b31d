# After `fast`, for `export --fast`: a teacher gives so much text that few epochs are enough.
num_train_epochs: 4
train_sampling_strategy: group_by_length
