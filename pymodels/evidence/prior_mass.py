"""The integral of a prior as it was written: by quadrature where it factorises, by bridge sampling where not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pymodels.base.arrays import Floats, Gradient, Ints, LogDensity
from pymodels.base.errors import Refusal
from pymodels.base.names import quoted
from pymodels.evidence import gaussian, quadrature, repeated, structure
from pymodels.evidence.bridge import Effort, Integral, bridge

DRAWS = 2000  # from the prior, which come with its mass
_NUMBERS_HELD = 4_000_000  # in those draws, or in a batch of points
_LEAST_DRAWS = 256  # however many parameters there are
_LONG_PARAMETER = 100  # entries, from which one of a large prior is tried as a whole
_MOST_DOUBT = 0.05  # of an axis's mass; a larger error comes from a tail that may never fade
_MANY = 10  # entries of one parameter
_POINTS = 200  # enough to show each coordinate's scale
_MOST_LEVELS = 6  # of a hierarchy, each undone in one pass
_MOST_LINK_WORK = 1e6  # links times dimensions, above which suspected links are kept untested
_LEAST_SPACINGS = 1e3  # of floating point in an axis's scale, so that steps along it keep three digits

# Checking that the prior is the product of its parts
_WALL_DRAWS = 64  # at which a wall must stand in the same place
_LOG_REACH = 8  # from the base point; further out on a log or logit scale, rounding can break an exact product
_RAW_SCALE, _RAW_REACH = 2, 1000  # a wider coordinate is on no such scale, and may go out this many times its width
_PRODUCT_EVALUATIONS, _FEWEST_DRAWS = 4000, 8  # shared among the parts, and the least for each
_PRODUCT_RTOL, _PRODUCT_ATOL = 1e-7, 1e-3  # of the log density: rounding, and what no evidence would show


@dataclass(frozen=True)
class WrittenPrior:
    """An unnormalised density on the unconstrained scale."""

    log_density: LogDensity
    gradient: Gradient
    labels: Sequence[str]  # the parameter of each coordinate
    sample: Callable[[Ints], Floats]  # MCMC draws (chain, draw, coordinate) that have converged in these coordinates
    values: Callable[[Floats], Floats] = lambda points: points  # each coordinate on its parameter's own scale
    faithful: quadrature.Faithful = lambda points: abs(points).max(axis=1) < 1e100

    def names(self, coordinates: Ints) -> str:
        return quoted(dict.fromkeys(self.labels[index] for index in coordinates))

    def part(self, coordinates: Ints, point: Floats) -> WrittenPrior:
        """Some coordinates, with the others held at a point."""

        def batched(function: Callable[[Floats], np.ndarray]) -> Callable[[Floats], np.ndarray]:
            def restricted(points: Floats) -> np.ndarray:
                batches = np.array_split(points, 1 + len(points) * len(point) // _NUMBERS_HELD)
                return np.concatenate([function(_embedded(batch, point, coordinates)) for batch in batches])

            return restricted

        def gradient(points: Floats) -> tuple[Floats, Floats]:
            both = batched(lambda full: np.column_stack(self.gradient(full))[:, np.append(0, 1 + coordinates)])(points)
            return both[:, 0], both[:, 1:]

        return WrittenPrior(
            batched(self.log_density),
            gradient,
            [self.labels[index] for index in coordinates],
            lambda block: self.sample(coordinates[block])[:, :, coordinates],
            batched(lambda full: self.values(full)[:, coordinates]),
            batched(self.faithful),
        )


@dataclass(frozen=True)
class PriorMass:
    integral: Integral
    draws: Floats
    is_rough: bool = False  # a hierarchy's lower levels were drawn at fixed parents, so the draws only show its extent


def draw_count(dimension: int) -> int:
    return min(DRAWS, max(_LEAST_DRAWS, _NUMBERS_HELD // dimension))


def improper(names: str) -> Refusal:
    return Refusal(
        f"The prior of {names} is missing or improper: it has no finite integral, so the evidence does not exist."
        " Give it a proper prior, in the file or with priors= (--prior). If all the models share it, as_written=True"
        " (--as-written) gives their Bayes factors."
    )


def check_ends(
    log_density: LogDensity, faithful: quadrature.Faithful, labels: Sequence[str], axes: quadrature.Axes, which: Ints
) -> quadrature.Ends:
    """An axis along which the density does not fade makes the whole prior improper, however it is coupled."""
    beyond = quadrature.ends(log_density, faithful, axes, which)
    if (endless := which[~(beyond.log_mass < np.inf).all(axis=1)]).size:
        raise improper(quoted(dict.fromkeys(labels[index] for index in endless.tolist())))
    return beyond


def _within(gradient: Gradient, base: Floats, block: Ints) -> Gradient:
    def restricted(points: Floats) -> tuple[Floats, Floats]:
        heights, slopes = gradient(_embedded(points, base, block))
        return heights, slopes[:, block]

    return restricted


def _embedded(points: Floats, base: Floats, block: Ints) -> Floats:
    full = np.tile(base, (len(points), 1))
    full[:, block] = points
    return full


def _block(
    prior: WrittenPrior,
    log_density: LogDensity,
    base: Floats,
    block: Ints,
    draws: Floats,
    rng: np.random.Generator,
    effort: Effort,
) -> Integral:
    """The integral over some coordinates, with the others held at the base point."""

    gradient = _within(prior.gradient, base, block) if log_density is prior.log_density else None
    try:
        return bridge(lambda part: log_density(_embedded(part, base, block)), draws[:, :, block], rng, effort, gradient)
    except Refusal as refusal:
        raise Refusal(f"The mass of the prior of {prior.names(block)} cannot be established. {refusal}") from None


def _factorises(
    log_density: LogDensity, base: Floats, groups: list[Ints], draws: Floats, walls: dict[int, Floats], scale: Floats
) -> bool:
    """Gradients do not show a reject() or an `if` that ties parameters together; draws and walls do."""
    for axis, positions in walls.items():
        beyond = np.repeat(draws[:_WALL_DRAWS], len(positions), axis=0)
        beyond[:, axis] = np.tile(positions, _WALL_DRAWS)
        if np.isfinite(log_density(beyond)).any():
            return False
    reach = np.where(scale > _RAW_SCALE, _RAW_REACH * scale, _LOG_REACH)
    near = np.where(abs(draws - base) < reach, draws, base)
    if not np.isfinite(log_density(near)).all():
        return False
    near = near[: max(_FEWEST_DRAWS, _PRODUCT_EVALUATIONS // len(groups))]
    at_base = log_density(base[None])[0]
    expected = np.full(len(near), at_base)
    parts = np.tile(base, (len(groups), len(near), 1))
    for part, group in zip(parts, groups, strict=True):
        part[:, group] = near[:, group]
    expected += (log_density(parts.reshape(-1, len(base))).reshape(len(groups), -1) - at_base).sum(axis=0)
    return bool(np.allclose(log_density(near), expected, rtol=_PRODUCT_RTOL, atol=_PRODUCT_ATOL))


def measure(prior: WrittenPrior, points: Floats, rng: np.random.Generator, effort: Effort) -> PriorMass:
    """`points` lie where the prior is positive, and show each coordinate's scale: posterior draws serve."""
    with np.errstate(all="ignore"):
        points = points[rng.permutation(len(points))[:_POINTS]]
        if points.shape[1] > gaussian.LONG and (found := _by_long_parameters(prior, points, rng, effort)):
            return found
        if points.shape[1] > gaussian.MOST_DENSE:
            names, counts = np.unique(prior.labels, return_counts=True)
            raise Refusal(
                f"The prior of {quoted([str(names[counts.argmax()])])} is too large to be measured or drawn from as it"
                f" is written. Above {gaussian.MOST_DENSE:,} parameters, give a long one a single statement with one"
                " of Stan's densities, or vouch for the density with as_written=True (--as-written)."
            )
        return _measure(prior, points, rng, effort)


