"""Mistakes that mypy must catch. It is never run: mypy fails if one of these lines no longer needs its comment."""

from localcrf import LocalCRFConfig, LocalCRFForTokenClassification, Tagger, train
from localcrf.posterior import Posterior
from localcrf.training.loop.job import Job
from localcrf.training.options.run_options import Options


def settings(given: Options, job: Job) -> None:
    print(given.model.freze_encoder)  # type: ignore[attr-defined]
    print(given.trainer.ouput_dir)  # type: ignore[attr-defined]
    print(job.args.lerning_rate)  # type: ignore[attr-defined]
    given.run.l2 = 1.0  # type: ignore[misc]
    train("a.conll", freze_encoder=True)  # type: ignore[call-arg]


def configs(config: LocalCRFConfig, model: LocalCRFForTokenClassification) -> None:
    print(config.span_temprature)  # type: ignore[attr-defined]
    print(model.config.split_abve)  # type: ignore[attr-defined]
    model.config.decodin = "spans"  # type: ignore[attr-defined]
    config.head_width = "wide"  # type: ignore[assignment]


def questions(posterior: Posterior, tagger: Tagger) -> None:
    posterior.above("0.5")  # type: ignore[arg-type]
    posterior.calibrated(temprature=2.0)  # type: ignore[call-arg]
    posterior.given([[0.0]])  # type: ignore[arg-type]
    print(tagger("Oslo")[0]["scor"])  # type: ignore[typeddict-item]
    print(tagger.evaluate("test.conll")["F1"])  # type: ignore[typeddict-item]
