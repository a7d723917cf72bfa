"""The policy's layers."""

import os

from . import _core

_State = tuple[bool, list[tuple[bytes, bytes]], list[str]]


class Policy:
    """What a Runtime does with the GPU, and when the GPU fails.

    It is a stack of TOML layers, later over earlier: the built-in policy, the files and text added
    here, the file named by DENSERUN_POLICY, and the keys given to `set`. A bad layer raises
    BadPolicyError and changes nothing.

    The methods that add a layer change the policy in place, and return it. A pickle holds the
    layers' text, so their files need not exist where it is opened, and it takes the DENSERUN_POLICY
    of that process in place of this one's.
    """

    def __init__(self, *, use_environment: bool = True) -> None:
        self._use_environment = bool(use_environment)
        self._layers: list[tuple[bytes, bytes]] = []
        self._assignments: list[str] = []
        self._core = _core.Policy.built_in(self._use_environment)

    @staticmethod
    def load(file: str | os.PathLike[str], *, use_environment: bool = True) -> "Policy":
        return Policy(use_environment=use_environment).add_file(file)

    def add_file(self, file: str | os.PathLike[str]) -> "Policy":
        return self._add(_core.read_policy_file(os.fspath(file)), os.fsencode(file))

    def add_text(self, toml: str, origin: str = "policy text") -> "Policy":
        """`origin` stands for the file name in messages."""
        return self._add(toml.encode(), os.fsencode(origin))

    def _add(self, toml: bytes, origin: bytes) -> "Policy":
        self._core = self._core.with_text(toml, origin)
        self._layers.append((toml, origin))
        return self

    def set(self, assignment: str) -> "Policy":
        """Sets one key, as in "gpu.mode=require". The value is TOML; plain words need no quotes."""
        self._core = self._core.with_key(assignment)
        self._assignments.append(assignment)
        return self

    def to_toml(self) -> str:
        """The effective policy, with every key."""
        return self._core.to_toml()

    @property
    def warnings(self) -> tuple[str, ...]:
        """What was accepted but looks like a mistake. A Runtime logs these."""
        return tuple(self._core.warnings())

    def __getstate__(self) -> _State:
        return self._use_environment, self._layers, self._assignments

    def __setstate__(self, state: _State) -> None:
        use_environment, layers, assignments = state
        Policy.__init__(self, use_environment=use_environment)
        for toml, origin in layers:
            self._add(toml, origin)
        for assignment in assignments:
            self.set(assignment)
