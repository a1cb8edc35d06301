"""The study file, as keyword arguments for `build`."""

import os
from pathlib import Path
from typing import Any

from surrogate.errors import InputError, path_of, suggestion
from surrogate.simulators.catalogue import BUILT_IN


def read_study(study: str | os.PathLike[str]) -> dict[str, Any]:
    """From a study file, or the name of a built-in model. Settings that it lacks are left out."""
    if isinstance(study, str) and study in BUILT_IN:
        built_in = BUILT_IN[study]
        return {
            "simulator": built_in.simulator,
            "inputs": built_in.inputs,
            "budget": built_in.budget,
            "store": Path(f"{study}.zarr"),
        }
    path = path_of(study)
    if not path.suffix and not os.path.isfile(path):  # noqa: PTH113 - also for a name too long
        hint = suggestion(str(study), [*BUILT_IN, *map(str, Path().glob("*.toml"))])
        raise InputError(f'"{study}" is neither a study file nor a built-in model. {hint}')
    from surrogate.config.study import study_in  # pydantic takes a tenth of a second to import

    return study_in(path)
