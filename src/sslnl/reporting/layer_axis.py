"""Curves over layers, for models of one depth or of several."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from sslnl.encoders.layer_names import LATENT, blocks_of, is_codebook
from sslnl.reporting.style import model_styles, with_intervals
from sslnl.results.records import Results, Score

# On the axis of relative depth:
_FRONT_END = {"CNN": -0.2, "embeds": 0.0}
_LATENT, _FIRST_CODEBOOK, _DOUBLING = 1.2, 1.4, 0.16  # the last is the step from Qk to Q2k
_MAX_TICKS = 12  # for blocks
_SHADE: dict[str, Any] = {"color": "0.95", "linewidth": 0, "zorder": 0}


class LayerAxis:
    """A codec's codebooks stand to the right of all encoders, on a shaded log scale."""

    def __init__(self, results: Results) -> None:
        self.results, self.styles = results, model_styles(results)
        # Each list of layers that the models have. If there is just one, the axis names its layers.
        self.stacks = {tuple(model.layers) for model in results.models.values() if len(model.layers) > 1}
        self.codebooks = {name for stack in self.stacks for name in stack if is_codebook(name)}
        self.doublings = [name for name in (f"Q{2**power}" for power in range(10)) if name in self.codebooks]

    def caption(self, *, of_codes: bool = False) -> str:
        """`of_codes` is whether a codebook is scored by its own codes."""
        caption = ""
        if len(self.stacks) > 1:
            caption += " The models differ in depth, so block i of n stands at i / n, and 0 is the first block's input."
        if self.codebooks:
            what = (
                "the codes of a codec's k-th codebook alone" if of_codes else "the sum of a codec's first k codebooks"
            )
            caption += f" In the shade, Qk is {what}; latent is what the codebooks quantise."
        return caption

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
        is_crowded = sum(is_codebook(one.layer) for one in curve) > _MAX_TICKS
        marked = [not (is_crowded and is_codebook(one.layer)) or one.layer in self.doublings for one in curve]
        ax.plot(x, score, markersize=2.8, markevery=marked, **line)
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
            return
        ticks = self._ticks()
        ax.set_xticks(list(ticks), list(ticks.values()))
        for label in ax.get_xticklabels():
            if len(self.stacks) == 1 or (self.codebooks and len(label.get_text()) > 1):
                label.set_rotation(90)
        positions = [*ticks, *(self._x(stack, stack[-1]) for stack in self.stacks)]
        margin = 0.5 if len(self.stacks) == 1 else 0.05
        ax.set_xlim(min(positions) - margin, max(positions) + margin)
        if len(self.stacks) > 1:
            ax.set_xlabel("relative depth", loc="left" if self.codebooks else "center")
        if self.codebooks:
            first = min(self._x(stack, name) for stack in self.stacks for name in stack if is_codebook(name))
            ax.axvspan(first - margin, max(positions) + margin, **_SHADE)
            ax.text(first, 0.01, "codebooks", transform=ax.get_xaxis_transform(), va="bottom", size=7, color="0.35")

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

    def _ticks(self) -> dict[float, str]:
        stack = max(self.stacks, key=len)
        if len(self.stacks) > 1:
            ticks = {_FRONT_END["CNN"]: "CNN", 0: "0", 0.25: "¼", 0.5: "½", 0.75: "¾", 1: "1"}
            named = [name for name in (LATENT, *self.doublings) if any(name in stack for stack in self.stacks)]
            return ticks | {self._x(stack, name): name for name in named}
        blocks = blocks_of(stack)
        step = -(-len(blocks) // _MAX_TICKS)
        hidden = {*blocks, "embeds"} - {stack[0], *blocks[step - 1 :: step]} if step > 1 else set()
        named = [name for name in stack if name in self.doublings or not (is_codebook(name) or name in hidden)]
        return {self._x(stack, name): name for name in named}

    def _position(self, score: Score) -> float:
        return self._x(self.results.models[score.model].layers, score.layer)

    def _x(self, stack: Sequence[str], layer: str) -> float:
        doublings = math.log2(int(layer[1:])) if is_codebook(layer) else None
        if len(self.stacks) == 1:
            encoder = [name for name in stack if not is_codebook(name)]
            return encoder.index(layer) if doublings is None else len(encoder) + 1.5 * doublings
        if doublings is not None:
            return _FIRST_CODEBOOK + _DOUBLING * doublings
        if layer in (blocks := blocks_of(stack)):
            return (blocks.index(layer) + 1) / len(blocks)
        return _FRONT_END.get(layer, _LATENT)
