"""Columns that several studies have, with the names under which people log them."""

from archbook.data.schema import Column

VARIANT = Column(
    "variant",
    "label",
    required=True,
    aliases=("method", "agent", "arch", "architecture", "attention", "algorithm", "model", "group"),
)
SEED = Column("seed", "label", aliases=("random_seed",))
SCORE = Column(
    "score",
    "number",
    required=True,
    aliases=("loss", "acc", "accuracy", "reward", "return", "ppl", "perplexity", "bpb", "f1", "error", "auc"),
)
LOSS = Column("loss", "number", required=True, aliases=("val_loss", "eval_loss", "test_loss", "final_loss"))
PARAMS = Column("params", "number", aliases=("n_params", "num_params", "parameters"))
TOKENS = Column(
    "tokens",
    "number",
    aliases=("tokens_seen", "num_tokens", "total_tokens", "num_input_tokens_seen", "consumed_tokens"),
)