def _as_whole(prior: WrittenPrior, points: Floats, rng: np.random.Generator, count: int) -> PriorMass | None:
    if normal := gaussian.recognise_banded(prior.gradient, points[0], rng):
        return PriorMass(Integral(normal.log_mass, 0.0), normal.draws(count, rng))
    if alike := repeated.recognise(prior.log_density, prior.gradient, prior.faithful, points, rng):
        return PriorMass(Integral(alike.log_mass, alike.se), alike.draws(count, rng))
    return None


def _by_long_parameters(
    prior: WrittenPrior, points: Floats, rng: np.random.Generator, effort: Effort
) -> PriorMass | None:
    """Each long parameter that depends on no other is integrated as a whole, and then the few that are left."""
    base, labels, count = points[0], np.array(prior.labels), draw_count(points.shape[1])
    parts: list[tuple[Ints, PriorMass]] = []
    is_left = np.ones(len(base), bool)
    for name in dict.fromkeys(prior.labels):
        inside = labels == name
        if inside.sum() < _LONG_PARAMETER or not structure.moves_alone(
            prior.gradient, points, np.array([inside, ~inside])
        ):
            continue
        block = np.flatnonzero(inside)
        if found := _as_whole(prior.part(block, base), points[:, block], rng, count):
            parts.append((block, found))
            is_left[block] = False
    if not parts:
        return None
    if (rest := np.flatnonzero(is_left)).size:
        parts.append((rest, measure(prior.part(rest, base), points[:, rest], rng, effort)))
    draws = np.empty((count, len(base)))
    for block, found in parts:
        draws[:, block] = found.draws[:count]
    if not _factorises(
        prior.log_density, base, [block for block, _ in parts], draws[:_WALL_DRAWS], {}, points.std(axis=0)
    ):
        return None
    log_mass = sum(found.integral.log_value for _, found in parts) - (len(parts) - 1) * prior.log_density(base[None])[0]
    return PriorMass(Integral(float(log_mass), sum(found.integral.se for _, found in parts)), draws)


