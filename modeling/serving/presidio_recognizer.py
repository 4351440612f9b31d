"""A recogniser for Microsoft Presidio."""

from collections.abc import Mapping, Sequence

from presidio_analyzer import EntityRecognizer, RecognizerResult

from ..api.tagger import Tagger

_PRESIDIO_NAMES = {"PER": "PERSON", "LOC": "LOCATION", "GPE": "LOCATION", "ORG": "ORGANIZATION"}


class LocalCRFRecognizer(EntityRecognizer):
    """Gives Presidio the entities of a tagger.

    Args:
        tagger: a `Tagger`.
        names: maps the model's types to Presidio's. Other types keep their names.
        threshold: keep the spans of at least this probability, instead of the best answer.
    """

    def __init__(
        self, tagger: Tagger, names: Mapping[str, str] = _PRESIDIO_NAMES, threshold: float | None = None
    ) -> None:
        self.tagger = tagger
        self.threshold = threshold
        self.names = {kind: names.get(kind, kind) for kind in tagger.types}
        super().__init__(sorted(set(self.names.values())), supported_language=tagger.tokenizer.language)

    def load(self) -> None:
        """The tagger is loaded already."""

    def analyze(
        self, text: str, entities: Sequence[str] | None, nlp_artifacts: object = None
    ) -> list[RecognizerResult]:
        return [
            RecognizerResult(self.names[one["entity_group"]], one["start"], one["end"], one["score"])
            for one in self.tagger(text, threshold=self.threshold)
            if not entities or self.names[one["entity_group"]] in entities
        ]
