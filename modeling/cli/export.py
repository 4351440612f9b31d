"""`localcrf export`."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor

from ..data.documents import Sentence
from ..data.passages import Passage, pos_of, words_of
from ..data.reading import entries
from ..decoding import label_marginals
from ..hub.loading import EXPORTED, load, read_config
from ..inference.corpus import units
from ..inference.exporting import write_export
from ..inference.tagger import Tagger
from ..inference.texts import blocks
from ..training.checkpoints import move_model, staging
from ..views.terminal import printable
from .options import Parser, read_options

logger = logging.getLogger(__name__)

_ROUNDING = 1e-3  # In a probability. An fp32 export that differs by more is wrong.
_NOTICEABLE = 0.01  # The share of words whose label int8 may change without a warning.
_SENTENCES = (
    "Oslo",
    "Mara Voss left .",
    "On 3 May , Northgate Freight named Ines Calloway as the head of its office in Rotterdam .",
    "The p53 protein binds DNA , a team at the University of Tartu wrote in the spring of 2019 .",
)


def _built_in_sample() -> list[Passage]:
    """Texts of many lengths, the last of several windows."""
    texts = [*_SENTENCES, " ".join(_SENTENCES * 3), " ".join(_SENTENCES * 15)]
    return [[Sentence(text.split(), [], pos=["NN"] * len(text.split()))] for text in texts]


def _answers(tagger: Tagger, sample: list[Passage]) -> tuple[Tensor, Tensor]:
    """Each word's label, and its probabilities of all labels."""
    labels, probabilities = [], []
    for _, chain in tagger._chains(list(map(words_of, sample)), list(map(pos_of, sample))):
        answer = tagger.model.crf.decode(chain)
        labels.append(answer[answer >= 0])
        probabilities.append(label_marginals(chain, tagger._lattice)[answer >= 0])
    return torch.cat(labels), torch.cat(probabilities)


def _compare(original: tuple[Tensor, Tensor], exported: tuple[Tensor, Tensor], int8: bool) -> str:
    changed, gaps = int((original[0] != exported[0]).sum()), (original[1] - exported[1]).abs().amax(1)
    report = (
        f"Of {len(gaps):,} sample words, {changed:,} changed their label. "
        f"A word's probabilities moved by {gaps.mean():.1g} on average, and by {gaps.max():.1g} at most."
    )
    if not gaps.max() <= (1.0 if int8 else _ROUNDING):  # int8 is refused only for NaN; its losses are reported.
        raise ValueError(f"The export does not match the model, so it was not kept. {report}")
    if int8 and changed > _NOTICEABLE * len(gaps):
        logger.warning("int8 changes many labels of this model; compare the two with `localcrf evaluate`.")
    return report


def _check_free(folder: Path, overwrite: bool) -> None:
    if folder.exists() and (not folder.is_dir() or any(not path.name.startswith(".") for path in folder.iterdir())):
        if not (folder / "config.json").is_file() or read_config(folder).get("model_type") != EXPORTED:
            raise ValueError(f"{folder} holds something other than an export; name another --output_dir.")
        if not overwrite:
            raise ValueError(f"{folder} already holds an export; name another, or add --overwrite_output_dir.")


def main(argv: Sequence[str]) -> None:
    parser = Parser("export", "Write a tagger for ONNX Runtime, and check it against the original.")
    parser.add_argument("model", help="a trained tagger: a folder, or a name on the Hub")
    parser.add_argument("--onnx", action="store_true", help="the format; there is no other")
    parser.add_argument("--int8", action="store_true", help="8-bit matrix products, which are faster")
    parser.add_argument("--output_dir", metavar="FOLDER", help="default: MODEL-onnx, or MODEL-int8")
    parser.add_argument("--overwrite_output_dir", action="store_true", help="replace the export that is there")
    parser.add_argument("--sample", metavar="FILE", help="check on its first 20,000 words; default: built-in text")
    parser.add_argument("--revision", help="of a model on the Hub")
    parser.add_reading()
    args = parser.parse_intermixed_args(argv)
    source = Path(args.model).resolve() if Path(args.model).exists() else Path(args.model).name
    folder = Path(args.output_dir or f"{source}-{'int8' if args.int8 else 'onnx'}")
    _check_free(folder, args.overwrite_output_dir)
    model, tokenizer = load(args.model, **({"revision": args.revision} if args.revision else {}))
    sample = _built_in_sample()
    if args.sample:
        given = units((entry for _, entry in entries(args.sample, read_options(args, tagged=False))), model.config)
        sample = next(
            blocks((one.passage for one in given if words_of(one.passage)), lambda one: len(words_of(one))), []
        )
        if not sample:
            raise ValueError(f"{args.sample}: there is no text in it.")

    original = _answers(Tagger.from_model(model.float(), tokenizer), sample)
    try:
        with staging(folder) as hidden:
            write_export(model, tokenizer, hidden, args.int8)
            report = _compare(original, _answers(Tagger(hidden), sample), args.int8)
            for stale in folder.glob("encoder-*.onnx*"):
                stale.unlink()
            move_model(hidden, folder)
    finally:
        with suppress(OSError):
            folder.rmdir()  # Only if it is empty.
    print(f"Wrote {printable(str(folder))}. {report}")