def _normal_blocks(
    prior: WrittenPrior, base: Floats, links: np.ndarray, rng: np.random.Generator
) -> list[tuple[Ints, gaussian.Gaussian]]:
    """The groups of coordinates that are jointly normal. Many single ones are tried as one group, which is quicker."""
    groups = structure.components(links)
    blocks = [group for group in groups if len(group) > 1]
    alone = np.array([group[0] for group in groups if len(group) == 1], dtype=np.int64)
    labels = np.array(prior.labels)[alone]
    blocks += [block for name in dict.fromkeys(labels) if len(block := alone[labels == name]) > _MANY]
    tried = ((block, gaussian.recognise(_within(prior.gradient, base, block), base[block], rng)) for block in blocks)
    return [(block, normal) for block, normal in tried if normal]


def _measure(prior: WrittenPrior, points: Floats, rng: np.random.Generator, effort: Effort) -> PriorMass:
    log_density, d = prior.log_density, points.shape[1]
    links = structure.links_by_gradient(prior.gradient, points)
    normals = _normal_blocks(prior, points[0], links, rng)
    original_height = log_density(points[:1])[0]
    is_normal = np.isin(np.arange(d), [axis for block, _ in normals for axis in block])
    links[is_normal] = links[:, is_normal] = False
    changes: list[structure.Uncentring] = []
    for _ in range(_MOST_LEVELS):
        if not (change := structure.uncentre(log_density, prior.values, points, links, rng)):
            break
        changes.append(change)
        log_density, points = change.wrap(log_density), change.inverse(points)
        # Parents that shared a leaf may now depend on each other, and the leaves on nothing.
        links |= links[:, change.leaves].astype(float) @ links[change.leaves].astype(float) > 0
        links[change.leaves] = links[:, change.leaves] = links[np.diag_indices(d)] = False
        if links.sum() * d < _MOST_LINK_WORK:
            links = structure.links_by_value(log_density, points, links)
    base = points[0].copy()
    for change in changes:
        base[change.leaves] = 0
    axes = quadrature.Axes(base, np.maximum(points.std(axis=0), _LEAST_SPACINGS * np.spacing(abs(base))))

    beyond = check_ends(log_density, prior.faithful, prior.labels, axes, np.arange(d))
    groups = [group for group in structure.components(links) if not is_normal[group[0]]]
    alone = np.array([group[0] for group in groups if len(group) == 1], dtype=np.int64)
    blocks = [group for group in groups if len(group) > 1]
    own_ends = quadrature.Ends(beyond.reach[alone], beyond.log_mass[alone], beyond.log_doubt[alone])
    lines = quadrature.integrate(log_density, axes, alone, own_ends) if len(alone) else []
    if doubtful := [axis for axis, line in zip(alone, lines, strict=True) if not line.se < _MOST_DOUBT]:
        raise improper(prior.names(np.array(doubtful)))
    chains = prior.sample(np.concatenate(blocks)) if blocks else np.tile(base, (1, DRAWS, 1))
    draws = rng.permutation(chains.reshape(-1, d))[:DRAWS]
    for axis, line in zip(alone, lines, strict=True):
        draws[:, axis] = line.quantile(rng.random(len(draws)))
    for block, normal in normals:
        draws[:, block] = normal.draws(len(draws), rng)
        groups.append(block)

    walls = {axis: line.walls for axis, line in zip(alone, lines, strict=True) if len(line.walls)}
    if len(groups) > 1 and not _factorises(log_density, base, groups, draws, walls, axes.scale):
        chains = prior.sample(np.arange(d))
        whole = _block(prior, prior.log_density, base, np.arange(d), chains, rng, effort)
        return PriorMass(whole, rng.permutation(chains.reshape(-1, d))[:DRAWS])

    parts = [Integral(line.log_mass, line.se) for line in lines]
    parts += [_block(prior, log_density, base, block, chains, rng, effort) for block in blocks]
    moved = log_density(base[None])[0] - original_height  # uncentring moves the base point
    parts += [Integral(normal.log_mass + moved, 0.0) for _, normal in normals]
    log_mass = sum(part.log_value for part in parts) - (len(parts) - 1) * log_density(base[None])[0]
    for change in reversed(changes):
        draws = change.forward(draws)[0]
    # The errors of quadrature are not random, and those of similar axes add up.
    se = np.linalg.norm([sum(line.se for line in lines), *(part.se for part in parts[len(lines) :])])
    return PriorMass(Integral(float(log_mass), float(se)), draws)
