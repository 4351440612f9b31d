"""Time and peak memory at two sizes, ten times apart: `localcrf tag` on CoNLL-2003's words, and the unusual cases."""

import json
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from pathlib import Path

from common import conll2003, localcrf, parser, seconds

from localcrf import Tagger
from localcrf.data.documents import Sentence, sentences_of
from localcrf.words import cut_words


def measure(model: str, path: str, split: str) -> None:
    """In a process of its own, for its peak memory. Importing, and loading the model, are not timed."""
    Tagger(model)("Mara Voss left Oslo.")
    Path(path + ".empty").write_text("")
    loading = seconds(lambda: localcrf("tag", model, path + ".empty"))
    whole = seconds(lambda: localcrf("tag", model, path, "--split_sentences", split, "--output", path + ".out"))
    print(json.dumps([whole - loading, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]))


def slow_cases(model: str, sentences: list[Sentence], folder: Path) -> Iterator[tuple[str, Callable[[int], object]]]:
    """Each takes the number of times its smaller size."""
    tagger = Tagger(model)
    texts = [one.text for one in sentences]
    words = [word for one in sentences for word in one.words][:5_000]
    for times in (1, 10):  # With no span marked, every entity is a suspect.
        (folder / f"{times}.conll").write_text("Oslo B-LOC\n" + "".join(f"{word} O\n" for word in words) * times)
        (folder / f"{times}.tsv").write_text("".join(f"Name {number}\tORG\n" for number in range(10_000 * times)))

    def with_gazetteer(times: int) -> None:
        (folder / f"{times}.tsv").touch()  # So it is built once in each trial.
        for text in texts[:20] * times:
            tagger(text, gazetteer=folder / f"{times}.tsv")

    yield "audit, one sentence", lambda times: localcrf("audit", model, folder / f"{times}.conll", "--top", 0, "--json")
    yield "flag emoji", lambda times: cut_words("🇳🇴" * 50_000 * times)
    yield "more calls and a larger gazetteer", with_gazetteer
    yield "nbest, 100 and 1,000", lambda times: tagger.nbest(" ".join(words[:60]), 100 * times)


def main() -> None:
    args = parser(__doc__, model=True).parse_args()
    every = sentences_of(conll2003(args, "train"))[::10]
    lines = [
        one.text
        for one, words in zip(every, accumulate(len(one.words) for one in every), strict=True)
        if words <= 20_000
    ]
    cases = (
        ("many lines", "\n", "auto"),
        ("one text, in sentences", " ", "auto"),
        ("one text, one chain", " ", "never"),
    )
    with tempfile.TemporaryDirectory() as folder:
        for name, job in slow_cases(args.model, every, Path(folder)):
            small = seconds(partial(job, 1), 3)
            large = seconds(partial(job, 10), 2)
            print(f"{name}: {small:.2f} s and {large:.2f} s, {large / small:.1f}x", flush=True)
        for name, joint, split in cases:
            figures = []
            for times in (1, 10, 1):  # The short run comes on both sides of the long one, as machines drift.
                Path(folder, "in.txt").write_text(joint.join(lines * times) + "\n")
                script = "import sys, scaling; scaling.measure(*sys.argv[1:])"
                command = [sys.executable, "-c", script, str(Path(args.model).resolve()), f"{folder}/in.txt", split]
                figures.append(json.loads(subprocess.check_output(command, cwd=Path(__file__).parent)))
            (before, low), (large, high), (after, _) = figures
            small = (before + after) / 2
            print(
                f"{name}: {small:.1f} s and {large:.1f} s, {large / small:.1f}x; {low:.0f} MB and {high:.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
