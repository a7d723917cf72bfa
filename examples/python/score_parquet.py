"""Scores Parquet files on Ray, with one denserun runtime in each actor.

    python score_parquet.py model.bin rows/ scored/ --columns features --actors 2 --gpus 0.5

It joins the cluster that RAY_ADDRESS names, or else starts one on this machine.
"""

import argparse
from collections import Counter
from pathlib import Path

import ray.data

import denserun


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Scores Parquet files on Ray.")
    parser.add_argument("model", help="a model.bin or an ONNX file, with one input")
    parser.add_argument("source", help="a Parquet file, or a folder or URL with some")
    parser.add_argument("target", help="a folder or URL that does not exist yet")
    parser.add_argument("--columns", nargs="+", help="by default, the one named as the input is")
    parser.add_argument("--policy", help="a TOML policy")
    parser.add_argument("--actors", type=int, default=1)
    parser.add_argument("--gpus", type=float, default=0, help="for each actor; may be a fraction")
    parser.add_argument("--batch-rows", type=int, default=8192)
    return parser.parse_args()


def located(path: str) -> str:
    """Ray's workers have working folders of their own."""
    return path if "://" in path else str(Path(path).resolve())


def main(arguments: argparse.Namespace) -> None:
    model = denserun.Model.load(arguments.model)
    policy = denserun.Policy.load(arguments.policy) if arguments.policy else None
    target = located(arguments.target)

    rows = ray.data.read_parquet(located(arguments.source))
    # Ray reads small files into one block, and a block goes to one actor.
    scored = rows.repartition(target_num_rows_per_block=arguments.batch_rows).map_batches(
        denserun.Predictor,
        fn_constructor_kwargs={"model": model, "inputs": arguments.columns, "policy": policy},
        batch_format="pyarrow",  # The other columns then pass through exactly as they are.
        batch_size=arguments.batch_rows,
        compute=ray.data.ActorPoolStrategy(size=arguments.actors),
        num_gpus=arguments.gpus,
    )
    scored.write_parquet(target, mode=ray.data.SaveMode.ERROR)
    print_where_rows_ran(target)


def print_where_rows_ran(target: str) -> None:
    where = ["model_actor", "model_processor", "model_cause"]
    counts: Counter[tuple[str, ...]] = Counter()
    for batch in ray.data.read_parquet(target).select_columns(where).iter_batches(batch_size=None):
        counts.update(zip(*(batch[name] for name in where), strict=True))
    for (actor, processor, cause), rows in sorted(counts.items()):
        print(f"{actor}  {rows:>10} rows on {processor}  {cause}".rstrip())


if __name__ == "__main__":
    try:
        main(parse_arguments())
    except denserun.Error as error:
        raise SystemExit(f"score_parquet: {error}") from None
