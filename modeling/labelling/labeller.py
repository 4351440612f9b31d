"""Texts → the same texts with a language model's labels."""

import logging
import random
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from ..data.documents import Document, Sentence, sentences_of
from ..data.finding_names import NameFinder
from ..data.formats.contract import Row
from ..data.formats.offsets import leave_unknown
from ..data.marks import Mark
from ..data.problems import NOT_FOUND
from ..data.writing import write
from ..inference.gazetteer import any_type
from ..scoring.tallies import format_score, sure_scores
from ..storage.fingerprints import of_values
from ..storage.safe_writing import is_plain_file, writing
from .asking import ask_all
from .chat import ChatServer
from .prompts import Excerpt, Prompts, excerpts
from .replies import KeptReplies, Unusable, names_in_reply

logger = logging.getLogger(__name__)

_ENOUGH_TO_SPARE = 20  # Passages of examples.
_CHECKED = 50
_BYTES_A_TOKEN = 3.5
_UNANSWERED = "passage(s) stay unannotated, since the server gave no reply"


def prompts_for(types: Mapping[str, str] | None, examples: Sequence[Document]) -> Prompts:
    """The types are those that are described, as the examples spell them, or else those of the examples."""
    sentences = sentences_of(examples)
    if any(one.plain for one in sentences):
        raise ValueError("The examples have plain tags, and a language model is asked only for spans.")
    known = sorted({span.type for one in sentences for span in one.spans})
    if not (types or known):
        raise ValueError("Say what to find: give --types, or --examples with some spans, or both.")
    wanted = {any_type(name, known): about for name, about in (types or dict.fromkeys(known, "")).items()}
    if unwanted := [name for name in known if name not in wanted]:
        logger.warning("The examples also mark %s, which --types lacks and is not asked for.", ", ".join(unwanted))
    return Prompts(wanted, [part for one in sentences for part in excerpts(one) if part.sentence.annotated])


@dataclass(frozen=True)
class Limits:
    concurrency: int = 4
    max_tokens: int = 2048
    timeout: float = 300

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 < value < 1e6:
                raise ValueError(f"--{name} must be above 0 and below a million, but is {value}.")


