"""What the `handler.py` of a pushed model runs, on Hugging Face Inference Endpoints."""

from collections.abc import Mapping

from pydantic import ValidationError

from ..api.tagger import Tagger
from .calls import Call, Result, answers, explained


class EndpointHandler:
    def __init__(self, path: str = "") -> None:
        self.tagger = Tagger(path or ".")

    def __call__(self, data: Mapping[str, object]) -> Result:
        try:
            call = Call.model_validate(data)
        except ValidationError as error:
            raise ValueError(explained(error)) from None
        return answers(self.tagger, [call], {})[0]
