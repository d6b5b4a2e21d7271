"""Pictures to fit the guard on: frontal views as other hospitals take them, and imitations of the rest.

No real lateral view, CT slice or limb could be had under terms that allow it. The imitations are drawn, and
carry the fine texture of real radiographs, so that only their layout gives them away. Every function takes
one or two real frontal views, square and in 0..1, and a NumPy generator.
"""

import cv2
import numpy as np

from hilum.perception.training.augmentation import Augmentation

SIDE = 160
V, U = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j].astype(np.float32)
VARIED = Augmentation(
    degrees=15, shift=0.1, zoom=0.25, aspect=0.3, gamma=0.6, sharpness=1, noise=0.03, mirror=True
)


def blur(image, sigma):
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma)


def crop(image, left, top, right, bottom):
    left, top, right, bottom = (int(np.clip(edge, 0, 1) * len(image)) for edge in (left, top, right, bottom))
    return cv2.resize(image[top:bottom, left:right], (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def field(random, cells):
    """Smooth noise of unit spread."""
    coarse = random.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def bend(image, random, amount):
    across, down = ((axis + 1 + amount * field(random, 4)) * (SIDE - 1) / 2 for axis in (U, V))
    return cv2.remap(
        image.astype(np.float32), across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )


def oval(u, v, width, height, edge=0.05, power=2.0):
    """1 inside, 0 outside."""
    radius = (np.abs((U - u) / width) ** power + np.abs((V - v) / height) ** power) ** (1 / power)
    return np.clip((1 - radius) / edge / 2 + 0.5, 0, 1)


def textured(layout, image, random):
    return layout + (image - blur(image, random.uniform(2, 5))) * random.uniform(0.5, 1.5) * (layout > 0.05)


def as_taken(image, random):
    """Any picture with another hospital's framing, processing, borders and letters."""
    image = VARIED(np.clip(bend(image, random, random.uniform(0, 0.05)), 0, 1), random)
    if random.random() < 0.4:  # Uneven exposure, or processing that evens it out.
        image = image - random.uniform(0, 0.6) * (blur(image, 15) - 0.5) + 0.05 * field(random, 3)
    if random.random() < 0.3:  # Collimation, or padding to a square.
        top, bottom, left, right = (random.uniform(0, 0.25, 4) * (random.random(4) < 0.6) * SIDE).astype(int)
        shade = random.choice([0, 0, 0, 1, random.random()])
        framed = cv2.copyMakeBorder(image, top, bottom, left, right, cv2.BORDER_CONSTANT, value=float(shade))
        image = crop(cv2.resize(framed, (SIDE, SIDE), interpolation=cv2.INTER_AREA), 0, 0, 1, 1)
    if random.random() < 0.3:  # A narrow window.
        image = (image - random.uniform(0, 0.25)) * random.uniform(1, 1.6)
    if random.random() < 0.15:
        image = blur(image, random.uniform(0.5, 1.5))
    marks = np.zeros((SIDE, SIDE), np.uint8)
    for _ in range(random.poisson(0.8)):
        place = tuple(map(int, random.integers(SIDE, size=2)))
        text = str(random.choice(["R", "L", "AP", "->", "PORTABLE", "(a)", "12:30"]))
        cv2.putText(marks, text, place, cv2.FONT_HERSHEY_SIMPLEX, random.uniform(0.2, 0.5), 255)
    shade = float(random.random() < 0.8)
    return np.clip(image + (shade - image) * marks / 255, 0, 1).astype(np.float32)


def frontal(image, other, random):
    """Now and then with another's texture, as the imitations have, or with lungs that disease has whitened."""
    if random.random() < 0.2:  # As infants are framed: close, with raised arms and no shoulders.
        trunk = oval(0, 0.6, random.uniform(0.75, 1), random.uniform(1.6, 2.5), 0.06, 2.5)
        top, bottom = random.uniform(0.05, 0.25), random.uniform(0.65, 0.9)
        close = crop(image * trunk, 0, top, 1, bottom)
        image = np.where(U < 0, close, close[:, ::-1]) if random.random() < 0.2 else close
    if random.random() < 0.15:
        image = textured(blur(image, 3), other, random)
    if random.random() < 0.25:
        where = oval(*random.uniform(-0.5, 0.5, 2), *random.uniform(0.3, 0.9, 2), edge=0.4)
        image = image + where * random.uniform(0.2, 0.7) * np.maximum(np.quantile(image, 0.8) - image, 0)
    return image


def half_chest(image, other, random):
    """One lung with the spine at its edge, as a lateral view has."""
    half = crop(image[:, :: random.choice([-1, 1])], 0, 0, random.uniform(0.47, 0.58), 1)
    body = oval(random.uniform(-0.2, 0), 0.25, random.uniform(0.9, 1.2), 1.4, power=3)
    margins = (random.uniform(0, 0.25, 2) * SIDE).astype(int)
    return cv2.resize(np.pad(half * body, ((0, 0), margins)), (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def lateral(image, other, random):
    """Facing left: one lung field, the heart low in front, the spine behind, the shoulders on top."""
    r = random.uniform
    depth, apex, dome = r(0.5, 0.9), r(-0.95, -0.6), r(0.2, 0.65)
    body = oval(0, 0.3, depth + r(0.05, 0.25), 1.35, 0.08, r(2.5, 4))
    body = np.maximum(body, oval(r(-0.6, 0.2), -0.9, r(0.3, 0.7), r(0.2, 0.5), 0.2) * r(0.5, 1))
    chest = oval(r(0, 0.08), 0.25, depth, 0.25 - apex, r(0.05, 0.15), r(2, 3))
    floor = dome + r(0.1, 0.3) * U / depth * (U > 0) + r(0.1, 0.3) * (U / depth + 0.2) ** 2
    above = np.mean([np.clip((floor + gap - V) / 0.04, 0, 1) for gap in (0, r(0, 0.15))], axis=0)
    lung = chest * above * np.clip((V - apex) / r(0.2, 0.8) + r(0, 0.3), 0, 1)
    heart = oval(-depth * r(0.3, 0.5), dome - r(0.1, 0.25), depth * r(0.45, 0.7), r(0.3, 0.5), 0.25)
    hilum = oval(r(-0.1, 0.1), dome - r(0.5, 0.7), r(0.15, 0.3), r(0.2, 0.4), 0.6)
    column = U - depth * r(0.5, 0.7) + r(0.1, 0.4) * V**2
    spine = np.clip((r(0.08, 0.13) - np.abs(column)) / 0.03, 0, 1) * (1 - 0.6 * (np.sin(V * r(35, 50)) > 0.7))
    ribs = np.sin((V + r(0.3, 0.8) * U - 0.3 * U**2) * r(25, 40)) * r(0, 0.04)
    density = r(0.2, 0.45) * heart + r(0.1, 0.3) * hilum + r(0.05, 0.25) * spine + ribs
    tissue = r(0.55, 0.9) * blur(body, r(1, 8)) + r(0, 0.15) * V + 0.04 * field(random, 6) + 0.05 * spine
    layout = body * (tissue * (1 - lung) + lung * (r(0.1, 0.3) + density))
    real = half_chest(image, other, random)
    return textured(blur(layout + r(0, 0.5) * (real - layout) * body, r(0.5, 2)), real, random)


def cross_section(image, other, random):
    """A CT or MR slice: an oval body, with two lungs or with organs."""
    r = random.uniform
    width, height = r(0.7, 1.1), r(0.55, 1)
    layout = oval(0, 0, width, height, 0.02, r(2, 3)) * r(0.4, 0.9)
    if random.random() < 0.7:
        lungs = sum(
            oval(s * width * 0.42, r(0, 0.1), width * r(0.3, 0.42), height * r(0.6, 0.8)) for s in (-1, 1)
        )
        lungs = np.clip(lungs, 0, 1) * (
            1 - oval(r(0, 0.2), -height * 0.25, width * r(0.2, 0.4), height * 0.45)
        )
        layout += lungs * (r(0, 0.3) + r(0, 0.5) * np.maximum(field(random, 50) - 1, 0) - layout)
    for _ in range(random.integers(8)):
        layout += oval(*r(-0.5, 0.5, 2), *r(0.03, 0.25, 2)) * r(-0.2, 0.3)
    layout += oval(0, height * 0.5, 0.12, 0.12) * r(0, 0.5)
    return layout + r(0, 1) * (textured(layout, other, random) - layout)


def limb(image, other, random):
    r = random.uniform
    layout = oval(0, 0, r(0.25, 0.9), 3, 0.2) * r(0.2, 0.5)
    for _ in range(random.integers(1, 6)):
        layout = layout + oval(r(-0.4, 0.4), r(-1, 1), r(0.05, 0.3), r(0.4, 2), 0.15, 4) * r(0.1, 0.4)
    return textured(layout, body_part(other, image, random), random)


def body_part(image, other, random):
    """A shoulder, a spine or a belly: too little of the chest to read."""
    size = random.uniform(0.2, 0.42)
    left, top = random.uniform(0, 1 - size, 2)
    if random.random() < 0.3:
        return crop(image, 0.1, random.uniform(0.75, 0.85), 0.9, 1)
    return crop(image, left, top, left + size, top + size)


def misplaced(image, other, random):
    """Turned, or a negative: a detector's scores for these mean nothing."""
    turns = random.integers(4)
    return np.ascontiguousarray(np.rot90(image, turns)) if turns else 1 - image


def scattered(image, other, random):
    """A radiograph's greys and textures in no anatomical order, as an abdomen or a pelvis has them."""
    parts = [body_part(source, source, random) for source in (image, other, image)]
    first, second = (np.clip(0.5 + field(random, random.integers(2, 6)), 0, 1) for _ in range(2))
    mixed = (parts[0] * first + parts[1] * (1 - first)) * second + parts[2] * (1 - second)
    if random.random() < 0.5:
        mixed = np.where(U < 0, mixed, mixed[:, ::-1])
    return mixed * oval(0, 0, *random.uniform(0.6, 1.6, 2), 0.2, 3)


def glow(image, other, random):
    """Speckle on black, as ultrasound and scintigraphy show."""
    r = random.uniform
    spots = sum(oval(*r(-0.6, 0.6, 2), *r(0.1, 0.9, 2), r(0.02, 0.6)) * r(0.1, 0.5) for _ in range(4))
    if random.random() < 0.5:
        spots = spots[:, ::-1] / 2 + spots / 2
    return spots * (1 + r(0, 0.4) * field(random, int(r(20, 160))) + r(0, 0.4) * field(random, 10))


def shapes(image, other, random):
    """Overlapping shapes and noise, which have the statistics of photographs."""
    layout = 0.5 + random.uniform(0, 0.25) * field(random, int(2 ** random.uniform(1, 7.3)))
    for _ in range(int(2 ** random.uniform(0, 6)) - 1):
        size = 2 ** random.uniform(-4, 0, 2)
        shape = oval(*random.uniform(-1, 1, 2), *size, random.uniform(0.01, 0.3), random.uniform(1, 6))
        layout += shape * (random.random() + 0.05 * field(random, 40) - layout)
    lines = np.zeros((SIDE, SIDE), np.uint8)
    for ends in random.integers(SIDE, size=(int(2 ** random.uniform(0, 5)) - 1, 2, 2)):
        cv2.line(lines, *map(tuple, ends.tolist()), 255, int(random.integers(1, 4)))
    return layout + (random.random() - layout) * lines / 255


LATERALS = (lateral, half_chest)
OTHERS = (cross_section, limb, body_part, misplaced, scattered, glow, shapes)
