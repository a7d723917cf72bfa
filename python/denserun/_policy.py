"""The policy's layers."""

import os

from . import _core


class Policy:
    """What a Runtime does with the GPU, and when the GPU fails.

    It is a stack of TOML layers, later over earlier: the built-in policy, the files and text added
    here, the file named by DENSERUN_POLICY, and the keys given to `set`. A bad layer raises
    BadPolicyError and changes nothing.

    A pickle holds the effective policy, so its files need not exist where it is opened. That
    process's own DENSERUN_POLICY then takes its usual place.
    """

    def __init__(self, *, use_environment: bool = True) -> None:
        self._use_environment = bool(use_environment)
        self._assignments: list[str] = []
        self._core = _core.Policy.built_in(self._use_environment)

    @staticmethod
    def load(file: str | os.PathLike[str], *, use_environment: bool = True) -> "Policy":
        return Policy(use_environment=use_environment).add_file(file)

    def add_file(self, file: str | os.PathLike[str]) -> "Policy":
        self._core = self._core.with_file(os.fspath(file))
        return self

    def add_text(self, toml: str, origin: str = "policy text") -> "Policy":
        """`origin` stands for the file name in messages."""
        self._core = self._core.with_text(toml, origin)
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

    def __getstate__(self) -> tuple[bool, str, list[str]]:
        return self._use_environment, self.to_toml(), self._assignments

    def __setstate__(self, state: tuple[bool, str, list[str]]) -> None:
        use_environment, toml, assignments = state
        Policy.__init__(self, use_environment=use_environment)
        self.add_text(toml, "pickled policy")
        for assignment in assignments:
            self.set(assignment)
