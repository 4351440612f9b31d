"""Train an entity prior. Run the same command again to resume it."""

import argparse
import os
from pathlib import Path

import torch
from transformers import Trainer, TrainingArguments, set_seed
from transformers.trainer_utils import get_last_checkpoint

from ...encoder_transformer import TransformerEncoder
from ...inference.backends.devices import choose_device, has_accelerator, has_fast_bf16
from ...storage.fingerprints import of_values, of_weights
from ...tagger_settings import PriorCredit
from ...tokenization_localcrf import LocalCRFTokenizer
from ...training.options.schedule import keep_few_kernels
from ...training.prior.adapter import About, Prior, save_prior
from .mixture import Batch, batches, read_source
from .objective import PriorLearner
from .sources import chosen_sources, licence_of

_LEARNING_RATE = 8e-4
_HEAD_LEARNING_RATE = 6e-4


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m localcrf.priors.building", description=__doc__)
    parser.add_argument("data_dir", type=Path, help="holds each source as NAME.jsonl.gz")
    parser.add_argument("output", type=Path, help="the prior's file; checkpoints go in a folder beside it")
    parser.add_argument("--encoder", default="FacebookAI/roberta-base")
    parser.add_argument("--layers", type=int, nargs=2, default=(7, 10), help="the first and last that the heads read")
    parser.add_argument("--tuned_layers", type=int, default=6)
    parser.add_argument("--rank", type=int, default=28)
    parser.add_argument("--words", type=int, default=1_200_000)
    parser.add_argument("--name_encoder", default="sentence-transformers/all-mpnet-base-v2")
    parser.add_argument("--teacher", type=Path, help="the file of a larger encoder's prior, from the same sources")
    parser.add_argument("--permissive", action="store_true", help="leave out the sources that are shared alike")
    parser.add_argument("--multilingual", action="store_true", help="add the sources that are not in English")
    return parser


def _train(learner: PriorLearner, steps: list[Batch], folder: Path) -> None:
    heads = [weights for name, weights in learner.named_parameters() if not name.startswith("changes.")]
    groups = [
        {"params": learner.changes.parameters(), "lr": _LEARNING_RATE},
        {"params": heads, "lr": _HEAD_LEARNING_RATE},
    ]
    arguments = TrainingArguments(
        os.fspath(folder),
        per_device_train_batch_size=1,
        num_train_epochs=1,
        warmup_steps=0.03,
        logging_steps=50,
        save_steps=100,
        save_total_limit=1,
        remove_unused_columns=False,
        dataloader_pin_memory=False,
        use_cpu=not has_accelerator(),
        bf16=has_fast_bf16("cuda" if has_accelerator() else "cpu"),
    )
    keep_few_kernels(arguments)
    if arguments.bf16:  # Or else every step would convert the frozen weights again.
        learner.keep_weights_in(torch.bfloat16)
    trainer = Trainer(
        learner,
        arguments,
        lambda one: {"batch": one[0]},
        steps,
        optimizers=(torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0.01, fused=True), None),
    )
    trainer.train(get_last_checkpoint(folder))


def main(argv: list[str] | None = None) -> None:
    args = _parser().parse_args(argv)
    set_seed(0)
    sources = chosen_sources(args.permissive, args.multilingual)
    weights = {file: weight for source in sources for file, weight in source.files.items()}
    words = {file: args.words * weight / sum(weights.values()) for file, weight in weights.items()}
    texts = {file: read_source(args.data_dir, file) for file in words}
    layers = list(range(args.layers[0], args.layers[1] + 1))
    encoder = TransformerEncoder.from_pretrained(args.encoder, layers).to(choose_device(None))
    tokenizer = LocalCRFTokenizer.from_encoder(args.encoder)
    teacher = Prior.open(args.teacher) if args.teacher else None
    learner = PriorLearner(encoder, tokenizer, texts, args.name_encoder, args.tuned_layers, args.rank, teacher)
    flags = (
        f"--encoder {args.encoder} --layers {args.layers[0]} {args.layers[1]} --tuned_layers {args.tuned_layers} "
        f"--rank {args.rank} --words {args.words} --name_encoder {args.name_encoder}"
        f"{' --permissive' * args.permissive}{' --multilingual' * args.multilingual}"
        f"{f' --teacher {args.teacher.name}' if teacher else ''}"
    )
    folder = args.output.with_name(f"{args.output.stem}-{of_values(flags)[:8]}")
    folder.mkdir(parents=True, exist_ok=True)
    fingerprints = {name: of_weights(linear) for name, linear in learner.linears.items()}
    _train(learner, batches(texts, words, tokenizer, seed=0), folder)
    credit: PriorCredit = {
        "licence": licence_of(sources),
        "command": f"python -m localcrf.priors.building entities prior.safetensors {flags}",
        "sources": [[one.name, one.authors, one.licence] for one in sources],
    }
    about: About = {
        "encoder": args.encoder,
        "layers": layers,
        "name_encoder": args.name_encoder,
        "credit": credit,
        "fingerprints": fingerprints,
    }
    save_prior(learner.factors(), learner.named, about, args.output)


if __name__ == "__main__":
    main()
