"""Part-prototype image classifiers that name a photo's class and show the regions they used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .classifier import Classifier, load
    from .comparing import compare
    from .contract import check_method
    from .data.loading import load_data
    from .evaluation import evaluate
    from .fitting import fit, wrap
    from .heads.opal import OPALHead
    from .support.messages import OpalError
    from .training.cache import clear_cache

__all__ = ["Classifier", "OPALHead", "OpalError", "check_method", "clear_cache", "compare", "evaluate", "fit", "load", "load_data", "wrap"]

# Imported on first use, so that `opal --help` does not wait for torch.
_HOMES = {
    "Classifier": "classifier",
    "OPALHead": "heads.opal",
    "OpalError": "support.messages",
    "check_method": "contract",
    "clear_cache": "training.cache",
    "compare": "comparing",
    "evaluate": "evaluation",
    "fit": "fitting",
    "load": "classifier",
    "load_data": "data.loading",
    "wrap": "fitting",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'opal' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
