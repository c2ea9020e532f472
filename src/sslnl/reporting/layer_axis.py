"""Curves over layers, for models of one depth or of several."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.lines import Line2D

from sslnl.encoders.layer_names import blocks_of, is_codebook
from sslnl.reporting.style import LETTER, model_styles, with_intervals
from sslnl.results.records import Results, Score

# On the axis of relative depth:
_FRONT_END = {"CNN": -0.2, "embeds": 0.0}
_LATENT, _FIRST_CODEBOOK, _DOUBLING = 1.2, 1.4, 0.16  # the last is the step from Qk to Q2k
_CROWDED = 12  # codebooks, past which only some get a marker
_BESIDE_AXES = 0.45  # inches of a panel that its y axis takes
_RING: dict[str, Any] = {
    "marker": "o",
    "markersize": 5.5,
    "fillstyle": "none",
    "markeredgewidth": 0.7,
    "clip_on": False,
}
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
            caption += (
                " The models differ in depth, so block i of n stands at i / n. 0 is the first block's input, and "
            )
            caption += "CNN lies left of it."
        if self.codebooks:
            what = (
                "the codes of a codec's k-th codebook alone" if of_codes else "the sum of a codec's first k codebooks"
            )
            caption += f" In the shade, Qk is {what}; latent is what the codebooks quantise."
        return caption

    def model_entries(self) -> list[tuple[Artist, str]]:
        return [(Line2D([], [], markersize=3, **self._line(model)), name) for model, name in self.results.names.items()]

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
        x = list(map(self.position, curve))
        is_crowded = sum(is_codebook(one.layer) for one in curve) > _CROWDED
        marked = [not (is_crowded and is_codebook(one.layer)) or one.layer in self.doublings for one in curve]
        ax.plot(x, score, markersize=2, markevery=marked, **line)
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
            ax.plot(list(map(self.position, scores)), y, **look)

    def name_best(self, ax: Axes, scores: Sequence[Score], inches: float) -> None:
        """A ring around each of these, and its layer's name above the curves. `inches` is the panel's width."""
        scores = [score for score in scores if not self._is_flat(score.model)]
        low, high = self._limits() if scores else (0, 1)
        taken: list[list[tuple[float, float]]] = []  # on each line of names
        for score in scores:
            colour, x = self.styles[score.model]["color"], self.position(score)
            ax.plot(x, score.estimate.score, color=colour, **_RING)
            half = (len(score.layer) + 0.6) * LETTER / 2 / max(0.3, inches - _BESIDE_AXES) * (high - low)
            centre = min(max(x, low + half), high - half)
            free = (i for i, line in enumerate(taken) if all(abs(centre - c) >= half + h for c, h in line))
            if (line := next(free, len(taken))) == len(taken):
                taken.append([])
            taken[line].append((centre, half))
            place: dict[str, Any] = {
                "xycoords": ax.get_xaxis_transform(),
                "xytext": (0, 1 + 7.5 * line),
                "textcoords": "offset points",
            }
            ax.annotate(score.layer, (centre, 1), color=colour, ha="center", va="bottom", **place)
        ax.set_title(ax.get_title(), pad=4 + 7.5 * len(taken))

    def finish(self, ax: Axes, inches: float) -> None:
        """`inches` is the panel's width. Every layer has a tick, and as many as fit have a name."""
        ax.use_sticky_edges = False
        if not ax.collections or not isinstance(ax.collections[0], QuadMesh):
            ax.locator_params(axis="y", nbins=4)
            ax.grid(axis="y", linewidth=0.4, alpha=0.4)
        if not self.stacks:
            ax.set_xticks([])
            return
        low, high = self._limits()
        per_letter = LETTER / max(0.3, inches - _BESIDE_AXES) * (high - low)
        named: dict[float, str] = {}
        for x, name in self._ticks():
            if all(abs(x - at) >= (len(name) + len(other) + 1.6) / 2 * per_letter for at, other in named.items()):
                named[x] = name
        ax.set_xticks(sorted(named), [named[x] for x in sorted(named)])
        if len(self.stacks) == 1:
            (stack,) = self.stacks
            ax.set_xticks([self._x(stack, name) for name in stack if not is_codebook(name)], minor=True)
        else:
            ax.set_xlabel("relative depth")
        ax.set_xlim(low, high)
        if self.codebooks:
            first = min(self._x(stack, name) for stack in self.stacks for name in stack if is_codebook(name))
            ax.axvspan(first - self._margin, high, **_SHADE)

    def edges(self, curve: list[Score]) -> list[float]:
        """Of the cells of one model's row in a heat map."""
        if self._is_flat(curve[0].model):
            return list(self._limits() if self.stacks else (0, 1))
        x = np.array(list(map(self.position, curve)))
        return [x[0] - self._margin, *((x[1:] + x[:-1]) / 2), x[-1] + self._margin]

    @property
    def _margin(self) -> float:
        return 0.5 if len(self.stacks) == 1 else 0.05

    def _limits(self) -> tuple[float, float]:
        ends = [self._x(stack, name) for stack in self.stacks for name in (stack[0], stack[-1])]
        return min(ends) - self._margin, max(ends) + self._margin

    def _is_flat(self, model: str) -> bool:
        return len(self.results.models[model].layers) == 1

    def _line(self, model: str) -> dict[str, Any]:
        return {**self.styles[model], "linewidth": 0.9, **({"marker": ""} if self._is_flat(model) else {})}

    def _ticks(self) -> list[tuple[float, str]]:
        """Those that matter most come first."""
        stack = max(self.stacks, key=len)
        codebooks = [(self._x(stack, name), name) for name in (*self.doublings[-1:], *self.doublings)]
        if len(self.stacks) > 1:
            return [(0, "0"), (1, "1"), (0.5, "½"), *codebooks, (_FRONT_END["CNN"], "CNN"), (0.25, "¼"), (0.75, "¾")]
        blocks = blocks_of(stack)
        steps = [step for step in range(len(blocks), 0, -1) if len(blocks) % step == 0 and step & (step - 1) == 0]
        names = [*blocks[-1:], stack[0], *(name for step in steps for name in blocks[step - 1 :: step])]
        others = [name for name in stack if not is_codebook(name) and name not in blocks]
        return [(self._x(stack, name), name) for name in names] + codebooks + [(self._x(stack, n), n) for n in others]

    def position(self, score: Score) -> float:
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
