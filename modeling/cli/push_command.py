"""`localcrf push`."""

from collections.abc import Sequence

from ..views.terminal import table
from .options import Parser, quiet_transformers


def main(argv: Sequence[str]) -> None:
    parser = Parser("push", "Send a tagger's weights, config, tokenizer, code and card to the Hub, in one commit.")
    parser.add_argument("model", help="the folder of a trained tagger, or of an export")
    parser.add_argument("repo_id", help="NAME or OWNER/NAME; it is created if need be")
    parser.add_argument(
        "--private", action="store_true", default=None, help="create it private; refuse if it is public"
    )
    parser.add_argument("--revision", help="the branch; default: main")
    parser.add_argument("--create_pr", action="store_true", help="open a pull request instead of committing")
    parser.add_argument("--commit_message", default="Upload the tagger")
    parser.add_argument("--token", help="default: that of `hf auth login`, or HF_TOKEN")
    parser.add_argument("--dry_run", action="store_true", help="list the files and show the card; send nothing")
    args = parser.parse_intermixed_args(argv)
    from ..hub.publishing import files_to_send, push

    quiet_transformers()
    if not args.dry_run:
        print(
            push(args.model, args.repo_id, args.private, args.revision, args.create_pr, args.commit_message, args.token)
        )
        return
    files = files_to_send(args.model, args.repo_id, args.revision)
    sizes = {
        name: len(content) if isinstance(content, bytes) else content.stat().st_size for name, content in files.items()
    }
    print(table([(f"Would send to {args.repo_id}", "Bytes"), *((name, f"{size:,}") for name, size in sizes.items())]))
    print("", bytes(files["README.md"]).decode(), sep="\n")
