"""A methods paragraph that could go in a paper, and the works that it cites."""

from collections import defaultdict
from pathlib import Path

from pymodels.analysis import checks, naming, ranking, sensitivity, terms, verdicts, wording
from pymodels.analysis.records import Compared, Record, attempt
from pymodels.base import files
from pymodels.models.noises import NOISES
from pymodels.report import computation, priors

_MOST_ODDS = 12  # models whose prior odds are listed


def _model(record: Record, with_noise: bool) -> str:
    noise = f" with {naming.NOISES[record.noise]}" if with_noise and naming.has_noise(record) else ""
    spreads = " with unequal spreads" if record.unequal else ""
    if record.is_users:
        return f"the Stan program {record.name}"
    if record.terms is not None:
        return f"the linear model {record.name}{noise}{spreads}"
    words = naming.model(record, with_noise)
    if record.family == "curves":
        return words if naming.zoo_name(record) else f"the curve {words}{'' if record.differing is not None else noise}"
    return f"{words} ({record.name})" if naming.zoo_name(record) else words


def _models(result: Compared) -> str:
    records, count = [fit.record for fit in result.fits.values()], len(result.log_prior_odds)
    if terms.asks_conditions(result):
        return (
            f"We fitted {naming.curve(records[0])} in {count} versions, one for each subset of its parameters that"
            " could differ between the conditions."
        )
    if result.asks_terms:
        kept = ", with the random terms kept in all" if result.observations and result.observations.units else ""
        smaller = "one sub-model" if count == 2 else f"{count - 1:,} sub-models that respect marginality"
        spreads = " Each group had its own spread." if records[-1].unequal else ""
        return f"We fitted the linear model {list(result.log_prior_odds)[-1]} and its {smaller}{kept}.{spreads}"
    by_noise: dict[str, list[Record]] = defaultdict(list)
    for record in filter(naming.has_noise, records):
        by_noise[record.noise].append(record)
    kinds = {tuple(naming.model(record, with_noise=False) for record in own) for own in by_noise.values()}
    if len(by_noise) > 1 and len(kinds) == 1 and sum(map(len, by_noise.values())) == count > len(by_noise):
        first = [_model(record, with_noise=False) for record in next(iter(by_noise.values()))]
        noises = wording.listed(f"with {naming.NOISES[noise]}" for noise in by_noise)
        return f"We fitted {len(first)} models, each {noises}: {'; '.join(first)}."
    described = [*(_model(record, len(by_noise) > 1) for record in records), *result.failures]
    return f"We fitted {count} models: {'; '.join(described)}." if count > 1 else f"We fitted {described[0]}."


def _likelihood(result: Compared) -> list[str]:
    records, data, sentences = [fit.record for fit in result.fits.values()], result.observations, []
    curves = {naming.shape(one): naming.equation(one) for one in records if one.family == "curves" and not one.is_users}
    if data and (equations := [f"{name} was {text}" for name, text in curves.items() if not text.endswith(name)]):
        sentences.append(f"With y for {data.y_name} and x for {data.x_name}, {'; '.join(equations)}.")
    ours = [record for record in records if naming.has_noise(record)]
    if len(noises := {record.noise for record in ours}) == 1:
        noise = NOISES[noises.pop()]
        link = (
            f", with a {'logit' if noise.has_trials else 'log'} link"
            if noise.is_discrete and ours[0].terms is not None
            else ""
        )
        subject = "The model" if len(records) == 1 else "All models"
        subject = subject if len(ours) == len(records) else wording.listed(record.name for record in ours)
        sentences.append(f"{subject} had {naming.NOISES[noise.name]}{link}.")
    sentences += [f"The likelihood of {one.name} was {'; '.join(one.likelihood)}." for one in records if one.likelihood]
    if data is None:
        return sentences
    if curves and data.units:
        sentences.append(f"Each {data.units[0].name} had its own parameters, which varied around the typical ones.")
    if data.has_limits:
        sentences.append("A censored value entered the likelihood as the probability of lying beyond its limit.")
    if any(record.family == "tables" for record in records):
        sentences.append("The totals of the groups were taken as fixed.")
    if any(record.family in ("sample", "pairs", "proportions") for record in records):
        sentences.append(f"The null value was {wording.exact(data.null_value)}.")
    return sentences


def _odds(result: Compared) -> str:
    odds = result.log_prior_odds
    if len(set(odds.values())) == 1:
        return "All models had equal prior odds."
    usual = max(odds.values(), key=list(odds.values()).count) if len(odds) > _MOST_ODDS else None
    stated = [f"{wording.from_log(value)} for {name}" for name, value in odds.items() if value != usual]
    rest = [] if usual is None else [f"{wording.from_log(usual)} for each other model"]
    return f"The prior odds were {wording.listed(stated + rest)}."


def _bayes_factors(result: Compared) -> list[str]:
    evidences, sentences = ranking.table(result).log_evidence, []
    if lacking := list(evidences.index[evidences.isna()]):
        sentences.append(f"No marginal likelihood could be computed for {wording.listed(lacking)}.")
    if evidences.count() < 2:
        return [*sentences, "No Bayes factor was computed."]
    sentences += ["Marginal likelihoods were compared as Bayes factors (Kass & Raftery 1995).", _odds(result)]
    if verdicts.averaged(result):
        sentences.append("The Bayes factor for a difference was averaged over the models (Maier et al. 2024).")
    if not (terms.matched(result) and verdicts.effects_of(result).log_bf.count()):
        return sentences
    if any(fit.record.differing for fit in result.fits.values()):
        return [
            *sentences,
            "A parameter's Bayes factor set the models in which it differed against those that shared it.",
        ]
    return [
        *sentences,
        "A term's Bayes factor set the models that had it against the same models without it, leaving out those with an"
        " interaction that contained it (matched models).",
    ]


def _afterwards(result: Compared) -> list[str]:
    sentences = ["Estimates are posterior medians with central 95% credible intervals, each under one model."]
    if any((found := attempt(checks.check, fit)[0]) and found.p_value > 0 for fit in result.detailed.values()):
        sentences.append("Fit was checked by testing the residuals against data simulated from the model.")
    widths = sensitivity.for_report(result)[0]
    return [*sentences, verdicts.misfit(result), str(widths or "")]


def paragraph(result: Compared) -> str:
    versions = {name: version for fit in result.fits.values() for name, version in fit.record.versions.items()}
    stan = " ".join(filter(None, ["Stan", versions.get("CmdStan")]))
    sentences = [
        f"We analysed {result.observations or 'the data as given to Stan'}.",
        f"We used pymodels {versions['pymodels']} and {stan} (Carpenter et al. 2017).",
        _models(result),
        result.selection,
        *_likelihood(result),
        *priors.sentences(result),
        *computation.sentences(result),
        *_bayes_factors(result),
        *_afterwards(result),
    ]
    return " ".join(filter(None, sentences))


def references(text: str) -> list[str]:
    entries = (line.split(" | ") for line in files.read_text(Path(__file__).with_name("references.txt")).splitlines())
    return [reference for citation, reference in entries if citation in text]
