"""How often the audit's interval covers the truth, over 1,000 draws of 100 from 2,500 labels.

python -m benchmarks.audit
"""

import numpy as np
from scipy.stats import binom, binomtest

from training.audit import draw_sample, estimate

LABELS, SIZE, DRAWS = 2500, 100, 1000


def main():
    rng = np.random.default_rng(0)
    exact_widths = [np.ptp(binomtest(each, SIZE).proportion_ci()) for each in range(SIZE + 1)]
    designs = {
        "simple": np.zeros(LABELS, int),
        "stratified, 50 equal classes": np.arange(LABELS) * 50 // LABELS,
        "stratified, long tail": np.sort(
            rng.choice(50, LABELS, p=(p := np.geomspace(30, 1, 50)) / p.sum())
        ),
    }
    for name, strata in designs.items():
        for accuracy in (0.70, 0.80, 0.90, 0.95, 0.99):
            # Mistakes are three times as common in the last classes as in the first.
            odds = np.linspace(1, 3, LABELS)
            right = np.ones(LABELS, bool)
            right[rng.choice(LABELS, round((1 - accuracy) * LABELS), False, odds / odds.sum())] = (
                False
            )
            covered, ours = [], []
            for _ in range(DRAWS):
                rows, weights = draw_sample(strata, SIZE, rng)
                found = estimate(weights, right[rows], np.zeros(SIZE, bool))
                covered.append(found.low <= accuracy <= found.high)
                ours.append(found.high - found.low)
            exact = binom.pmf(range(SIZE + 1), SIZE, accuracy) @ exact_widths
            print(
                f"{name}, {accuracy:.0%}: covers {np.mean(covered):.1%}; "
                f"width {np.mean(ours):.3f}, Clopper-Pearson {exact:.3f}"
            )


if __name__ == "__main__":
    main()
