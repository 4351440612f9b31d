# CRF⊗ over frozen BERT. --head gives the paper's other models.
model_name_or_path: google-bert/bert-base-cased
freeze_encoder: true
prior: none
letter_case: kept
