"""How a profile was taken: the profiler's switches, the environment, the job's layout and the cores."""

from dataclasses import dataclass, field

Switch = bool | str | list[str]
_HOST_SWITCHES = ("with_stack", "with_modules", "record_shapes", "profile_memory")


@dataclass(frozen=True)
class ParallelGroup:
    role: str | None
    """Such as `tp`, `pp` or `dp`."""
    size: int
    first_rank: int
    stride: int
    """A job of n ranks lists its groups n times, so evenly spaced ranks are not spelled out."""
    uneven_ranks: list[int] | None = None

    @classmethod
    def of(cls, role: str | None, ranks: list[int]) -> "ParallelGroup":
        stride = ranks[1] - ranks[0] if len(ranks) > 1 else 1
        is_even = stride > 0 and ranks == list(range(ranks[0], ranks[0] + stride * len(ranks), stride))
        return cls(role, len(ranks), ranks[0], stride if is_even else 0, None if is_even else ranks)

    @property
    def ranks(self) -> list[int] | range:
        """In the job, by rank within the group."""
        step = max(self.stride, 1)
        return self.uneven_ranks or range(self.first_rank, self.first_rank + step * self.size, step)


@dataclass(frozen=True)
class Setup:
    """What was not recorded is empty."""

    switches: dict[str, Switch] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    distributed_args: dict[str, int] = field(default_factory=dict)
    parallel_groups: dict[str, ParallelGroup] = field(default_factory=dict)
    """By the name of the communicator."""
    cube_cores: int | None = None
    vector_cores: int | None = None

    @property
    def host_switches(self) -> list[str]:
        """Those of the profiler that are on, and add to the host's work."""
        return [name for name in _HOST_SWITCHES if self.switches.get(name) is True]

    def group(self, name: str | None, tag: str | None) -> ParallelGroup | None:
        """The one that collectives call by this name or its hash; without a name, by the end of its hash."""
        hashes = {own: group_hash(own) for own in self.parallel_groups}
        if name is None:
            found = [own for own, hashed in hashes.items() if tag and hashed.endswith(tag)]
        else:
            found = [own for own, hashed in hashes.items() if name in (own, hashed)]
        return self.parallel_groups[found[0]] if len(found) == 1 else None

    def with_role(self, *roles: str) -> ParallelGroup | None:
        groups = self.parallel_groups.values()
        return next((own for role in roles for own in groups if (own.role or "").lower() == role), None)


def group_hash(name: str) -> str:
    """As HCCL computes it. The names of collectives hold its last three digits."""
    high = low = 0
    for code in name.encode(errors="replace"):
        high, low = (29 * high + code) % 2**32, (131 * low + code) % 2**32
    return str(high << 32 | low)
