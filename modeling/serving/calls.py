"""What a request may ask. The server and the handler of Inference Endpoints take the same."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, cast

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..api.questions import Constraints
from ..api.tagger import Tagger
from ..data.formats.contract import Entity
from ..data.origins import plain_value
from ..inference.gazetteer import Gazetteer, recent_gazetteer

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
    rows: Literal["entity", "document"] = "entity"
    aggregation_strategy: Literal["simple"] = "simple"  # Clients of the transformers pipeline send it.


class Call(BaseModel):
    inputs: str | Annotated[list[str | list[str]], Field(max_length=MAX_TEXTS)]
    parameters: Parameters | None = None

    @property
    def texts(self) -> list[str | list[str]]:
        return [self.inputs] if isinstance(self.inputs, str) else self.inputs

    @property
    def options(self) -> dict[str, Any]:
        """Return the options that were given. A null is the same as none."""
        given = self.parameters or Parameters()
        return given.model_dump(exclude_unset=True, exclude_none=True, exclude={"aggregation_strategy"})


Result = list[Entity] | list[list[Entity]] | dict[str, object] | list[dict[str, object]]


def explained(error: ValidationError) -> str:
    """Explain an error in one line, which repeats none of the request's text."""
    first = error.errors()[-1]
    return f"{'.'.join(str(part)[:40] for part in first['loc'][:2]) or 'The request'}: {first['msg']}."


def _under(rules: Constraints, given: dict[str, Any], tagger: Tagger) -> dict[str, Any]:
    """A client's options add to the server's rules, and never undo them."""
    options = {**rules, **given}
    if (names := rules.get("gazetteer")) is not None and "gazetteer" in given:
        if options.get("gazetteer_bonus") != rules.get("gazetteer_bonus"):
            raise ValueError("This gazetteer_bonus would also apply to the server's own names; leave it out.")
        own = given["gazetteer"], tagger.types, tagger.tokenizer.word_rule
        more = given["gazetteer"] and recent_gazetteer(*own, given.get("gazetteer_ignore_case", False))
        options["gazetteer"] = cast(Gazetteer, names).followed_by(more) if more else names
    allowed = {kind.casefold(): kind for kind in rules.get("types") or ()}
    if allowed and not allowed.keys() >= {kind.casefold() for kind in given.get("types", ())}:
        raise ValueError(f"This server finds only the types {', '.join(allowed.values())}.")
    return options


def answers(tagger: Tagger, calls: list[Call], rules: Constraints) -> list[Result]:
    """Answer calls that have the same options."""
    options = _under(rules, calls[0].options, tagger)
    texts = calls[0].inputs if len(calls) == 1 else [text for call in calls for text in call.texts]
    found: Iterator[Any]
    if options.pop("rows", None) == "document":
        if options.pop("alternatives", False):
            raise ValueError("A document's row has no place for alternatives.")
        records = tagger.records(texts, **options)
        found = ({name: plain_value(value) for name, value in one.items() if name != "id"} for one in records)
    elif len(calls) == 1:
        return [tagger(texts, **options)]
    else:
        found = iter(tagger(texts, **options))
    return [next(found) if isinstance(call.inputs, str) else [next(found) for _ in call.inputs] for call in calls]
