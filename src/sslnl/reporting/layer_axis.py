"""Curves over layers, for models of one depth or of several."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from sslnl.reporting.style import model_styles, with_intervals
from sslnl.results.records import Results, Score

_FRONT_END = {"CNN": -0.17, "embeds": 0.0}  # on the axis of relative depth
_MAX_TICKS = 12  # for blocks


def blocks_of(layers: Iterable[str]) -> list[str]:
    return [layer for layer in layers if layer not in _FRONT_END]


class LayerAxis:
    def __init__(self, results: Results) -> None:
        self.results, self.styles = results, model_styles(results)
        # Each list of layers that the models have. If there is just one, the axis names its layers.
        self.stacks = {tuple(model.layers) for model in results.models.values() if len(model.layers) > 1}

    def caption(self) -> str:
        if len(self.stacks) < 2:
            return ""
        return " The models differ in depth, so block i of n stands at i / n, and 0 is the first block's input."

    def model_entries(self) -> list[tuple[Artist, str]]:
        return [(Line2D([], [], markersize=4, **self._line(model)), name) for model, name in self.results.names.items()]

    def draw(self, ax: Axes, curve: list[Score]) -> None:
        """One model's scores with their band. A model of one layer is a level line."""
        line = self._line(curve[0].model)
        score, low, high = with_intervals(curve)
        band = {"color": line["color"], "alpha": 0.14, "linewidth": 0}
        if self._is_flat(curve[0].model):
            ax.axhline(score[0], **line)
            if not np.isnan(low[0]):
                ax.axhspan(low[0], high[0], **band)
            return
        x = list(map(self._position, curve))
        ax.plot(x, score, markersize=2.8, **line)
        if len(curve) > 1:
            ax.fill_between(x, low, high, **band)
        else:
            ax.vlines(x, low, high, color=line["color"], linewidth=4, alpha=0.3)

    def mark(self, ax: Axes, scores: list[Score], **look: Any) -> None:
        """Some of one model's scores, in its colour."""
        if not scores:
            return
        look["color"], y = self.styles[scores[0].model]["color"], [score.estimate.score for score in scores]
        if self._is_flat(scores[0].model):
            ax.axhline(y[0], **look)
        else:
            look["marker"] = look["marker"] or ("" if len(scores) > 1 else "_")
            ax.plot(list(map(self._position, scores)), y, **look)

    def finish(self, ax: Axes) -> None:
        ax.use_sticky_edges = False
        ax.locator_params(axis="y", nbins=5)
        ax.grid(axis="y", linewidth=0.4, alpha=0.4)
        if not self.stacks:
            ax.set_xticks([])
        elif len(self.stacks) == 1:
            (layers,) = self.stacks
            blocks = blocks_of(layers)
            step = -(-len(blocks) // _MAX_TICKS)
            named = layers if step <= 1 else (layers[0], *blocks[step - 1 :: step])
            ax.set_xticks([layers.index(layer) for layer in named], named, rotation=90)
            ax.set_xlim(-0.5, len(layers) - 0.5)
        else:
            ax.set_xticks([*_FRONT_END.values(), 0.25, 0.5, 0.75, 1], ["CNN", "0", "¼", "½", "¾", "1"])
            ax.set(xlim=(-0.22, 1.05), xlabel="relative depth")

    @staticmethod
    def heading(ax: Axes, text: str) -> None:
        """Over the row of panels that `ax` is the first of."""
        position: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "xytext": (-34, 22)}
        ax.annotate(text, (0, 1), weight="bold", size=10.5, **position).set_in_layout(False)
        ax.annotate(" ", (0, 1), size=10.5, **position)  # makes room above, without widening the panel

    def _is_flat(self, model: str) -> bool:
        return len(self.results.models[model].layers) == 1

    def _line(self, model: str) -> dict[str, Any]:
        return {**self.styles[model], "linewidth": 1.2, **({"marker": ""} if self._is_flat(model) else {})}

    def _position(self, score: Score) -> float:
        layers = self.results.models[score.model].layers
        if len(self.stacks) == 1:
            return layers.index(score.layer)
        blocks = blocks_of(layers)
        return (blocks.index(score.layer) + 1) / len(blocks) if score.layer in blocks else _FRONT_END[score.layer]
