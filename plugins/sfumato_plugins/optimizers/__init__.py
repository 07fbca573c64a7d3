"""Built-in optimizers."""

from collections.abc import Iterator

import sfumato

_OPTIMIZERS = {
    "gsa": ("gravitation:Gsa", "Gravitational search"),
    "fgsa": ("gravitation:FuzzyGsa", "Gravitational search whose decay a fuzzy system sets"),
    "random": ("uniform:RandomSearch", "Uniform draws: the baseline that any optimizer should beat"),
    "tpe": ("tpe:Tpe", "Optuna's tree-structured Parzen estimator, for small budgets"),
    "cma-es": ("cma_es:CmaEs", "Covariance matrix adaptation, as in Optuna, for smooth problems"),
}
_ROLES = {
    "gsa": ("default optimizer",),
    "fgsa": ("optimizer of detectors", "optimizer of filter counts"),
}


@sfumato.hookimpl
def sfumato_optimizers() -> Iterator[sfumato.Plugin]:
    for name, (target, summary) in _OPTIMIZERS.items():
        yield sfumato.Plugin(name, f"{__name__}.{target}", summary, roles=_ROLES.get(name, ()))
