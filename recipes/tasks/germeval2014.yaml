# German entities in two levels (Benikova et al., 2014).
train_file: germeval2014/germ.train.iob2
validation_file: germeval2014/NER-de-dev.tsv
test_file: germeval2014/NER-de-test.tsv
nested: true
language: de
