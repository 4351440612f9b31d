"""Finding and loading saved models, writing files safely, and the cache of word features."""
