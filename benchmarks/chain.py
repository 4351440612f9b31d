"""`LinearChain` beside pytorch-crf: one thread each, batches of 128 with CoNLL-2003's sentence lengths."""

import random

import torch
import torchcrf
from common import conll2003, parser, seconds

from localcrf import LinearChain
from localcrf.data.documents import sentences_of

BATCH = 128
BATCHES = 20


def compare(states: int, lengths: torch.Tensor) -> dict[str, float]:
    peer = torchcrf.CRF(states, batch_first=True)
    emissions = torch.randn(BATCH, int(lengths.max()), states, requires_grad=True)
    tags = torch.randint(states, emissions.shape[:2])
    mask = torch.arange(emissions.shape[1]) < lengths[:, None]

    def ours() -> LinearChain:
        return LinearChain(emissions, peer.transitions, lengths, peer.start_transitions, peer.end_transitions)

    def gradient(log_likelihood: torch.Tensor) -> object:
        return torch.autograd.grad(log_likelihood, [emissions, *peer.parameters()])

    torch.testing.assert_close(
        gradient(ours().log_prob(tags).sum()), gradient(peer(emissions, tags, mask)), atol=1e-2, rtol=1e-3
    )
    times = {
        "loss": seconds(lambda: gradient(ours().log_prob(tags).sum()), 3),
        "peer loss": seconds(lambda: gradient(peer(emissions, tags, mask)), 3),
    }
    with torch.no_grad():
        times["Viterbi"] = seconds(lambda: ours().viterbi(), 3)
        times["peer Viterbi"] = seconds(lambda: peer.decode(emissions, mask), 3)
    return times


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    chance = random.Random(0)
    counts = [len(sentence.words) for sentence in sentences_of(conll2003(parser(__doc__).parse_args(), "train"))]
    batches = [torch.tensor(chance.sample(counts, BATCH)) for _ in range(BATCHES)]
    for states in (9, 26, 45):
        runs = [compare(states, lengths) for lengths in batches]
        ms = {name: 1000 * sum(run[name] for run in runs) / BATCHES for name in runs[0]}
        cells = (
            f"{job} {ms[job]:.2f} ms against {ms['peer ' + job]:.1f}: {ms['peer ' + job] / ms[job]:.0f}x"
            for job in ("loss", "Viterbi")
        )
        print(f"{states} states:", "; ".join(cells))


if __name__ == "__main__":
    main()
