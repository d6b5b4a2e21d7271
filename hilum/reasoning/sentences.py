"""The graph's numbers and a patient's history, in plain words."""

from datetime import date, timedelta

from hilum.core.arrays import Indices
from hilum.reasoning.history import Timelines
from hilum.reasoning.reasoner import Reasoner

_EPOCH = date(1970, 1, 1)


def percent(part: float, whole: float) -> str:
    share = part / whole if whole else 0
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def score(value: float) -> str:
    return (
        f"{value:.2f}"
        if 0.1 <= value <= 0.99
        else f"{value:.3f}"
        if value >= 0.001 or not value
        else f"{value:.0e}"
    )


def relation(reasoner: Reasoner, source: int, target: int) -> str:
    """How the target goes with the source, by the ontology or else by the counts."""
    knowledge, constraints = reasoner.knowledge, reasoner.constraints
    a, b = reasoner.names[source], reasoner.names[target]
    if constraints.is_a[source, target]:
        return f"it is a kind of {b}"
    if constraints.is_a[target, source]:
        return f"{b} is a kind of it"
    if constraints.exclusions[source, target]:
        return f"it excludes {b}"
    corpus = knowledge.pair_source[source, target]
    if corpus < 0:
        return f"no corpus in the graph counts {a} with {b}"
    having = knowledge.positives[corpus, source]
    overall = percent(knowledge.positives[corpus, target], knowledge.studies[corpus])
    return (
        f"{b} accompanies it in {percent(knowledge.together[source, target], having)} of {having:,} studies in "
        f"{knowledge.corpora[corpus]}, against {overall} of all"
    )


def earlier_study(timelines: Timelines, row: int, back: int) -> str:
    """As in "the study of 3 May 2024", or by how many studies `back` it lies."""
    days = float(timelines.days[row])
    if days == days:
        day = _EPOCH + timedelta(days=days)
        return f"the study of {day.day} {day:%B} {day.year}"
    return "the previous study" if back == 1 else f"the study {back} before this one"


def history(reasoner: Reasoner, timelines: Timelines, rows: Indices, column: int, last: str) -> str:
    """What the earlier `rows` say of a finding that some of them have, `last` being the latest such."""
    name, count = reasoner.names[column], int(timelines.labels[rows, column].sum())
    told = (
        f"{name} was reported in {last}"
        if len(rows) == 1
        else f"{name} was reported in {count:,} of {len(rows):,} earlier studies, last in {last}"
    )
    corpus = reasoner.knowledge.follow_up_source[column]
    if corpus < 0:
        return told
    (neither, gained), (lost, kept) = reasoner.knowledge.follow_ups[column]
    return (
        f"{told}; in {reasoner.knowledge.corpora[corpus]} it is still there in {percent(kept, kept + lost)} of "
        f"{kept + lost:,} next studies, and new in {percent(gained, gained + neither)} of the others"
    )


def fact(name: str, value: float, usual: float) -> str:
    if name == "age":
        return f"the patient is {value:.0f} years old, against a mean of {usual:.0f} in the studies fitted on"
    share = percent(usual if value else 1 - usual, 1)
    told = (
        f"the patient is {('female', 'male')[int(value)]}"
        if name == "sex"
        else f"the view is {('PA', 'AP')[int(value)]}"
    )
    return f"{told}, as in {share} of the studies fitted on"
