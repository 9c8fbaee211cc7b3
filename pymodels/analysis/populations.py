"""What a reader must know before taking a mixture's win for two populations."""

import numpy as np

from pymodels.analysis import estimates, ranking
from pymodels.analysis.records import Compared, Record

_CLEAR_DIP, _SURE = 0.05, 0.95  # two humps need a dip of this depth, with this posterior probability
_DEEP_DIP = 0.5  # two normals fitted to one uniform population leave a shallower one


def is_mixture(record: Record) -> bool:
    return not record.is_users and record.family in ("mixtures", "counts") and "upper_share" in record.priors


def caution(compared: Compared) -> str:
    """Two normals also fit one skewed or heavy-tailed population better than one normal does."""
    evidences = ranking.table(compared).log_evidence.dropna()
    if len(evidences) < 2 or not is_mixture((best := compared.fits[evidences.index[0]]).record):
        return ""
    dip = next(variable.values for variable in estimates.variables(best) if variable.name == "dip")
    sentences = []
    if np.mean(dip > _CLEAR_DIP) < _SURE:
        sentences.append("But there is no clear dip between two humps, so this may be one population of another shape.")
    elif np.median(dip) < _DEEP_DIP:
        sentences.append("But the dip between the humps is shallow, as it would be for one flat-topped population.")
    if best.record.family != "counts" and (data := best.record.observations):
        records = [compared.fits[name].record for name in evidences.index]
        tried = {record.noise for record in records if not is_mixture(record)}
        rivals = ["student_t", "lognormal"] if data.y.min() > 0 else ["student_t"]
        if missing := [f"same_mean:{noise}" for noise in rivals if noise not in tried]:
            sentences.append(
                f"One skewed or heavy-tailed population can pass for two: compare with {' and '.join(missing)} too."
            )
    return " ".join(sentences)
