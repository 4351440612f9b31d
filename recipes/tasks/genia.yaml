# Nested biomedical entities (Kim et al., 2003), in the split of Yan et al. (2022).
train_file: genia/train.rebuilt.jsonlines.gz
validation_file: genia/dev.jsonlines
test_file: genia/test.jsonlines
nested: true
language: en
