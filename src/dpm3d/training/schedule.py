"""The rounds that each method goes through."""

from dpm3d.training.config import TrainConfig
from dpm3d.training.rounds import Round


def first_rounds(config: TrainConfig) -> list[Round]:
    """From the first model to one that is worth measuring. Poor models get few pictures to search."""
    if config.method.staged:
        start = [
            Round("roots against the opposite view", 0, 0, "opposite view", first_views=True),
            Round("opposite views in pairs", 2, 6, "background, in pairs", first_views=True),
        ]
    else:
        start = [Round("first roots", 2, 6, first_views=True), Round("roots", 1, 6, first_views=True)]
    title = "parts" if config.parts else "roots"
    return [
        *start,
        Round("all views", 1, 8),
        Round(title, 3, 10, adds_parts=config.parts > 0),
        Round(title, 2, 20),
        Round(title, 2, 30, mature=True),
        Round(title, 2, 40, mature=True),
        Round("hard negatives", 4, 60, mature=True, thorough=True),
    ]


def last_rounds() -> list[Round]:
    return [Round("all the data", 4, 80, mature=True, thorough=True, with_held_out=True)]
