"""The messages of Label Studio's protocol for a machine-learning backend."""

from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import ParseError

from defusedxml.ElementTree import fromstring
from pydantic import BaseModel, Field

from ..data.formats.contract import Entity
from ..data.formats.label_studio import label_results
from ..data.problems import quote
from .calls import MAX_TEXTS

VERSION = "localcrf"


class Task(BaseModel):
    data: dict[str, object]


class Tasks(BaseModel):
    tasks: list[Task] = Field(max_length=MAX_TEXTS)
    label_config: str | None = None


class Interface(NamedTuple):
    """The names in a project's labelling interface."""

    labels: str = "label"
    text: str = "text"
    field: str = "text"
    types: dict[str, str] = {}  # The project's label for each of the model's types, in lower case.

    @classmethod
    def of(cls, config: str | None) -> "Interface":
        if not config:
            return cls()
        try:
            view = fromstring(config)
        except ParseError as error:
            raise ValueError(f"label_config is not XML ({error}).") from None
        fields = {one.get("name"): one.get("value", "").removeprefix("$") for one in view.iter("Text")}
        for control in view.iter("Labels"):
            if (text := control.get("toName", "")) in fields:
                types = {
                    name.strip().casefold(): label.get("alias") or label.get("value", "")
                    for label in control.iter("Label")
                    for name in (label.get("value", ""), *label.get("predicted_values", "").split(","))
                }
                return cls(control.get("name", ""), text, fields[text], types)
        raise ValueError("The project's labelling interface needs Labels on a Text.")

    def text_of(self, task: Task) -> str:
        text = task.data.get(self.field, task.data.get("$undefined$"))  # The second is a line of an uploaded file.
        if not isinstance(text, str):
            raise ValueError(f"A task has no text in its field {quote(self.field)}.")
        return text

    def prediction(self, entities: Sequence[Entity]) -> dict[str, object]:
        named = [
            one | {"entity_group": self.types.get((kind := one["entity_group"]).casefold(), kind)} for one in entities
        ]
        score = min((one["score"] for one in entities), default=1.0)
        return {"result": label_results(named, self.labels, self.text), "score": score, "model_version": VERSION}
