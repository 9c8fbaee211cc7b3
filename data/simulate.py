"""Write the two simulated stand-ins. Usage: python data/simulate.py [FOLDER]"""

import sys
from itertools import zip_longest
from pathlib import Path

import numpy as np
from scipy import interpolate, special

# Genotype, method, n, mean and sd of the gradient widths of Reeves, Trisnadi et al. (2012), Fig. 1F.
GRADIENTS = [
    ("wt", "wholemounts", 24, 0.145279167, 0.019058833),
    ("wt", "cross-sections", 152, 0.148457895, 0.016140954),
    ("dl1/+; dl-venus/+", "anti-Dorsal", 29, 0.160489655, 0.010804971),
    ("dl1/+; dl-venus/+", "anti-Venus", 29, 0.173031034, 0.008742307),
    ("dl1/+; dl-venus/+", "Venus (live)", 3, 0.170800000, 0.004357752),
    ("dl1/+; dl-gfp/+", "anti-Dorsal", 20, 0.198300000, 0.024467938),
    ("dl1/+; dl-gfp/+", "anti-GFP", 20, 0.226120000, 0.024663559),
    ("dl1/+; dl-gfp/+", "GFP (live)", 6, 0.218783333, 0.021052355),
]
CORRELATION = 0.819243533  # of the third and fourth columns, which are the same embryos

# Percentiles of the 670 droplet diameters of Good et al. (2013), and the scaling law's fit to their spindles.
DIAMETERS = {0: 27.1, 1: 31.9, 10: 39.2, 25: 45.6, 50: 57.9, 75: 69.1, 90: 73.2, 99: 140.0, 100: 221.4}
# Made up: the percentiles leave open how the crowd near 70 µm thins out. Here it halves every few µm at first.
TAPER = {93: 75.0, 95: 77.2, 96.5: 81.0, 98: 95.0}
DROPLETS, PHI, GAMMA, SIGMA = 670, 38.247, 0.860, 3.755
RESOLUTION = 0.3  # in µm. Several droplets share each diameter, as they do in the measurements


def standardised(values: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """With mean 0 and sd 1, and uncorrelated with the others."""
    design = np.column_stack([np.ones(len(values)), *others])
    residuals = values - design @ np.linalg.lstsq(design, values)[0]
    return residuals / residuals.std(ddof=1)


def gradients(rng: np.random.Generator) -> list[str]:
    scores = [standardised(rng.normal(size=n)) for _, _, n, _, _ in GRADIENTS]
    scores[3] = CORRELATION * scores[2] + np.sqrt(1 - CORRELATION**2) * standardised(scores[3], scores[2])
    columns = [
        [f"{mean + sd * z:.10f}" for z in column] for (*_, mean, sd), column in zip(GRADIENTS, scores, strict=True)
    ]
    return [
        "# SIMULATED DATA, not measurements: widths of the Dorsal gradient, drawn from normal distributions",
        "# and scaled to each group's n, mean and sd in Reeves, Trisnadi et al., Dev. Cell 22:544 (2012), Fig. 1F.",
        *(",".join(group[part] for group in GRADIENTS) for part in (0, 1)),
        *(",".join(row) for row in zip_longest(*columns, fillvalue="")),
    ]


def spindles(rng: np.random.Generator) -> list[str]:
    # A smooth curve through the percentiles, so that the droplets neither pile up nor stop at any of them.
    ranks, diameters = zip(*sorted((DIAMETERS | TAPER).items()), strict=True)
    log_quantile = interpolate.PchipInterpolator(ranks, np.log(diameters))
    d = (np.exp(log_quantile(np.linspace(0, 100, DROPLETS))) / RESOLUTION).round() * RESOLUTION
    law = GAMMA * d / np.cbrt(1 + (GAMMA * d / PHI) ** 3)
    # Each ten neighbours get one value from each decile, so that chance puts no pattern along d into the example.
    deciles = rng.permuted(np.tile(np.arange(10), (DROPLETS // 10, 1)), axis=1).ravel()
    noise = special.ndtri((deciles + rng.random(DROPLETS)) / 10)
    share = (law / PHI) ** 3  # noise that is orthogonal to the law's two derivatives leaves its fit in place
    noise = standardised(noise, law * share, law * (1 - share))
    length = law + SIGMA * np.sqrt(DROPLETS / (DROPLETS - 1)) * noise
    width = length * rng.normal(0.4, 0.05, DROPLETS)
    columns = zip(d, np.pi / 6 * d**3 * 1e-9, length, width, np.pi / 4 * length * width, strict=True)
    return [
        "# SIMULATED DATA, not measurements: spindle lengths drawn around the scaling law, at droplet diameters that",
        "# follow those of Good et al., Science 342:856 (2013). Widths and areas are made up, to fill the layout.",
        "Droplet Diameter (um),Droplet Volume (uL),Spindle Length (um),Spindle Width (um),Spindle Area (um2)",
        *("{:.1f},{:.1E},{:.1f},{:.1f},{:.1f}".format(*row) for row in columns),
    ]


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    for make in (gradients, spindles):
        lines = make(np.random.default_rng(1))
        (folder / f"{make.__name__}_simulated.csv").write_text("\n".join(lines) + "\n", newline="\r\n")
