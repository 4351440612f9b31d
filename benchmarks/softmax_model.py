"""The F1 of a pretrained softmax model through `Tagger`, on the raw strings of speed.py."""

from common import PEER, conll2003, parser

from localcrf import Tagger
from localcrf.data.documents import sentences_of


def main() -> None:
    sentences = sentences_of(conll2003(parser(__doc__).parse_args(), "test"))
    answers = enumerate(Tagger(PEER)([one.text for one in sentences]))
    found = {(row, one["start"], one["end"], one["entity_group"]) for row, own in answers for one in own}
    gold = {(row, *span) for row, one in enumerate(sentences) for span in one.exact_spans}
    print(f"{PEER}: F1 {200 * len(found & gold) / (len(found) + len(gold)):.2f}")


if __name__ == "__main__":
    main()
