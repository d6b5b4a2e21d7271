"""The COVID-19 paper's neural baselines. They are evaluated, not stored."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hilum.core.arrays import Floats
from hilum.core.errors import notice
from hilum.core.files import StrPath
from hilum.reports.classifier.examples import Examples, Integers
from hilum.reports.classifier.learners import Matrix
from hilum.reports.classifier.vectors import read_vectors
from hilum.reports.classifier.words import terms


@dataclass(frozen=True)
class Design:
    units: int
    batch: int


DESIGNS = {"dense": Design(100, 8), "CNN": Design(50, 8), "LSTM": Design(100, 16), "BiLSTM": Design(100, 8)}
HIDDEN, DROPOUT = 50, 0.25
# The paper does not give these.
EPOCHS, MOST_STEPS, LEARNING_RATE = 10, 1000, 2e-3
LEARNED_SIZE, KERNEL, MOST_WORDS = 50, 3, 300

PADDING, UNKNOWN = 0, 1


class Network(nn.Module):
    """An encoder, max pooling, then the concepts, a hidden layer and dropout."""

    def __init__(self, model: str, inputs: nn.Embedding | int, concepts: int, outputs: int) -> None:
        super().__init__()
        units = DESIGNS[model].units
        self.embedding = inputs if isinstance(inputs, nn.Embedding) else None
        size = inputs.embedding_dim if isinstance(inputs, nn.Embedding) else inputs
        self.encoder: nn.Module
        if model == "dense":
            self.encoder = nn.Linear(size, units)
        elif model == "CNN":
            self.encoder = nn.Conv1d(size, units, KERNEL, padding="same")
        else:
            self.encoder = nn.LSTM(size, units, batch_first=True, bidirectional=model == "BiLSTM")
            units *= 1 + self.encoder.bidirectional
        layers = (
            nn.Linear(units + concepts, HIDDEN),
            nn.ReLU(),
            nn.Dropout(DROPOUT),
            nn.Linear(HIDDEN, outputs),
        )
        self.head = nn.Sequential(*layers)

    def forward(self, words: Tensor, concepts: Tensor) -> Any:
        if self.embedding is None:
            encoded = self.encoder(words).relu()
        else:
            vectors = self.embedding(words)
            recurrent = isinstance(self.encoder, nn.LSTM)
            steps = self.encoder(vectors)[0] if recurrent else self.encoder(vectors.mT).mT.relu()
            encoded = steps.masked_fill((words == PADDING)[..., None], -1).amax(dim=1)
        return self.head(torch.cat([encoded, concepts], dim=1))


class Trainer:
    """Trains networks on some of the examples. Vectors from a file stay fixed; otherwise they are learned."""

    def __init__(self, examples: Examples, words: pl.Series, vectors: StrPath | None) -> None:
        found = terms(examples.plain).with_columns(pl.col("term").cast(pl.Enum(words)).to_physical())
        found = found.with_columns(at=pl.int_range(pl.len()).over("row")).filter(pl.col("at") < MOST_WORDS)
        rows, numbers, places = found.to_numpy().astype(np.int64).T
        self._tokens = np.full((len(examples.labels), MOST_WORDS), PADDING)
        self._tokens[:, 0] = UNKNOWN
        self._tokens[rows, places] = numbers + 2
        self._lengths = (self._tokens != PADDING).sum(axis=1)
        self._size, self._vectors = len(words) + 2, None
        self._targets = torch.eye(count := len(examples.task.classes))[examples.labels, count == 2 :]
        if vectors:
            known = read_vectors(vectors, set(words))
            if len(known) < len(words) / 2:
                notice(f"{vectors}: only {len(known):,} of the reports' {len(words):,} words have a vector")
            none = np.zeros_like(next(iter(known.values())))
            self._vectors = torch.from_numpy(
                np.stack([none, none, *(known.get(word, none) for word in words)])
            )

    def scores(
        self, model: str, bag: Matrix, concepts: NDArray[Any], inside: Integers, outside: Integers
    ) -> Floats:
        """Log-odds for the `outside` rows after training on those `inside`. The dense network reads `bag`."""
        tokens = self._tokens
        if self._vectors is None:  # a word seen at most once would keep its random vector
            rare = np.bincount(tokens[inside].ravel(), minlength=self._size) < 2
            tokens = np.where(rare[tokens] & (tokens != PADDING), UNKNOWN, tokens)

        def inputs(rows: Integers) -> tuple[Tensor, Tensor]:
            dense = model == "dense"
            words = (
                bag[rows].toarray().astype(np.float32) if dense else tokens[rows, : self._lengths[rows].max()]
            )
            return torch.from_numpy(words), torch.from_numpy(concepts[rows]).float()

        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            first = bag.shape[1] if model == "dense" else self._embedding()
            network = Network(model, first, concepts.shape[1], self._targets.shape[1])
            learned = [weights for weights in network.parameters() if weights.requires_grad]
            optimiser = torch.optim.Adam(learned, LEARNING_RATE, fused=True)
            for rows in self._batches(inside, DESIGNS[model].batch):
                loss = nn.functional.binary_cross_entropy_with_logits(
                    network(*inputs(rows)), self._targets[rows]
                )
                optimiser.zero_grad()
                loss.backward()  # type: ignore[no-untyped-call]
                optimiser.step()
        network.eval()
        scores = np.zeros((len(outside), self._targets.shape[1]))
        with torch.inference_mode():  # without padding, so that no score depends on its batch
            for length in np.unique(self._lengths[outside]):
                same = self._lengths[outside] == length
                scores[same] = network(*inputs(outside[same])).numpy()
        return scores

    def _embedding(self) -> nn.Embedding:
        if self._vectors is None:
            vectors = torch.randn(self._size, LEARNED_SIZE) / LEARNED_SIZE**0.5
            vectors[PADDING] = 0
            return nn.Embedding(self._size, LEARNED_SIZE, padding_idx=PADDING, _weight=vectors)
        return nn.Embedding.from_pretrained(self._vectors)  # type: ignore[no-any-return, no-untyped-call]

    def _batches(self, rows: Integers, size: int) -> list[Integers]:
        """Shuffled batches of reports of about the same length, which saves most of the padding."""
        random, batches = np.random.default_rng(0), list[Integers]()
        while len(batches) < min(EPOCHS * -(-len(rows) // size), MOST_STEPS):
            ordered = rows[np.argsort(self._lengths[rows] * random.uniform(0.7, 1.3, len(rows)))]
            batches += [
                ordered[start : start + size] for start in random.permutation(range(0, len(rows), size))
            ]
        return batches
