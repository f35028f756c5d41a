import math
from dataclasses import replace

OVER = {}


def chosen(family, settings, data, pilot):
    plain = not settings.additive and not settings.smooth
    auto = {
        "n_trees": 200 if plain else 400,
        "depth_penalty": 1.2 if plain else 0.7,
        "smooth": False,
        "leaf_df": math.inf if plain or settings.leaf_sd else "auto",
    }
    return replace(
        replace(settings, **{k: v for k, v in auto.items() if getattr(settings, k) == "auto"}), **OVER
    )
