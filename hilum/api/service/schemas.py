"""What requests may hold, and what answers look like.

No field takes a path: wherever the Python API would take a file or a table, a request can only give rows.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, Json, StrictBool, StrictFloat, StrictInt
from pydantic import model_validator as validator

from hilum.reasoning.explanation import FindingExplanation
from hilum.reports.mentions import Mention, Span

MAX_ROWS = 10_000
MAX_COLUMNS = 1_000
MAX_CHARACTERS = 1_000_000


def _few_columns(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    if len(set().union(*rows)) > MAX_COLUMNS:
        raise ValueError(f"over the limit of {MAX_COLUMNS:,} columns")
    return rows


Name = Annotated[str, Field(max_length=1_000)]
Text = Annotated[str, Field(max_length=MAX_CHARACTERS)]
Share = Annotated[float, Field(ge=0, le=1, strict=True)]
Cell = Text | StrictBool | Annotated[StrictInt, Field(ge=-(2**63), lt=2**63)] | StrictFloat | None
Rows = Annotated[list[dict[Name, Cell]], Field(max_length=MAX_ROWS), AfterValidator(_few_columns)]

_HISTORY = "Earlier studies, as labels or report `text`, each with `patient`, and `date` or `order`."
_RULE = (
    "Applies the paper's rule with these parameters, in place of the reasoner's weighing of other findings."
)
_SCORED: dict[str, Any] = {
    "scores": [{"id": "s1", "patient": "p1", "order": 2, "effusion": 0.62, "atelectasis": 0.31}],
    "history": [{"id": "s0", "patient": "p1", "order": 1, "text": "Small left pleural effusion."}],
}


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Rule(Request):
    """A called finding adds `boost` to those whose weight with it is above `boost_above`, and so for `discount`."""

    boost_above: Share
    discount_below: Share
    boost: Share
    discount: Share


class Study(Request):
    """The fields beside an image. Each takes the place of what its header says."""

    id: Name | None = Field(None, description="Default: the file's name.")
    patient: Name | None = None
    date: Name | None = None
    order: Name | None = None
    age: Name | None = None
    sex: Name | None = None
    view: Name | None = None
    history: Json[Rows] | None = Field(None, description=f"{_HISTORY} A JSON list.")
    rule: Json[Rule] | None = Field(None, description=f"{_RULE} A JSON object.")


class Scores(Request):
    """A detector's scores."""

    model_config = ConfigDict(json_schema_extra={"examples": [_SCORED]})

    scores: Rows = Field(
        min_length=1, description="For each study its `id`, and a probability for each finding."
    )
    history: Rows | None = Field(None, description=_HISTORY)
    rule: Rule | None = Field(None, description=_RULE)


class Question(Scores):
    """Scores, and which study among them to explain."""

    id: Name | None = Field(None, description="Not needed if there is only one.")
    finding: Name | None = Field(None, description="Explains only this one.")
    without: list[Name] = Field([], max_length=MAX_COLUMNS, description="Keys of steps to switch off.")


class Reports(Request):
    """Either `text` or `reports`."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "Small effusion. No pneumothorax."}]})

    text: Text | Annotated[list[Text], Field(min_length=1, max_length=MAX_ROWS)] | None = Field(
        None, description="One report, or several."
    )
    reports: Rows | None = Field(None, min_length=1, description="Rows with `id` and `text`.")
    details: bool = Field(True, description="If false, only the rows that `-o` writes: several times faster.")

    @validator(mode="after")
    def _either(self) -> Self:
        if (self.text is None) == (self.reports is None):
            raise ValueError("give either `text` or `reports`")
        return self


class ReportsToLabel(Reports):
    """Either `text` or `reports`."""

    language: Literal["en", "es"] | None = Field(None, description="Default: detected for each report.")


EXAMPLE_QUERY = "SELECT ?name WHERE { ?finding h:critical true ; rdfs:label ?name }"


class Query(Request):
    model_config = ConfigDict(json_schema_extra={"examples": [{"sparql": EXAMPLE_QUERY}]})

    sparql: Text


class Problem(BaseModel):
    detail: str = Field(description="The cause, in words.")


class Health(BaseModel):
    status: Literal["ok"]
    version: str
    detector: str
    reasoner: str = Field(description="The method by which images are read.")
    classifier: str | None = Field(description="What it predicts, if one is loaded.")
    corpora: list[str]
    waiting: dict[str, int] = Field(description="Requests in each queue.")
    limits: dict[str, float]


class Explanation(BaseModel):
    """One study, with every assessed finding."""

    id: str
    findings: list[FindingExplanation]
    detector: str | None
    triage: str
    covers: list[str] = Field(alias="triage.covers")
    error: str | None
    without: list[str]


class Raster(BaseModel):
    rows: int
    columns: int
    samples: str = Field(description="Base64 of little-endian 16-bit samples, row by row, from 0 to 65535.")


class View(BaseModel):
    scores: dict[str, Any] = Field(description="The row that `hilum read -o` writes, which `/explain` takes.")
    description: str = Field(description="A DICOM file's series description.")
    rows: int
    columns: int
    image: Raster
    heatmaps: dict[str, Raster] = Field(description="By finding; each covers the whole image.")


class LabelledReport(BaseModel):
    """Spans count Unicode code points; in `reports`, from the first that is not white space."""

    id: str
    language: str
    labels: dict[str, str]
    mentions: list[Mention]
    unread: list[Span]
    error: str | None = Field(None, description="Why this report was not labelled.")


class Prediction(BaseModel):
    """With `details` it also has all `probabilities`, and the `drivers` that weighed most."""

    id: str
    prediction: str | None
    probability: float | None
    probability_of: str | None = Field(None, description="The class that `probability` belongs to.")
    error: str | None


class Corpus(BaseModel):
    """A table of pairs has a row for each subject and a column for each other finding; null is unknown."""

    name: str
    studies: int
    sources: list[str]
    findings: list[str]
    positives: list[int]
    count: list[list[int | None]]
    probability: list[list[float | None]]
    lift: list[list[float | None]]
    weight: list[list[float | None]]
