"""Run as a script on a folder: loads it as somebody without this package or numba would, and tags a sentence."""

import sys


def main(folder: str) -> None:
    sys.modules["localcrf"] = sys.modules["numba"] = None  # type: ignore[assignment]
    from transformers import AutoModel, AutoTokenizer, pipeline

    model = AutoModel.from_pretrained(folder, trust_remote_code=True)
    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=True)
    text = "Mara Voss flew to Oslo."
    if model.needs_pos:  # The pipeline cannot give POS tags.
        model(**tokenizer(text.split(), is_split_into_words=True, pos_tags=["X"] * 5, return_tensors="pt"))
    else:
        pipeline("token-classification", model, tokenizer=tokenizer, aggregation_strategy="simple", device="cpu")(text)


if __name__ == "__main__":
    main(sys.argv[1])
