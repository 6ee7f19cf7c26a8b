"""See what sampling temperature does to a language model, token by token.

Each job is a function that takes the command's flags as keywords: `--max-tokens 50` is
`max_tokens=50`. docs/python.md is the guide.
"""

from ._features import FeatureRecorder, features
from ._jobs import (
    audit,
    check,
    cliff,
    dials,
    evaluate,
    explain,
    export,
    fit,
    generate,
    judge,
    merge,
    report,
    score,
    sweep,
)
from ._model import Model
from ._result import Result, table
from .errors import Error, InputError, ModelError, UsageError

__all__ = [
    "Error",
    "FeatureRecorder",
    "InputError",
    "Model",
    "ModelError",
    "Result",
    "UsageError",
    "audit",
    "check",
    "cliff",
    "dials",
    "evaluate",
    "explain",
    "export",
    "features",
    "fit",
    "generate",
    "judge",
    "merge",
    "report",
    "score",
    "sweep",
    "table",
]