class Labeller:
    """One job. Its replies are kept in a hidden file beside `output`."""

    def __init__(
        self, prompts: Prompts, model: str, output: str | None, limits: Limits, options: Mapping[str, object]
    ) -> None:
        self.prompts = prompts
        self.model = model
        self.output = output
        self.limits = limits
        self.options = options
        if own := {"model", "messages", "stream"} & options.keys():
            raise ValueError(f"--server_options cannot set {min(own)}, which localcrf sets itself.")
        path = Path(str(output))
        kept = path.with_name(f".{path.name}.replies") if is_plain_file(output) else None
        self.replies = KeptReplies(kept, limits.max_tokens, options)
        self.faults: Counter[str] = Counter()

    def _key(self, excerpt: Excerpt) -> str:
        return of_values(self.model, self.prompts.messages(excerpt))

    def _keyed(self, parts: Iterable[Excerpt]) -> dict[str, Excerpt]:
        return {self._key(part): part for part in parts}

    def _spared(self) -> list[Excerpt]:
        examples = self.prompts.examples
        count = min(len(examples), _CHECKED) if len(examples) >= _ENOUGH_TO_SPARE else 0
        return random.Random(0).sample(examples, count)

    def announce(self, texts: Sequence[Sentence], where: str) -> None:
        parts = self._keyed([*self._spared(), *(part for text in texts for part in excerpts(text))])
        new = [part for key, part in parts.items() if key not in self.replies.found]
        size = sum(len(one["content"].encode()) for part in new for one in self.prompts.messages(part))
        counts = f"{len(new):,}", f"{round(size / _BYTES_A_TOKEN, -1):,.0f}"
        logger.info("%s request(s), of about %s tokens in all, go to the model %s at %s.", *counts, self.model, where)
        if len(new) < len(parts):
            logger.info("The replies to %s more are in %s.", f"{len(parts) - len(new):,}", self.replies.path)

    def _placed(self, part: Excerpt, faults: Counter[str]) -> tuple[list[Mark], list[tuple[int, int]]]:
        """The spans of one reply, and the stretches that it leaves unknown."""
        reply = self.replies.found.get(self._key(part))
        try:
            names = names_in_reply(reply) if reply else None
        except Unusable as error:
            faults[f"passage(s) stay unannotated, since the reply was {error}"] += 1
            return [], [(0, len(part.text))]
        if names is None:
            faults[_UNANSWERED] += 1
            return [], [(0, len(part.text))]
        spellings = {kind.casefold(): kind for kind in self.prompts.types} | {kind: kind for kind in self.prompts.types}
        typed = [(name, spellings.get(kind) or spellings.get(kind.strip().casefold())) for name, kind in names]
        finder = NameFinder(part.text, "")
        found = finder.placed([(name, kind) for name, kind in typed if kind], 0, nested=False)
        strange = [name for name, kind in typed if not kind]
        faults["name(s) had an unknown type, and were dropped"] += len(strange)
        faults["name(s) were not in the text, and were dropped"] += sum(one.kind == NOT_FOUND for one in found.repairs)
        return found.marks, [*found.doubtful, *(place for name in strange for place in finder.places(name))]

    def _labelled(self, text: str, parts: Iterable[Excerpt], faults: Counter[str]) -> Sentence:
        marks = []
        unknown = []
        for part in parts:
            own, doubtful = self._placed(part, faults)
            marks += [one._replace(start=one.start + part.start, end=one.end + part.start) for one in own]
            unknown += [(start + part.start, end + part.start) for start, end in doubtful]
        sentence = Sentence.from_text(text, marks, keep_apart=True)
        leave_unknown(sentence, unknown)
        return replace(sentence, labelled_by=self.model)

    def _check(self, server: ChatServer) -> None:
        """Says how well the model labels examples that it is not shown."""
        spared = self._spared()
        ask_all(server, self.prompts, self._keyed(spared), self.replies, self.limits.concurrency)
        gold = []
        answers = []
        for part in spared:
            answer = self._labelled(part.text, [part._replace(start=0)], Counter())
            if answer.annotated:
                labels = [
                    one if one[2:] in self.prompts.types or len(one) == 1 else "O" for one in part.sentence.labels
                ]
                gold.append(Document([replace(part.sentence, labels=labels, inner=[])]))
                answers.append(answer)
        if gold:
            own = format_score(sure_scores(gold, answers))
            logger.info("On %d of your examples, the language model's own F1 is %s.", len(gold), own)
        if len(gold) < len(spared):
            logger.warning("It gave no usable reply about %d of %d examples.", len(spared) - len(gold), len(spared))

    def server(self, base_url: str) -> ChatServer:
        return ChatServer(base_url, self.model, self.limits.max_tokens, self.limits.timeout, self.options)

    def run(self, texts: Sequence[Sentence], base_url: str | None) -> list[Sentence]:
        """Label the texts, and write the output if there is one."""
        if not base_url:
            raise ValueError("There is no default server; give --base_url, such as http://localhost:8080/v1.")
        parts = [list(excerpts(text)) for text in texts]
        asked = self._keyed(part for own in parts for part in own)
        with closing(self.server(base_url)) as server:
            self.replies.open()
            self.announce(texts, f"{server.address}, with {server.key_name}")
            self._check(server)
            ask_all(server, self.prompts, asked, self.replies, self.limits.concurrency)
        labelled = [
            replace(self._labelled(text.text, own, self.faults), origin=text.origin)
            for text, own in zip(texts, parts, strict=True)
        ]
        for fault, count in (+self.faults).items():
            logger.warning("%s %s.", f"{count:,}", fault)
        counts = sum(one.annotated for one in labelled), len(labelled), sum(len(one.spans) for one in labelled)
        logger.info("The model has labelled %s of %s texts, with %s spans.", *map("{:,}".format, counts))
        if self.output:
            with writing(self.output) as file:
                write((Row(one, extra=one.origin._asdict() if one.origin else {}) for one in labelled), "spans", file)
        return labelled

    @property
    def is_complete(self) -> bool:
        """Whether the same job again would ask nothing more."""
        return not self.faults[_UNANSWERED]
