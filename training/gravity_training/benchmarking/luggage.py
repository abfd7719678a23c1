"""The checkpoint files that a config names, carried to a worker that shares no disk."""

from pathlib import Path
from typing import Any

from gravity_env import make_agent
from gravity_env.agents.spec import Spec
from gravity_training.config import Config
from gravity_training.loading import file_at

Luggage = dict[str, bytes]  # by the agent's name in the config


def pack(config: Config) -> Luggage:
    """Read the files. An agent that could not play is refused here, before any work."""
    game, luggage = config.load_game(), {}
    names = [*config.named_opponents(), config.evaluation.against, config.start_from]
    for name in filter(None, names):
        if make_agent(name, game).digest and (path := file_at(Spec.parse(name))):
            luggage[name] = path.read_bytes()
    return luggage


def unpack(config: Config, luggage: Luggage, folder: Path) -> Config:
    """Write the files into `folder`, and return the config that names them there."""
    here = {}
    for number, (name, content) in enumerate(luggage.items()):
        path, spec = folder / f"{number}.safetensors", Spec.parse(name)
        path.write_bytes(content)
        here[name] = f"{path}{spec.text.removeprefix(spec.target)}"

    def with_opponents(holder: Any) -> Any:
        opponents = {here.get(name, name): weight for name, weight in holder.opponents.items()}
        return holder.model_copy(update={"opponents": opponents})

    against, start = config.evaluation.against, config.start_from
    changes = {
        "curriculum": tuple(map(with_opponents, config.curriculum)),
        "evaluation": config.evaluation.model_copy(update={"against": here.get(against, against)}),
        "start_from": start and here.get(start, start),
    }
    return with_opponents(config).model_copy(update=changes)
