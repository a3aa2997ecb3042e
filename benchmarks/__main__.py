"""python -m benchmarks [AREA | AREA.CASE ...], such as `classes` or `classes.iteration`. All by default."""

import importlib
import logging
import pkgutil
import sys
import warnings

import benchmarks
from benchmarks.harness import Unavailable


def cases(wanted):
    areas = [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name[0] != "_"]
    for name in wanted or areas:
        area, _, case = name.partition(".")
        module = importlib.import_module(f"benchmarks.{area}") if area in areas else None
        if module is None or (case and not hasattr(module, f"bench_{case}")):
            sys.exit(f"There is no benchmark {name!r}. The areas are: {', '.join(areas)}.")
        for key, function in vars(module).items():
            if key.startswith("bench_") and case in ("", key.removeprefix("bench_")):
                yield f"{area}.{key.removeprefix('bench_')}", function


warnings.simplefilter("ignore")
logging.getLogger("halfseen").setLevel(logging.ERROR)
for title, function in cases(sys.argv[1:]):
    print(f"\n{title}: {(function.__doc__ or '').strip()}", flush=True)
    try:
        function()
    except (Unavailable, ModuleNotFoundError) as reason:
        print(f"  skipped: {reason}")
