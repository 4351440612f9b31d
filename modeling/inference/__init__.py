"""Documents → what a model believes about them."""
