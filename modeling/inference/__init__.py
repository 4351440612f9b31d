"""Documents → a model's predictions for them."""
