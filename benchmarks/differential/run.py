"""Draws each case on both contestants, and judges the differences."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from benchmarks.contestants import KAZANPY
from benchmarks.differential import tolerances
from benchmarks.differential.case import NO_CHOICES, Case, Choices, Output, Values, spell
from benchmarks.differential.formats import blending, fetching
from benchmarks.differential.fragments import testing
from benchmarks.differential.peer_faults import PEER, PEER_FAULTS, Made, PeerFault
from benchmarks.differential.primitives import assembling, tessellating
from benchmarks.differential.textures import sampling
from benchmarks.report import print_table
from benchmarks.vulkan import Peer, PeerLacksError
from kazanpy import device
from kazanpy.errors import KazanError
from kazanpy.texel.encoding.formats import Numeric

FAMILIES = (
    *[sampling, assembling, blending, testing] * 3,
    *[sampling, assembling, sampling, fetching],
    *[sampling, blending, fetching, tessellating],
)
"""Cases take these in turn."""
AGREE, DIFFER, PEER_FAULT, SKIPPED = OUTCOMES = "agree", "differ", "peer's fault", "skipped"
_STEPS = (-tolerances.EDGE_SHIFT, 0, tolerances.EDGE_SHIFT)
SHIFTS = [(x, y) for x in _STEPS for y in _STEPS if x or y]

Drawer = Callable[[Case], Values | None]
"""Gives None if the contestant lacks a format or a feature."""


def _values(output: Output, resource: device.Image | device.Buffer) -> NDArray[np.float64]:
    if isinstance(resource, device.Buffer):
        return resource.data.view(np.uint64).astype(float).reshape(1, 1, -1, 1)
    layers = range(resource.layers)
    if output.name == "stencil":
        return np.array([resource.texels(0, i, stencil=True)[..., None] for i in layers], float)
    if resource.format.numeric is Numeric.SRGB:  # Its steps are even in the codes.
        plain = resource.format.name.replace("SRGB", "UNORM")
        resource = device.Image(plain, resource.width, resource.height, memory=resource.memory)
    with np.errstate(invalid="ignore"):
        values = np.array([resource.read(0, layer) for layer in layers], float)
    return values[..., :1] if output.name == "depth" else values


@contextmanager
def drawer(name: str) -> Iterator[Drawer]:
    if name == KAZANPY:

        def on_kazanpy(case: Case) -> Values:
            device.submit(case.commands)
            return {each.name: _values(each, each.resource) for each in case.outputs}

        yield on_kazanpy
        return

    with Peer.open(name) as peer:

        def on_peer(case: Case) -> Values | None:
            if not all(peer.supports(*need) for need in case.needs):
                return None
            with peer.scope():
                try:
                    replay = peer.record(case.commands)
                except PeerLacksError:
                    return None
                replay.submit()
                return {
                    each.name: _values(each, replay.read(each.resource)) for each in case.outputs
                }

        yield on_peer


class Recipe(NamedTuple):
    seed: int
    number: int
    forced: Mapping[str, str] = NO_CHOICES

    @property
    def family(self) -> Callable[[Choices], Case]:
        return FAMILIES[self.number % len(FAMILIES)]

    def forcing(self, choices: Mapping[str, str]) -> "Recipe":
        return self._replace(forced={**self.forced, **choices})

    def build(
        self, shift: tuple[float, float] = (0, 0), vertices: int | None = None
    ) -> tuple[Case, dict[str, Any]]:
        """A new case, since drawing may change one, and its choices. It may be moved by some
        pixels, and cut short after some vertices."""
        choose = Choices(self.seed, self.number, self.forced)
        case = self.family(choose)
        for draw in (draw for each in case.commands for draw in getattr(each, "draws", ())):
            if any(shift):
                moved = np.array(shift, np.float32).tobytes()
                draw.push_constants = moved + draw.push_constants[len(moved) :]
            if vertices is not None:
                draw.count, draw.indirect = min(draw.count, vertices), None
                vertices -= draw.count
        return case, {"family": self.family.__name__, **choose.made}


def beyond_tolerance(
    output: Output, ours: NDArray[Any], theirs: list[NDArray[Any]]
) -> NDArray[Any]:
    """The pixels that are outside the range of `theirs` by more than the tolerance."""
    exact = isinstance(output.resource, device.Buffer) or output.name == "stencil"
    format = None if exact else getattr(output.resource, "format", None)
    with np.errstate(invalid="ignore"):
        slack = tolerances.allowance(output.tolerance, format, theirs[0])
        low, high = np.min(theirs, axis=0), np.max(theirs, axis=0)
        slack += (high - low) * tolerances.EDGE_SPREAD
        within = (ours >= low - slack) & (ours <= high + slack)
    same = (ours == theirs[0]) | (np.isnan(ours) & np.isnan(theirs[0]))
    wrong: NDArray[Any] = ~(within | same).all(axis=-1)
    return wrong


class Verdict(NamedTuple):
    outcome: str
    notes: Sequence[str] = ()
    """The differences, or the names of the peer's faults."""


