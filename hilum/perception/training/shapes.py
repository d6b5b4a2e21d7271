"""What each kind of lesion looks like. A function gives the brush's picture with one added."""

import numpy as np

from hilum.perception.pyramid.architecture import Floats
from hilum.perception.training.brush import Brush, Map
from hilum.perception.training.lungs import share


def _edge(distance: Floats, width: float) -> Floats:
    return share(0.5 + distance / (2 * width))


def _line(distance: Map, width: Map | float) -> Floats:
    return np.asarray(np.exp(-np.minimum((distance / width) ** 2, 30)), np.float32)


def nodules(b: Brush) -> Map:
    rough, shares = b.noise(b.between(50, 110)) * b.between(0, 0.3), np.zeros_like(b.image)
    for _ in range(b.random.choice([1, 1, 1, 2, 3, 6])):
        radius = b.length(0.007, 0.03)
        ball = b.dome(b.place(), radius, 1.25, rough) ** b.between(0.5, 1)
        shares = np.maximum(shares, ball * (0.14 + 6 * radius) * b.length(0.7, 1.9))
    return b.filled(b.soft(shares, b.between(0.0015, 0.004)))


def mass(b: Brush) -> Map:
    radius = b.length(0.03, 0.1)
    rough = b.noise(b.between(0.7, 1.5) / radius) * b.between(0.03, 0.3)
    ball = b.dome(b.place(0, 0.9), radius, 1.35, rough) ** b.between(0.35, 0.9)
    density = b.between(0.3, 0.95) * (1 + b.between(0, 0.12) * b.vessels())
    return b.filled(b.soft(ball, b.length(0.0015, 0.009)) * density * np.maximum(b.lungs[0].inside, 0.3))


def airspace(b: Brush) -> Map:
    rough = b.noise(b.between(8, 24)) * b.between(0.05, 0.3)
    patch = b.soft(b.dome(b.place(0.1), b.length(0.06, 0.22), 1.5, rough), 0.006) ** b.between(0.8, 1.8)
    texture = 1 + b.between(0, 0.18) * b.noise(b.between(25, 60)) + b.between(0.05, 0.3) * b.vessels()
    return b.filled(share(np.minimum(patch * texture * b.length(0.28, 0.95), 0.9)) * b.lungs[0].inside)


def bands(b: Brush) -> Map:
    shares, (down, across), tilt = np.zeros_like(b.image), b.place(0.65), b.between(-0.6, 0.6)
    for _ in range(b.random.integers(1, 4)):
        at = down + b.between(-0.025, 0.025), across + b.between(-0.03, 0.03)
        along, off = b.axes(at, tilt + b.between(-0.25, 0.25))
        off = off + b.between(-2, 2) * along**2 + b.between(0, 0.004) * b.noise(25)
        taper = share(1 - (along / b.between(0.04, 0.11)) ** 2)
        band = _line(off, b.length(0.003, 0.02) * (0.4 + 0.6 * taper)) * taper * b.between(0.2, 0.55)
        shares = np.maximum(shares, band)
    haze = b.dome((down + 0.02, across), 0.08, 1.3) * b.between(0, 0.25)
    return b.filled((shares + haze) * (1 + 0.15 * b.noise(45) + 0.15 * b.vessels()) * b.lungs[0].inside)


def markings(b: Brush) -> Map:
    if b.random.random() < 0.5:
        region = b.dome(b.mediastinum(0.55)[0], b.between(0.28, 0.45), 1.1)
        region *= sum(lung.inside for lung in b.lungs)
    else:
        region = b.dome(b.place(), b.length(0.09, 0.25), 1.4) * b.lungs[0].inside
    texture = b.vessels() * b.between(0.05, 0.13) + b.noise(b.between(70, 130)) * b.between(0, 0.04)
    return b.filled(np.minimum(region, 1) ** 0.7 * (texture + b.between(0.05, 0.35)))


def rind(b: Brush) -> Map:
    zone = b.zone(b.random.choice([0, 0, b.between(0.1, 0.9)]), b.between(0.15, 0.35))
    depth = (b.between(0.02, 0.045) + b.between(0.001, 0.005) * b.noise(35)) * zone - b.lungs[0].from_wall
    rind = _edge(depth, b.between(0.004, 0.009)) * np.minimum(4 * zone, 1)
    return b.filled(rind * b.lungs[0].inside * b.between(0.25, 0.6))


def pleural_air(b: Brush) -> Map:
    lung = b.lungs[0]
    gap = b.length(0.035, 0.11) * b.zone(b.between(0, 0.25), b.between(0.3, 0.9)) - lung.from_wall
    pleura = _line(gap, 0.003) * b.between(0.04, 0.14)
    collapsed = _line(np.minimum(gap, 0), 0.05) * (1 - _edge(gap, 0.003)) * b.between(0, 0.1)
    air = _edge(gap, 0.003) * b.between(0.05, 0.2)
    return b.filled((pleura + collapsed - air) * share(lung.inside + lung.from_wall * 50 - 1) * lung.inside)


