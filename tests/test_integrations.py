"""Against libraries that are too heavy for `.ci/run`. `.ci/integrations` installs them."""

import os
import sys

import pandas
import pytest
from helpers import EXAMPLES, sentences

from localcrf.serving import clusters
from localcrf.serving.clusters import TableTagger

KNOWN = "Mara Voss opened a bakery in Oslo last winter."


@pytest.fixture
def frame():
    texts = [one.text for one in sentences(EXAMPLES / "test.conll")] + ["", None] * 10
    return pandas.DataFrame({"id": range(len(texts)), "text": texts, "score": 1.5})


def assert_same(found, expected):
    found = found.sort_values(["id", "start"], ignore_index=True)
    assert len(found) > 10 and list(found) == list(expected)
    pandas.testing.assert_frame_equal(found.astype(expected.dtypes), expected, atol=1e-4)


def test_a_process_loads_the_model_once(trained, tagger, frame):
    clusters._loaded.cache_clear()
    parts = [TableTagger(trained)(part) for part in (frame[:5], frame[5:])]
    assert_same(pandas.concat(parts), tagger.table(frame))
    assert clusters._loaded.cache_info().misses == 1
    with pytest.raises(ValueError, match="need a column `id`"):
        TableTagger(trained)(frame[["text"]])


def test_presidio(tagger):
    presidio = pytest.importorskip("presidio_analyzer")
    import spacy
    from presidio_analyzer.nlp_engine import SpacyNlpEngine

    from localcrf.serving.presidio_recognizer import LocalCRFRecognizer

    engine = SpacyNlpEngine()
    engine.nlp = {"en": spacy.blank("en")}
    registry = presidio.RecognizerRegistry([LocalCRFRecognizer(tagger)])
    analyzer = presidio.AnalyzerEngine(registry, engine)
    found = sorted((one.start, one.end, one.entity_type, one.score) for one in analyzer.analyze(KNOWN, "en"))
    names = {"PER": "PERSON", "LOC": "LOCATION"}
    assert found == [(x["start"], x["end"], names[x["entity_group"]], x["score"]) for x in tagger(KNOWN)] != []
    assert [one.entity_type for one in analyzer.analyze(KNOWN, "en", ["PERSON"])] == ["PERSON"]


def test_ray_data(trained, tagger, frame, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Keeps it on the loopback address.
    ray = pytest.importorskip("ray")
    ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=10**8, _node_ip_address="127.0.0.1")
    try:
        texts = ray.data.from_pandas([frame[:8], frame[8:20], frame[20:]])
        assert_same(texts.map_batches(TableTagger(trained), batch_format="pandas").to_pandas(), tagger.table(frame))
    finally:
        ray.shutdown()


def test_spark(trained, tagger, frame, monkeypatch):
    sql = pytest.importorskip("pyspark.sql")
    monkeypatch.setattr(os, "environ", os.environ | {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"})
    spark = sql.SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false").getOrCreate()
    try:
        texts = spark.createDataFrame(frame).repartition(4)
        assert_same(TableTagger(trained).spark(texts).toPandas(), tagger.table(frame))
    finally:
        spark.stop()