def judge(
    recipe: Recipe,
    subject: Drawer,
    reference: Drawer,
    known: Sequence[PeerFault] = (),
    pictures: Path | None = None,
) -> Verdict:
    case, choices = recipe.build()
    if (theirs := reference(case)) is None:
        return Verdict(SKIPPED)
    try:
        ours = subject(recipe.build()[0])
    except KazanError as error:
        return Verdict(DIFFER, [f"{type(error).__name__}: {error}"])
    if ours is None:
        return Verdict(SKIPPED)

    made = defaultdict(lambda: None, choices)

    def differences(faults: Sequence[PeerFault]) -> dict[str, NDArray[Any]]:
        def compare(references: list[Values]) -> dict[str, NDArray[Any]]:
            masks = {
                o.name: beyond_tolerance(o, ours[o.name], [r[o.name] for r in references])
                for o in case.outputs
            }
            lost = sum(each.lost_pixels for each in faults)
            return {name: mask for name, mask in masks.items() if mask.sum() > lost}

        mended = partial(_mended, reference, faults, made, ours, recipe)
        unmoved = mended((0, 0)) if faults else theirs
        wrong = compare([unmoved])
        return compare([unmoved, *map(mended, SHIFTS)]) if wrong and case.free_edges else wrong

    if not (wrong := differences([])):
        return Verdict(AGREE)
    if pictures:
        for name, mask in wrong.items():
            _save(pictures / f"{recipe.number}-{name}.png", ours[name], theirs[name], mask)
    faults = [each for each in known if each.applies(made)]
    for blamed in (some for n in range(len(faults)) for some in combinations(faults, n + 1)):
        if differences(blamed):
            continue
        detours = {name: value for each in blamed for name, value in each.detour.items()}
        others = [each for each in known if each not in blamed or not each.detour]
        around = recipe.forcing(detours)
        if not detours or judge(around, subject, reference, others).outcome in (AGREE, PEER_FAULT):
            return Verdict(PEER_FAULT, sorted({each.name for each in blamed}))
    return Verdict(DIFFER, [_describe(n, ours[n], theirs[n], mask) for n, mask in wrong.items()])


def _mended(
    reference: Drawer,
    faults: Sequence[PeerFault],
    made: Made,
    ours: Values,
    recipe: Recipe,
    shift: tuple[float, float],
    limit: int | None = None,
) -> Values:
    """The reference's values without these faults. Each mends what those before it give."""
    if not faults:
        values = reference(recipe.build(shift, limit)[0])
        assert values is not None
        return values

    def redraw(
        forced: Mapping[str, str] = NO_CHOICES, *, down: int = 0, vertices: int | None = None
    ) -> Values:
        moved, cut = (shift[0], shift[1] + down), limit if vertices is None else vertices
        return _mended(reference, faults[:-1], made, ours, recipe.forcing(forced), moved, cut)

    return faults[-1].mend(redraw, made, ours)


def _describe(name: str, ours: NDArray[Any], theirs: NDArray[Any], wrong: NDArray[Any]) -> str:
    with np.errstate(invalid="ignore"):
        gaps = np.where(wrong, np.nan_to_num(abs(ours - theirs), nan=np.inf).max(axis=-1), -1)
    layer, y, x = worst = np.unravel_index(gaps.argmax(), gaps.shape)
    one, other = (" ".join(f"{value:.6g}" for value in each[worst]) for each in (ours, theirs))
    return f"{name}: {wrong.sum()} differ; at ({x}, {y}, {layer}) is [{one}], not [{other}]"


def _save(path: Path, ours: NDArray[Any], theirs: NDArray[Any], wrong: NDArray[Any]) -> None:
    """Side by side: the subject, the reference and where they differ. Layers go down."""
    both = np.nan_to_num(np.concatenate([ours, theirs], axis=2)[..., :3], posinf=0, neginf=0)
    both = (both - both.min()) / (np.ptp(both) or 1)
    panels = [np.broadcast_to(each, (*each.shape[:3], 3)) for each in (both, wrong[..., None])]
    pixels = np.concatenate(np.concatenate(panels, axis=2)).repeat(4, 0).repeat(4, 1)
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(np.rint(255 * pixels).astype(np.uint8)).save(path)


def run(
    subject: str, reference: str, recipes: Iterable[Recipe], pictures: Path | None = None
) -> dict[str, Any]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    faults, differing = Counter[str](), []
    known = PEER_FAULTS if reference.startswith(PEER) else ()
    with drawer(subject) as ours, drawer(reference) as theirs:
        for recipe in recipes:
            outcome, notes = judge(recipe, ours, theirs, known, pictures)
            counts[recipe.family.__name__][outcome] += 1
            if outcome == PEER_FAULT:
                faults.update(notes)
            if outcome == DIFFER:
                differing.append(recipe.number)
                state = " ".join(f"{k}={spell(v)}" for k, v in recipe.build()[1].items())
                print(f"case {recipe.number}: {state}", *notes, sep="\n  ", flush=True)
    counts["all"] = sum(counts.values(), Counter())
    rows = [[family, *(str(row[each]) for each in OUTCOMES)] for family, row in counts.items()]
    print_table(f"Cases on {subject}, against {reference}", ["family", *OUTCOMES], rows)
    if faults:
        rows = [[name, str(count)] for name, count in faults.most_common()]
        print_table(f"Known faults of {reference}", ["fault", "cases"], rows)
    return {"counts": dict(counts), "peer_faults": faults, "differing": differing}
