"""What a simulated cluster is made from. It travels in the cluster's `env` setting."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

import msgspec

from jobglass.errors import SourceError

MAX_JOBS = 500_000
JOBS_PER_LANE = 5  # one runs and four wait

_Size = Annotated[int, msgspec.Meta(ge=0, le=MAX_JOBS)]


class Setup(msgspec.Struct, frozen=True, kw_only=True, rename=lambda name: f"SIM_{name.upper()}"):
    kind: Literal["cpu", "gpu", "tickets"] = "cpu"
    seed: int = 1
    jobs: _Size = 500  # active at any moment, a fifth of them running
    # Further lanes, whose jobs go to whichever of the three kinds of cluster has daytime.
    shared_lanes: _Size = 0

    @classmethod
    def from_env(cls, env: Mapping[str, str]) -> Self:
        try:
            return msgspec.convert(env, cls, strict=False)
        except msgspec.ValidationError as error:
            raise SourceError(f"the simulated cluster's env is wrong: {error}") from None

    def to_env(self) -> dict[str, str]:
        return {name: str(value) for name, value in msgspec.to_builtins(self).items()}
