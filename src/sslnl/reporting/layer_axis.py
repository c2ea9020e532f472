"""Curves over layers, for models of one depth or of several."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from sslnl.reporting.style import model_styles
from sslnl.results.records import Results, Score

_FRONT_END = {"CNN": -0.17, "embeds": 0.0}  # on the axis of relative depth


class LayerAxis:
    def __init__(self, results: Results) -> None:
        self.results, self.styles = results, model_styles(results)
        # The numbers of Transformer blocks that the models have.
        self.depths = {len(m.layers) - len(_FRONT_END) for m in results.models.values() if len(m.layers) > 1}

    def model_entries(self) -> list[tuple[Artist, str]]:
        return [(Line2D([], [], markersize=4, **self._line(model)), name) for model, name in self.results.names.items()]

    def draw(self, ax: Axes, curve: list[Score]) -> None:
        """One model's scores with their band. A model of one layer is a level line."""
        line = self._line(curve[0].model)
        score, low, high = np.array([(s.estimate.score, s.estimate.ci_low, s.estimate.ci_high) for s in curve], float).T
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
            look["marker"] = look["marker"] or ("" if scores[1:] else "_")
            ax.plot(list(map(self._position, scores)), y, **look)

    def finish(self, ax: Axes) -> None:
        ax.use_sticky_edges = False
        ax.locator_params(axis="y", nbins=5)
        ax.grid(axis="y", linewidth=0.4, alpha=0.4)
        if not self.depths:
            ax.set_xticks([])
        elif len(self.depths) == 1:
            (depth,) = self.depths
            step = -(-depth // 12)
            blocks = range(step, depth + 1, step)
            ticks = {-1: "CNN", **({0: "embeds"} if step == 1 else {}), **{block: f"T{block}" for block in blocks}}
            ax.set_xticks(list(ticks), list(ticks.values()), rotation=90)
            ax.set_xlim(-1.5, depth + 0.5)
        else:
            ax.set_xticks([*_FRONT_END.values(), 0.25, 0.5, 0.75, 1], ["CNN", "0", "¼", "½", "¾", "1"])
            ax.set(xlim=(-0.22, 1.05), xlabel="relative depth")

    @staticmethod
    def heading(ax: Axes, text: str) -> None:
        """Over the row of panels that `ax` is the first of."""
        place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "xytext": (-34, 22)}
        ax.annotate(text, (0, 1), weight="bold", size=10.5, **place).set_in_layout(False)
        ax.annotate(" ", (0, 1), size=10.5, **place)  # makes room above, without widening the panel

    def _is_flat(self, model: str) -> bool:
        return len(self.results.models[model].layers) == 1

    def _line(self, model: str) -> dict[str, Any]:
        return {**self.styles[model], "linewidth": 1.2, **({"marker": ""} if self._is_flat(model) else {})}

    def _position(self, score: Score) -> float:
        layers = self.results.models[score.model].layers
        block = layers.index(score.layer) - 1
        if len(self.depths) == 1:
            return block
        return _FRONT_END.get(score.layer, block / (len(layers) - len(_FRONT_END)))
