"""How often a 24-layer model is said to beat a one-layer model that is as good as its best layer. Simulated.

python benchmarks/false_leads.py [REPEATS]
"""

import sys

import numpy as np

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.intervals import difference, jackknife
from sslnl.evaluate_metrics.leads import BestLayer

SPEAKERS = (3, 10, 30, 100)
HANDICAPS = {  # of each layer, in standard errors
    "24 tied layers": np.zeros(24),
    "4 tied, 20 far worse": np.repeat([0, 20], [4, 20]),
    "2 tied, 22 far worse": np.repeat([0, 20], [2, 22]),
    "a smooth hill": (np.arange(24) - 12) ** 2 / 10,
}


def mean_of(values: np.ndarray) -> Estimate:
    return jackknife(values.mean(), (values.sum() - values) / (len(values) - 1), range(len(values)), n_items=1)


def false_leads(handicaps: np.ndarray, n: int, rng: np.random.Generator) -> tuple[bool, bool]:
    """By sslnl's rule, and by the plain paired t-test at the best layer."""
    deep = BestLayer.of([mean_of(rng.normal(-handicap / np.sqrt(n), size=n)) for handicap in handicaps])
    shallow = BestLayer.of([mean_of(rng.normal(size=n))])
    return deep.minus(shallow)[0].ci_low > 0, difference(deep.estimate, shallow.estimate).ci_low > 0


if __name__ == "__main__":
    rng, repeats = np.random.default_rng(0), int(sys.argv[1]) if sys.argv[1:] else 4000
    for name, handicaps in HANDICAPS.items():
        rates = (np.mean([false_leads(handicaps, n, rng) for _ in range(repeats)], axis=0) for n in SPEAKERS)
        print(f"| {name} | " + " | ".join(f"{ours:.1%} ({plain:.0%})" for ours, plain in rates) + " |", flush=True)
