"""The whole path on a bundled picture, with no input."""

from dataclasses import dataclass
from importlib.resources import files

from hilum.api.reader import ImageReading, Reader
from hilum.reasoning.rule import Rule

#: A point of the paper's grid that only boosts.
RULE = Rule(boost_above=0.6, discount_below=0, boost=0.05, discount=0)
STUDY = {"id": "demo", "patient": "demo", "date": "2025-05-10"}
EARLIER_DATE = "2025-05-03"
EARLIER_REPORT = "Moderate right pleural effusion with basal atelectasis. No pneumothorax."
HISTORY = [{"id": "earlier", "patient": STUDY["patient"], "date": EARLIER_DATE, "text": EARLIER_REPORT}]
PICTURE = files(__package__) / "demo.png"
ABOUT = (
    "The picture is an average of many chest X-rays from NIH ChestX-ray14, not a patient's image, "
    "and the earlier report is made up."
)


@dataclass(frozen=True)
class Demo:
    """`image` is a PNG, and `about` says what it is."""

    reading: ImageReading
    image: bytes
    about: str = ABOUT
    earlier_date: str = EARLIER_DATE
    earlier_report: str = EARLIER_REPORT
    rule: Rule = RULE


def demo(reader: Reader | None = None, *, image: bytes | None = None, heatmaps: bool = False) -> Demo:
    """Reads the picture with the paper's rule on, for a patient who has one earlier report."""
    image = image or PICTURE.read_bytes()
    reader = reader or Reader()
    ruled = reader.with_reasoner(reader.reasoner.with_rule(RULE))
    return Demo(ruled.read_image(image, history=HISTORY, heatmaps=heatmaps, **STUDY), image)
