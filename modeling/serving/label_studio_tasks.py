"""The messages of Label Studio's protocol for a machine-learning backend."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import ParseError

from defusedxml.ElementTree import fromstring
from pydantic import BaseModel, Field

from ..data.formats.contract import Entity
from ..data.formats.label_studio import label_results

_VARIABLE = re.compile(r"\$[\w\[\].]+")  # Such as `$doc.parts[0]`.


class Task(BaseModel):
    data: dict[str, object]


class Tasks(BaseModel):
    tasks: list[Task]
    label_config: str | None = None


class Setup(BaseModel):
    label_config: str | None = Field(None, alias="schema")


def _look_up(data: Mapping[str, object], variable: str) -> str | None:
    """As the labelling page shows it; None if it is neither text nor a number."""
    path = variable.removeprefix("$")
    value: object = data
    for key in [path] if path in data else re.findall(r"[^.\[\]]+", path):
        items = {str(index): item for index, item in enumerate(value)} if isinstance(value, list) else value
        value = items.get(key) if isinstance(items, Mapping) else None
    value = data.get("$undefined$") if value is None else value  # A line of an uploaded file.
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else json.dumps(value) if isinstance(value, int | float) else None


class Interface(NamedTuple):
    """The names in a project's labelling interface."""

    labels: str = "label"
    text: str = "text"
    value: str = "$text"  # What the Text shows: a variable, or text with variables in it.
    types: dict[str, str] = {}  # The project's label for each of the model's types, in lower case.

    @classmethod
    def of(cls, config: str | None, needed: bool = True) -> "Interface":
        """Unless it is `needed` now, the project may still be without its Labels."""
        if not config:
            return cls()
        try:
            view = fromstring(config)
        except ParseError as error:
            raise ValueError(f"label_config is not XML ({error}).") from None
        fields = {one.get("name"): one for one in view.iter("Text")}
        for control in view.iter("Labels"):
            if (text := control.get("toName", "")) in fields:
                if {key.lower(): own.lower() for key, own in fields[text].items()}.get("valuetype") == "url":
                    raise ValueError(
                        'With valueType="url" a task holds only an address, and this server fetches nothing. '
                        "Import the texts themselves into the project."
                    )
                types = {
                    name.strip().casefold(): label.get("alias") or label.get("value", "")
                    for label in control.iter("Label")
                    for name in (label.get("value", ""), *label.get("predicted_values", "").split(","))
                }
                return cls(control.get("name", ""), text, fields[text].get("value", ""), types)
        if needed:
            raise ValueError("The project's labelling interface needs Labels on a Text.")
        return cls()

    def text_of(self, task: Task) -> str | None:
        """Return a task's text, or None if it has none."""
        values = {variable: _look_up(task.data, variable) for variable in _VARIABLE.findall(self.value)}
        if all(value is None for value in values.values()):
            return None
        return _VARIABLE.sub(lambda match: values[match[0]] or "", self.value)

    def prediction(self, entities: Sequence[Entity], version: str) -> dict[str, object]:
        named = [
            one | {"entity_group": self.types.get((kind := one["entity_group"]).casefold(), kind)} for one in entities
        ]
        score = min((one["score"] for one in entities), default=1.0)
        return {"result": label_results(named, self.labels, self.text), "score": score, "model_version": version}
