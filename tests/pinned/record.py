"""Every query and command, on the released checkpoints and export.

A release runs `python record.py VERSION` once, in this folder. Later ones must give what it wrote.
"""

import contextlib
import io
import json
import re
import sys
from pathlib import Path

from localcrf import Tagger
from localcrf.cli import main

MODELS = {
    "0.1.0": ["../checkpoints/format-1", "../checkpoints/format-1-bert", "../exports/format-1"],
    "0.2.0": ["../checkpoints/format-3", "../exports/format-3"],
}
FORMATS = ["spans", "conll", "jsonl", "label-studio", "doccano", "prodigy"]
TEXT = "Mara Voss opened a bakery in Oslo last winter."


def printed(*argv):
    """A command's output: as data where it is JSON, so that numbers can be compared as numbers."""
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert main(list(argv)) == 0
    text = output.getvalue()
    with contextlib.suppress(json.JSONDecodeError):
        return json.loads(text)
    with contextlib.suppress(json.JSONDecodeError):
        return [json.loads(line) for line in text.splitlines()]
    return re.findall(r"<article>.*?</article>", text, re.DOTALL) or text


def queries(model):
    tagger = Tagger(model, "cpu")
    kind, other = ("NN", "VB") if "bert" in model else ("ORG" if "ORG" in tagger.types else "LOC", "PER")
    texts = [*Path("lines.txt").read_text(encoding="utf-8").splitlines(), TEXT.split()]
    return {
        "call": tagger(texts),
        "stream": list(tagger.stream(iter(texts[:3]))),
        "threshold": tagger(texts[:3], threshold=0.1),
        "alternatives": tagger(TEXT, alternatives=True),
        "nbest": tagger.nbest(texts[2:4], 2),
        "uncertainty": tagger.uncertainty(texts),
        "show": repr(tagger.show(TEXT)),
        "force": tagger(TEXT, force=[(19, 25, kind)]),
        "forbid": tagger([{"text": TEXT, "forbid": [(0, 9, other)]}]),
        "types": tagger(TEXT, types=[kind]),
        "gazetteer": tagger(TEXT, gazetteer={"bakery": kind}),
        "bonus": tagger(TEXT, gazetteer={"bakery": kind}, gazetteer_bonus=2.0),
        "unsplit": Tagger(model, "cpu", split_sentences=False)(texts[3]),
        "split": Tagger(model, "cpu", split_sentences=True)(f"{TEXT} {TEXT}"),
    }


def commands(model):
    lines = ["tag MODEL lines.txt --to terminal", "select MODEL lines.txt --top 2"]
    if "bert" not in model:  # That one has plain tags, and these files have spans.
        lines += [f"tag MODEL texts.jsonl --to {one}" for one in (*FORMATS, "html")]
        lines += [
            "tag MODEL words.conll --to conll --scheme iobes",
            "tag MODEL words.conll --threshold 0.2 --types PER,LOC",
            "tag MODEL texts.jsonl --alternatives --gazetteer names.tsv",
            "tag MODEL texts.jsonl --keep_spans",
            "select MODEL words.conll --top 3 --to doccano",
            "audit MODEL words.conll --json",
            "audit MODEL texts.jsonl",
            "evaluate MODEL words.conll --json",
            "evaluate MODEL texts.jsonl",
        ]
    lines = [line for line in lines if "format-3" not in model or "keep_spans" not in line]  # It lacks a type.
    return {line: printed(*line.replace("MODEL", model).split()) for line in lines}


def without_a_model():
    lines = ["inspect words.conll texts.jsonl --json", "inspect texts.jsonl"]
    lines += [f"convert texts.jsonl --to {one}" for one in FORMATS]
    lines += ["convert words.conll --scheme bilou", "evaluate words.conll --predictions words.conll --json"]
    return {line: printed(*line.split()) for line in lines}


def outputs(model):
    return without_a_model() if model == "none" else queries(model) | commands(model)


if __name__ == "__main__":
    rows = (
        {"model": model, "of": name, "is": value}
        for model in ("none", *MODELS[sys.argv[1]])
        for name, value in outputs(model).items()
    )
    with open(f"{sys.argv[1]}.jsonl", "x", encoding="utf-8") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
