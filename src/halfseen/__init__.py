"""Learn from categorical data of which part is unseen.

The public names load on first use, so that a command pays only for the libraries that it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from halfseen.data.files import example as example
    from halfseen.errors import InputError as InputError
    from halfseen.families.classes.estimator import LatentClass as LatentClass
    from halfseen.families.classes.estimator import compare_classes as compare_classes
    from halfseen.families.kinds import load as load
    from halfseen.families.networks.estimator import BayesianNetwork as BayesianNetwork
    from halfseen.families.networks.estimator import read_network as read_network
    from halfseen.families.networks.estimator import write_network as write_network
    from halfseen.formats.tables import read_table as read_table

__version__ = "0.1.0"

_HOMES = {
    "BayesianNetwork": "families.networks.estimator",
    "InputError": "errors",
    "LatentClass": "families.classes.estimator",
    "compare_classes": "families.classes.estimator",
    "example": "data.files",
    "load": "families.kinds",
    "read_network": "families.networks.estimator",
    "read_table": "formats.tables",
    "write_network": "families.networks.estimator",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'halfseen' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"halfseen.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
