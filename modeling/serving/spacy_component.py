"""A spaCy component that sets `doc.ents`. spaCy imports this file whenever it starts, so the tagger's code waits."""

from collections.abc import Iterable, Iterator

from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import filter_spans, minibatch


@Language.factory("localcrf", default_config={"threshold": None, "revision": None, "layer": None}, assigns=["doc.ents"])
class Component:
    """`span._.score` is an entity's probability. One that ends inside a spaCy token is widened to it.

    `doc.ents` has the outermost spans of one layer, and `doc.spans["localcrf"]` has all.
    """

    def __init__(
        self, nlp: Language, name: str, model: str, threshold: float | None, revision: str | None, layer: str | None
    ) -> None:
        from ..api.tagger import Tagger

        self.tagger = Tagger(model, revision=revision, layer=layer)
        self.threshold = threshold
        self.layer = layer or next(iter(self.tagger.model.annotation_layers))
        if not Span.has_extension("score"):
            Span.set_extension("score", default=None)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 256) -> Iterator[Doc]:
        for batch in minibatch(docs, batch_size):
            found = self.tagger([doc.text for doc in batch], threshold=self.threshold)
            for doc, entities in zip(batch, found, strict=True):
                spans = [
                    doc.char_span(one["start"], one["end"], one["entity_group"], alignment_mode="expand")
                    for one in entities
                ]
                for span, entity in zip(spans, entities, strict=True):
                    span._.score = entity["score"]
                own = [span for span, one in zip(spans, entities, strict=True) if one.get("layer") == self.layer]
                doc.ents = filter_spans(own)
                doc.spans["localcrf"] = spans
                yield doc
