"""An axis on a user's env."""

from ...core.errors import LongTaskError, whole_number
from ...runner.config import EnvConfig
from .protocol import Axis


def own_axis(config: EnvConfig, length_setting: str, longest: int) -> Axis:
    """A user's axis, named after its env. It has no baselines, and so no score."""
    if length_setting in config.settings:
        raise LongTaskError(f"bench chooses the {length_setting} itself. Leave it out of --set")
    whole_number("longest", longest, 1, 1_000_000)
    name = config.spec.id.replace("/", "-")
    config = config.with_settings(**{length_setting: longest})
    axis = Axis(
        name,
        "How long a task can it finish?",
        config,
        block=998,
        longest=longest,
        length_setting=length_setting,
    )
    for length in (longest, 1):
        try:
            axis.at(length).make().close()
        except Exception as error:
            raise LongTaskError(
                f"bench plays {length_setting} from 1 to {longest:,}, and {length_setting}="
                f"{length} fails ({error.__cause__ or error}). Name the keyword that sets a task's "
                "length with --length-setting, and its highest value with --longest"
            ) from error
    return axis
