"""What a request may ask. The server and the handler of Inference Endpoints take the same."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..api.questions import Facts
from ..api.tagger import Tagger
from ..data.formats.contract import Entity

MAX_TEXTS = 1_000
_Share = Annotated[float, Field(ge=0, le=1)]


class Parameters(BaseModel):
    """Options of `Tagger`. A client can name no file, and cannot send a pattern."""

    model_config = ConfigDict(extra="forbid")
    threshold: _Share | dict[str, _Share] | None = None
    alternatives: bool = False
    types: list[str] | None = None
    propagate: bool = False
    gazetteer: dict[str, str] | None = None
    gazetteer_bonus: float | None = None
    gazetteer_ignore_case: bool = False
    force: list[tuple[int, int, str]] = []
    forbid: list[tuple[int, int, str] | tuple[int, int]] = []
    aggregation_strategy: Literal["simple"] = "simple"  # Clients of the stock pipeline send it.


class Call(BaseModel):
    inputs: str | Annotated[list[str | list[str]], Field(max_length=MAX_TEXTS)]
    parameters: Parameters | None = None

    @property
    def texts(self) -> list[str | list[str]]:
        return [self.inputs] if isinstance(self.inputs, str) else self.inputs

    @property
    def options(self) -> dict[str, object]:
        return (
            self.parameters.model_dump(exclude_unset=True, exclude={"aggregation_strategy"}) if self.parameters else {}
        )


Result = list[Entity] | list[list[Entity]]


def explained(error: ValidationError) -> str:
    """In one line, which repeats none of the request's text."""
    first = error.errors()[-1]
    return f"{'.'.join(str(part)[:40] for part in first['loc'][:2]) or 'The request'}: {first['msg']}."


def answers(tagger: Tagger, calls: list[Call], rules: Facts) -> list[Result]:
    """For calls with the same options, which come before the server's own `rules`."""
    options = {**rules, **calls[0].options}
    if len(calls) == 1:
        return [tagger(calls[0].inputs, **options)]  # type: ignore[call-overload]
    found = iter(tagger([text for call in calls for text in call.texts], **options))  # type: ignore[call-overload]
    return [next(found) if isinstance(call.inputs, str) else [next(found) for _ in call.inputs] for call in calls]
