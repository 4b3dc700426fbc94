"""Charts: frames in, plain Altair out. Change one with Altair's own methods, and show it with `figure`."""

from archbook.plot.along_axis import along, heat_map, looks
from archbook.plot.basic import band, bars, curves, off_axis, points, rule
from archbook.plot.by_layer import layers
from archbook.plot.composing import each, facets, titled
from archbook.plot.each_run import strips, sweep
from archbook.plot.interval_panel import intervals
from archbook.plot.parameters import each_model, loss_by_params
from archbook.plot.scaling_curves import gaps, scaling
from archbook.plot.sliders import calculator
from archbook.plot.training_curves import differences, training

__all__ = [
    "along",
    "band",
    "bars",
    "calculator",
    "curves",
    "differences",
    "each",
    "each_model",
    "facets",
    "gaps",
    "heat_map",
    "intervals",
    "layers",
    "looks",
    "loss_by_params",
    "off_axis",
    "points",
    "rule",
    "scaling",
    "strips",
    "sweep",
    "titled",
    "training",
]