def wall_air(b: Brush) -> Map:
    """Streaks and pockets between the muscles of the chest wall and the neck."""
    lung, height = b.lungs[0], b.random.choice([b.between(-0.2, 0.1), b.between(0, 0.9)])
    layer = _line(lung.from_wall + b.between(0.03, 0.07), b.between(0.02, 0.06))
    slant = lung.outwards * (b.between(20, 65) if height < 0.15 else b.between(-5, 25))
    streaks = b.turned(b.noise(b.between(60, 170), b.between(2, 8)), slant)
    bent = b.holding(streaks).moved(0.004 * b.noise(22), 0.004 * b.noise(22))
    pockets = np.clip(bent * (0.7 + 0.3 * b.noise(30)) + 0.5 * b.noise(35) + b.between(-0.4, 0.4), 0, 1.5)
    edge = 0.5 + lung.outwards * (0.14 + 0.22 * min(1, 3 * max(height + 0.1, 0)))
    near = b.dome((lung.top + height * (lung.bottom - lung.top), edge), b.between(0.12, 0.3), 1.2)
    air = b.soft(pockets, b.between(0.001, 0.003))
    return b.filled(-air * layer * near * b.length(0.2, 0.7) * share(3 * b.image / (b.tissue + 1e-3) - 0.5))


def strands(b: Brush) -> Map:
    """A scar: thin, crooked lines that fan out from a place."""
    shares, (down, across) = np.zeros_like(b.image), b.place(0, b.random.choice([0.25, 1]))
    heading, crooked = b.between(0, np.pi), b.noise(b.between(20, 45))
    for _ in range(b.random.integers(2, 8)):
        at = down + b.between(-0.025, 0.025), across + b.between(-0.025, 0.025)
        along, off = b.axes(at, heading + b.between(-0.6, 0.6))
        taper = share(1 - (along / b.between(0.025, 0.08)) ** 2)
        line = _line(off + b.between(-0.004, 0.004) * crooked, b.length(0.002, 0.006))
        shares = np.maximum(shares, line * taper * b.between(0.15, 0.45))
    haze = b.dome((down, across), 0.06, 1.4) * b.between(0, 0.2)
    return b.filled((shares + haze) * (1 + 0.3 * b.noise(70)) * b.lungs[0].inside)


def fluid(b: Brush) -> Map:
    """An effusion: from a blunted angle to half of the lung, with a meniscus, or a veil where the patient lies."""
    lung = b.lungs[0]
    climb = np.exp(-np.maximum(lung.from_wall, 0) / b.between(0.02, 0.09)) * b.between(0.1, 0.25)
    depth = lung.height - 1 + b.length(0.06, 0.6) - 0.1 + climb + b.between(0, 0.012) * b.noise(14)
    thickness = share(depth / b.length(0.05, 0.5)) ** b.between(0.6, 1.1)
    return b.flooded(b.soft(thickness, 0.003) * b.side() * b.between(0.8, 1))


def base(b: Brush) -> Map:
    """A streaky opacity on the diaphragm."""
    down, across = b.place(0.85)
    rough = b.turned(b.noise(b.between(25, 60), b.between(2, 5)), 90 + b.between(-40, 40)) * b.between(
        0.1, 0.3
    )
    patch = b.soft(b.dome((down + 0.05, across), b.between(0.08, 0.17), 1.2), 0.01)
    texture = 1 + rough + b.between(0.05, 0.25) * b.vessels()
    return b.flooded(share(patch * texture * b.between(0.35, 0.8)) * b.side())


def hernia(b: Brush) -> Map:
    """A rounded stomach behind the heart, often with gas above a level."""
    (_, across), _ = b.mediastinum(0.5)
    radius = b.between(0.05, 0.11)
    at = max(lung.bottom for lung in b.lungs) - b.between(0.7, 1.3) * radius, across + b.between(-0.03, 0.03)
    ball = b.dome(at, radius, 1.2, 0.08 * b.noise(14))
    solid = ball**0.35 * b.between(0.13, 0.32)
    level = _edge(-b.axes(at, 0)[1] - b.between(0, 0.4) * radius, b.length(0.002, 0.015))
    gas = share((ball - b.between(0.15, 0.5)) * 3) * level * b.random.choice([0, b.between(0.2, 0.45)])
    contrast = float((b.tissue - b.image)[b.lungs[0].inside > 0.9].mean())
    change = b.soft(solid - gas, b.between(0.002, 0.005)) * contrast
    return share(b.image + change * np.where(change > 0, share(4 * (1.05 - b.image)), 1))


def _widened(b: Brush, gain: float) -> Map:
    """The heart's borders moved outwards, mostly its apex, while the spine and a full-frame chest's walls stay."""
    (_, spine), _ = b.mediastinum(0.2)
    top, bottom = min(lung.top for lung in b.lungs), max(lung.bottom for lung in b.lungs)
    across, down = b.axes((top + b.between(0.8, 0.95) * (bottom - top), spine), 0)
    apex = 1 if b.mediastinum(0.75)[0][1] > spine else -1
    shift = np.zeros_like(across[:1])
    for side, border, wall in ((apex, b.between(0.2, 0.26), 0.41), (-apex, b.between(0.12, 0.16), 0.36)):
        push = np.interp(side * across[:1], (0.03, border - 0.02, border + 0.02, wall), (0, 1, 1, 0))
        shift += side * push * gain * (1 if side == apex else b.between(0.3, 0.8))
    return b.moved(0, b.soft(shift * _line(down, b.between(0.17, 0.24)), 0.012))


def large_heart(b: Brush) -> Map:
    return _widened(b, b.between(0.045, 0.08))


def other_heart(b: Brush) -> Map:
    return _widened(b, b.between(-0.045, 0.01))


def other_build(b: Brush) -> Map:
    return b.moved(0.012 * b.noise(6), 0.008 * b.noise(7))
