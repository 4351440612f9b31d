"""Annotated data, read as a model needs it: with its nested spans, and in one of its layers."""

from collections.abc import Callable
from dataclasses import replace

from ..data.documents import Corpus, sentences_of
from ..data.formats.contract import ReadOptions
from ..data.layers import read_layer
from ..inference.predictor import Predictor


def read_for(
    predictor: Predictor, read: Callable[[ReadOptions], Corpus], options: ReadOptions
) -> tuple[Predictor, Corpus]:
    """With a predictor of only the layer that the data is in: the one that was asked for, or that has its name."""
    if len(predictor.layers) > 1:
        name = options.tag_column or next((one.layer for one in sentences_of(read(options))), None)
        if str(name) not in predictor.layers:
            predictor.refuse_several_layers("To say which of them the annotations are in")
        predictor = predictor.only(str(name))
    options = replace(options, nested=options.nested or predictor.nested)
    options = replace(options, fields={one["name"]: one for one in predictor.fields})
    if predictor.layer is not None and options.tag_column is None:
        named = read_layer(lambda layer: read(replace(options, tag_column=layer)), predictor.layer)
        return predictor, named or read(options)
    return predictor, read(options)
