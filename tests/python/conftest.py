import pytest

pytest.register_assert_rewrite("support")

from support import Case  # noqa: E402


@pytest.fixture(scope="session")
def series():
    """Rows of 8 to rows of 1, with two leading axes."""
    return Case.named("rank3_time_series")


@pytest.fixture(scope="session")
def agent():
    """Three outputs: logits, a value and an action."""
    return Case.named("ppo_actor_critic")


@pytest.fixture(scope="session")
def critic():
    """Two inputs, of 17 and 6."""
    return Case.named("critic_two_inputs")
