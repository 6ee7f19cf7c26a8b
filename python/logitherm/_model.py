from typing import Any

from . import _core
from ._call import Listener, PathLike, flags

# The settings of a model, as opposed to those of a job.
SETTINGS = ["revision", "precision", "backend", "device", "batch", "threads", "cache_memory"]


class Model:
    """A model that is loaded once. Pass it to any job as `model=`; threads may share it.

    `model` is a hub id, a folder, a server's name for a model, or a transformers model that you
    have loaded, with its `tokenizer`. The options are flags such as `precision` and `server`.
    """

    def __init__(self, model: PathLike | Any = None, tokenizer: Any = None, **options: Any):
        if is_loaded(model):
            loaded, options = (model, tokenizer), {**options, "backend": "transformers"}
        else:
            loaded, options = None, {**options, "model": model}
        with Listener() as listener:
            self.source = _core.Source(flags(options), listener, loaded)


def is_loaded(model: object) -> bool:
    return hasattr(model, "forward")
