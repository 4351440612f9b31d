"""Text → entities with exact probabilities."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence, Sized
from functools import partial
from typing import TypedDict, Unpack, overload

from tqdm.auto import tqdm

from ..data.documents import Corpus, Document
from ..data.entity_tables import entity_columns
from ..data.formats.contract import Entity, ReadOptions, Unread
from ..data.formats.span_fields import with_entities
from ..data.inputs import Data, read_data, rereadable
from ..data.reading import Reading, files_read, warn_about
from ..inference.constraints import Question, Rules
from ..inference.predictions import MAX_ANSWERS, Predictions, Threshold, check_threshold
from ..inference.predictor import Predictor
from ..redaction.job import Outputs, RedactionJob
from ..redaction.placeholders import redacted
from ..redaction.recall import Expectation, expectation
from ..redaction.redactor import THRESHOLD, Redactor, words_to_keep
from ..scoring.drift import Drift, dev_profile, drift, profile_of
from ..scoring.evaluation import Results, evaluate_model
from ..scoring.matching_data import read_for
from ..storage.fingerprints import of_values
from ..tagger_settings import reads_whole_files, settings_of
from ..views.pages import Picture
from .loaded_model import LoadedModel
from .outputs import check_output, mapping_format
from .questions import (
    CallOptions,
    One,
    Several,
    file_documents,
    is_one,
    one_by_one,
    paths_in,
    questions,
    rules_of,
    unchecked_rules,
    with_ids,
)
from .tables import Frame, table_of
from .tagging_job import Output, TaggingJob

Keep = str | os.PathLike | Iterable[str] | None


class RankedAnswer(TypedDict):
    entities: list[Entity]
    probability: float


class Tagger(LoadedModel):
    """Finds the entities in texts, each with its probability.

    Args:
        model_name_or_path: a trained tagger, an export or a pretrained softmax model, in a folder or on the Hub.
        device: such as `"cpu"` or `"cuda:0"`. By default it is a GPU if there is one.
        split_sentences: by default, a model that was trained on sentences gets a long text sentence by sentence.
            With False the answer is that of the transformers pipeline.
        precision: of the encoder and the head: fp32, bf16, fp16, or auto for bf16 where the hardware has it.
        layer: the only one to answer for, of a model with several annotation layers.
        hub: `revision`, `token`, `cache_dir` and `local_files_only`, as in transformers.

    >>> tagger = Tagger("tests/checkpoints/format-1")
    >>> [(entity["word"], entity["entity_group"]) for entity in tagger("We met Mara Voss", force=[(7, 16, "PER")])]
    [('Mara Voss', 'PER')]
    >>> tagger.evaluate("examples/test.conll")["support"]
    27
    """

    @property
    def types(self) -> list[str]:
        """The types of entity that it finds."""
        return list(self._predictor.types)

    def _asked(self, texts: One | Several, options: CallOptions, unread: Unread | None = None) -> Iterator[Question]:
        if not options.get("unit") and reads_whole_files(settings_of(self._predictor.model.config)):
            options = options | {"unit": "file"}
        return questions(texts, options, self._predictor.tokenizer.word_rule, unread)

    def _read(self, texts: One | Several, options: CallOptions, apart: bool = False) -> Iterator[Predictions]:
        asked = one_by_one(self._asked(texts, options)) if apart else self._asked(texts, options)
        rules = rules_of(options, self._predictor)
        predictor = self._usable(options.get("batch_size"))
        if options.get("show_progress_bar"):
            return _with_progress_bar(predictor, asked, rules, _count(texts))
        return predictor.read(asked, rules)

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, texts: One, *, threshold: Threshold = None, alternatives: bool = False, **options: Unpack[CallOptions]
    ) -> list[Entity]: ...

    @overload
    def __call__(
        self, texts: Several, *, threshold: Threshold = None, alternatives: bool = False, **options: Unpack[CallOptions]
    ) -> list[list[Entity]]: ...

    def __call__(
        self,
        texts: One | Several,
        *,
        threshold: Threshold = None,
        alternatives: bool = False,
        **options: Unpack[CallOptions],
    ) -> list[Entity] | list[list[Entity]]:
        """Find the entities in one text, or in several.

        Args:
            texts: a string, the `Path` of a file or a folder, or a `Document`. An iterable may hold those, lists of
                words, and dicts with `text` or `words` and maybe `pos`, `force` and `forbid`.
            threshold: keep the spans of at least this probability, instead of the best answer. A dict gives one
                for each type.
            alternatives: give each entity a list of the overlapping candidates that lost.
            options: `batch_size`, `show_progress_bar` and the constraints of `CallOptions`.

        Returns:
            For a string, a list of dicts with `entity_group`, `word`, `start`, `end` and `score`. Otherwise, one
            such list for each text, as `localcrf tag` writes a line for each. Each sentence of a `Document` is a text.
        """
        found = list(self.stream(texts, threshold=threshold, alternatives=alternatives, **options))
        return found[0] if is_one(texts) else found

    def stream(
        self,
        texts: One | Several,
        *,
        threshold: Threshold = None,
        alternatives: bool = False,
        **options: Unpack[CallOptions],
    ) -> Iterator[list[Entity]]:
        """Tag texts as they come, in memory that does not grow with their number.

        Args:
            texts, threshold, alternatives, options: as for a call.

        Returns:
            An iterator over each text's list of entities.
        """
        check_threshold(threshold)
        return (
            row.entities
            for predictions in self._read(texts, options)
            for row in predictions.rows(threshold, alternatives)
        )

    @overload
    def nbest(self, texts: One, k: int, **options: Unpack[CallOptions]) -> list[RankedAnswer]: ...  # type: ignore[overload-overlap]

    @overload
    def nbest(self, texts: Several, k: int, **options: Unpack[CallOptions]) -> list[list[RankedAnswer]]: ...

    def nbest(
        self, texts: One | Several, k: int, **options: Unpack[CallOptions]
    ) -> list[RankedAnswer] | list[list[RankedAnswer]]:
        """Rank the whole answers for a text.

        Args:
            texts, options: as for a call.
            k: how many answers, up to 1,000.

        Returns:
            Dicts of `entities` and `probability`, the most probable first. For several texts, a list for each.
        """
        if not 1 <= k <= MAX_ANSWERS:
            raise ValueError(f"k must be 1 to {MAX_ANSWERS:,}, but is {k}.")
        self._predictor.refuse_several_layers("For nbest")
        if self._predictor.nested:
            raise ValueError("nbest is not for a model of nested spans; ask for alternatives, or give a threshold.")
        found = [
            [RankedAnswer(entities=entities, probability=math.exp(weight)) for weight, entities in answers]
            for predictions in self._read(texts, options, apart=True)
            for answers in predictions.nbest(k)
        ]
        return found[0] if is_one(texts) else found

    @overload
    def uncertainty(self, texts: One, **options: Unpack[CallOptions]) -> float: ...  # type: ignore[overload-overlap]

    @overload
    def uncertainty(self, texts: Several, **options: Unpack[CallOptions]) -> list[float]: ...

    def uncertainty(self, texts: One | Several, **options: Unpack[CallOptions]) -> float | list[float]:
        """Say how unsure the model is of a text.

        Args:
            texts, options: as for a call.

        Returns:
            One minus the probability of the text's whole answer. For several texts, a list of those.
        """
        found = [
            abs(math.expm1(value))
            for predictions in self._read(texts, options, apart=True)
            for value in predictions.log_probabilities()
        ]
        return found[0] if is_one(texts) else found

    def table(
        self, frame: Frame, column: str = "text", *, threshold: Threshold = None, **options: Unpack[CallOptions]
    ) -> Frame:
        """Tag a column of a table.

        Args:
            frame: a DataFrame or a `datasets` data set.
            column: the one with the texts.
            threshold, options: as for a call.

        Returns:
            A table of the same kind with a row for each entity: `id`, the other columns, and the entity's keys.
        """
        keys = entity_columns(self._predictor.layer is not None)
        return table_of(frame, column, lambda texts: self.stream(iter(texts), threshold=threshold, **options), keys)

    def _job(self, output: Output, threshold: Threshold, options: CallOptions) -> TaggingJob:
        predictor = self._usable(options.get("batch_size"))
        return TaggingJob(predictor, rules_of(options, predictor), threshold, output)

    def _inputs(self, texts: One | Several, job: TaggingJob, options: CallOptions) -> Iterator[Question]:
        unit = options.get("unit") or job.output.default_unit(paths_in(texts))
        return with_ids(self._asked(texts, options | {"unit": unit}, job.unread))

    def records(
        self,
        texts: One | Several,
        *,
        rows: str = "document",
        threshold: Threshold = None,
        **options: Unpack[CallOptions],
    ) -> list[dict[str, object]]:
        """Make the rows of the table that `localcrf tag` writes. `pandas.DataFrame` takes them as they are.

        Args:
            texts, threshold, options: as for a call.
            rows: one for each `document`, with a column for each type, or one for each `entity`.

        Returns:
            A dict for each row. A field has its value, `FIELD_score` and `FIELD_page`. `review` names
            the doubtful ones.
        """
        job = self._job(Output.checked(None, "csv", rows), threshold, options)
        with job.table(map(with_entities, job.rows(self._inputs(texts, job, options)))) as table:
            return [dict(zip(table.columns, row, strict=True)) for row in table.rows]

    def write(
        self,
        texts: One | Several,
        output: str | os.PathLike,
        *,
        rows: str = "entity",
        to: str | None = None,
        threshold: Threshold = None,
        **options: Unpack[CallOptions],
    ) -> None:
        """Tag texts and write the results, as `localcrf tag` does. After an interruption, the same call resumes.

        Args:
            texts, threshold, options: as for a call, but with no `force` or `forbid`.
            output: the file, such as `entities.xlsx`. Its ending chooses the format.
            rows: of a table: one for each `entity`, or for each `document`.
            to: the format, such as `label-studio`, where the ending does not show it.
        """
        check_output(
            os.fspath(output), *paths_in(texts), model=self._saved.name if self._saved else None, annotated=False
        )
        job = self._job(Output.checked(os.fspath(output), to, rows), threshold, options)
        settings = repr(
            [self._predictor.chosen_layer, self.split_sentences, self._precision, job.output, threshold, options]
        )
        job.write(map(_document_of, self._inputs(texts, job, options)), settings)

    def _redactor(self, options: CallOptions, keep: Keep, identifiers: bool) -> Redactor:
        rules = unchecked_rules(CallOptions(propagate=True) | options, self._predictor)
        return Redactor(self._usable(options.get("batch_size")), rules, words_to_keep(keep), identifiers)

    @overload
    def redact(  # type: ignore[overload-overlap]
        self,
        texts: One,
        *,
        threshold: float = ...,
        consistent: bool = ...,
        keep: Keep = ...,
        identifiers: bool = ...,
        **options: Unpack[CallOptions],
    ) -> str: ...

    @overload
    def redact(
        self,
        texts: Several,
        *,
        threshold: float = ...,
        consistent: bool = ...,
        keep: Keep = ...,
        identifiers: bool = ...,
        **options: Unpack[CallOptions],
    ) -> list[str]: ...

    def redact(
        self,
        texts: One | Several,
        *,
        threshold: float = THRESHOLD,
        consistent: bool = False,
        keep: Keep = None,
        identifiers: bool = True,
        **options: Unpack[CallOptions],
    ) -> str | list[str]:
        """Replace each entity by `[TYPE]`. Some entities stay visible.

        Args:
            texts, options: as for a call.
            threshold: it also hides each word whose probability of being in an entity reaches this.
            consistent: number the names of a text, as in `[PER_1]`.
            keep: words and phrases never to hide, or a file with one on each line.
            identifiers: also hide long numbers, codes, full dates, postcodes and addresses, by their shape.

        Returns:
            The redacted text. For several texts, a list of those.
        """
        check_threshold(threshold)
        asked = self._asked(texts, options)
        found = redacted(self._redactor(options, keep, identifiers).findings(asked), threshold, consistent)
        shown = tqdm(found, "Redacting", _count(texts), unit=" texts") if options.get("show_progress_bar") else found
        results = [one.text for one in shown]
        return results[0] if is_one(texts) else results

    def write_redacted(
        self,
        files: os.PathLike | Sequence[os.PathLike],
        output_dir: str | os.PathLike,
        *,
        to: str = "text",
        mapping: str | os.PathLike | None = None,
        threshold: float = THRESHOLD,
        consistent: bool = False,
        keep: Keep = None,
        identifiers: bool = True,
        **options: Unpack[CallOptions],
    ) -> None:
        """Write a redacted copy of each file, as `localcrf redact --output_dir` does.

        Args:
            files: the `Path`s of files or folders.
            output_dir: the folder for the copies.
            to: with `pdf`, a PDF's copy has its pages, with black boxes. Every other copy is text.
            mapping: a new, private file for what each placeholder stands for.
            threshold, consistent, keep, identifiers, options: as for `redact`.
        """
        check_threshold(threshold)
        paths = paths_in(files)
        if not paths or to not in ("text", "pdf"):
            raise ValueError('Give the files as `Path`s, and to="text" or to="pdf".')
        key = os.fspath(mapping) if mapping else None
        keep = words_to_keep(keep)
        check_output(key, *paths, annotated=False)
        mapped_as = mapping_format(key, os.fspath(output_dir))
        sources = [file for path in paths for file in files_read(path, annotated=False)[1:]]
        outputs = Outputs(sources, None, os.fspath(output_dir), as_pdf=to == "pdf")
        redactor = self._redactor(options, keep, identifiers)
        settings = repr([to, threshold, consistent, keep, identifiers, options])
        stamp = of_values(redactor.predictor.identity(), redactor.rules.contents, settings)
        job = RedactionJob(redactor, threshold, consistent, outputs, key, mapped_as)
        job.run(file_documents(paths, options | {"unit": "file"}, Unread(), whole=True), stamp)

    def redaction_threshold(
        self, data: Data, recall: float, *, keep: Keep = None, identifiers: bool = True, **options: Unpack[CallOptions]
    ) -> Expectation:
        """Find the threshold at which `redact` hides enough.

        Args:
            data: annotated texts, in any form that `train` takes.
            recall: the share of their entities' characters that must be hidden.
            keep, identifiers, options: as for `redact`.

        Returns:
            A dict of the `threshold`, its `recall` and `precision`, and how many `entities` stay `visible`.
        """
        redactor = self._redactor(options, keep, identifiers)
        return expectation(redactor.findings(_annotated(self._predictor, data, {})[1]), redactor.types, recall)

    def show(
        self, text: str, *, threshold: Threshold = None, alternatives: bool = False, **options: Unpack[CallOptions]
    ) -> Picture:
        """Show a text with its entities marked.

        Args:
            text: a string.
            threshold, alternatives, options: as for a call.

        Returns:
            A picture, which a notebook shows in colour and `print` as text.
        """
        return Picture(
            text, self(text, threshold=threshold, alternatives=alternatives, **options), self._predictor.types
        )

    def evaluate(self, data: Data, *, threshold: Threshold = None, **options: Unpack[Reading]) -> Results:
        """Score the model against annotations.

        Args:
            data: annotated texts, in any form that `train` takes.
            threshold: as for a call.
            options: those of `read`.

        Returns:
            What `localcrf evaluate --json` prints, such as `f1`, `f1_interval` and `per_type`.
        """
        return evaluate_model(*_annotated(self._usable(), data, options), threshold).results

    def drift(self, texts: One | Several, *, reference: One | Several | None = None) -> Drift:
        """Say whether unlabelled texts are so unlike the dev data that the model's score does not hold for them.

        Args:
            texts: as for a call. A few thousand words are enough.
            reference: texts on which the model is known to be good, in place of what it has kept of its dev data.

        Returns:
            What `localcrf drift --json` prints, such as `drifted`, `signs` and `advice`.
        """
        dev = dev_profile(self._predictor, "reference=") if reference is None else profile_of(self._read(reference, {}))
        return drift(dev, profile_of(self._read(texts, {})))


def _document_of(question: Question) -> Document:
    if question.force or question.forbid:
        raise ValueError("force and forbid are for a call, and not for writing a file.")
    return question.document


def _count(texts: One | Several) -> int | None:
    return 1 if is_one(texts) else len(texts) if isinstance(texts, Sized) and not paths_in(texts) else None


def _with_progress_bar(
    predictor: Predictor, asked: Iterable[Question], rules: Rules, total: int | None
) -> Iterator[Predictions]:
    with tqdm(desc="Tagging", total=total, unit=" texts") as bar:
        yield from predictor.read(asked, rules, lambda done: bar.update(done - bar.n))


def _annotated(predictor: Predictor, data: Data, options: Reading) -> tuple[Predictor, Corpus, str]:
    name = os.fspath(data) if isinstance(data, str | os.PathLike) else "the data"
    predictor, corpus = read_for(predictor, partial(read_data, rereadable(data), name), ReadOptions(**options))
    warn_about(corpus, name)
    return predictor, corpus, name
