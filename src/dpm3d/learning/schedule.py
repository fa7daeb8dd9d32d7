"""The rounds that each method goes through."""

from dpm3d.learning.recipe import Recipe
from dpm3d.learning.rounds import Round


def first_rounds(recipe: Recipe) -> list[Round]:
    """From the first model to one that is worth measuring. Poor models get few pictures to search."""
    if recipe.method.staged:
        rounds = [
            Round("roots against the opposite view", 0, 0, "opposite view", first_views=True),
            Round("opposite views in pairs", 2, 8, "background, in pairs", first_views=True),
        ]
    else:
        rounds = [Round("first roots", 3, 8, first_views=True)]
    rounds += [Round("roots", 2, 15)] * 2
    if recipe.parts:
        rounds.append(Round("first parts", 3, 12, adds_parts=True))
    return [
        *rounds,
        *[Round("parts" if recipe.parts else "roots", 2, 35, mature=True)] * 3,
        Round("hard negatives", 4, 60, mature=True),
    ]


def last_rounds() -> list[Round]:
    return [Round("all the data", 4, 80, mature=True, with_held_out=True)]
