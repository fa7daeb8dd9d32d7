from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Refinement:
    kind: str
