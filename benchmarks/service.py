"""Many clients at once against a `hilum serve` that this starts on loopback. Every answer is checked.

    python benchmarks/service.py [IMAGES] [--seconds 60] [--clients 32]

Each client sends its next request as soon as it has an answer. A request carries an id of its own, and its answer must
have that id and what the Python API gave for the same input beforehand. IMAGES is a folder of chest X-rays; without it,
enlarged crops of the demo's picture are read. Exits with 1 for any wrong answer.
"""

import argparse
import http.client
import io
import json
import logging
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
from PIL import Image

import hilum
from hilum.api.cli.terminal import print_table

MARK = "REQUEST-ID"  #: stands for a request's own id, in its body and in the expected answer
VARIANTS = 12
IMAGE_CALLS = ("read", "view", "sr")
SENTENCES = (
    "Small left effusion.",
    "No pneumothorax.",
    "Possible pneumonia.",
    "The heart is enlarged.",
    "Clear lungs.",
)


@dataclass(frozen=True)
class Case:
    path: str
    expected: object
    body: bytes | None = None
    media_type: str = "application/json"
    part: Callable = json.loads  #: what is compared of the answer


def pictures(folder):
    if folder:
        paths = sorted(path for path in Path(folder).rglob("*") if path.is_file())
        return [path.read_bytes() for path in random.Random(0).sample(paths, min(VARIANTS, len(paths)))]
    demo, made = Image.open(io.BytesIO(files("hilum.api").joinpath("demo.png").read_bytes())), []
    for n in range(VARIANTS):
        file = io.BytesIO()
        demo.crop((n, n, demo.width - n, demo.height - n)).resize((1024, 1024), Image.BICUBIC).save(
            file, "PNG"
        )
        made.append(file.getvalue())
    return made


def image_cases(reader, image):
    reading = reader.read_image(image, id=MARK)
    if reading.explanation.error:
        return
    head = f'--cut\r\nContent-Disposition: form-data; name="image"; filename="{MARK}"\r\n\r\n'
    form = head.encode() + image + b"\r\n--cut--\r\n", "multipart/form-data; boundary=cut"
    yield Case("/read", [reading.explanation.to_dict()], *form)
    scores = json.loads(reading.adjusted.table().write_json())[0]
    yield Case("/view", scores, *form, lambda answer: json.loads(answer)["scores"])
    # A report's own UIDs are random, but it states every score to six decimals.
    numbers = [str(round(found.detector_score, 6)).encode() for found in reading.explanation.findings]
    yield Case("/sr", True, *form, lambda answer: all(number in answer for number in numbers))


def table_cases(reader, classifier, chance):
    (detector,) = reader.detectors
    text = " ".join(chance.sample(SENTENCES, 3))
    study = {"id": MARK, "patient": "p", "order": 2, "detector": detector.name}
    scores = [study | {finding: chance.random() ** 3 for finding in detector.findings}]
    earlier = [{"id": "earlier", "patient": "p", "order": 1, "text": text}]
    history = earlier if chance.random() < 0.5 else None
    body = json.dumps({"scores": scores, "history": history}).encode()
    yield Case("/adjust", hilum.adjust(scores, reader.reasoner, history=history).to_dicts(), body)
    yield Case("/explain", hilum.explain(scores, reader.reasoner, history=history).to_dict(), body)
    reports = [{"id": MARK, "text": text}]
    body = json.dumps({"reports": reports}).encode()
    yield Case("/label", [{"id": MARK, "error": None} | hilum.annotate(text).to_dict()], body)
    yield Case("/classify", hilum.classify(reports, classifier, explain=True).to_dicts(), body)


def graph_cases(finding):
    yield Case(f"/related?finding={finding}", [relation.to_dict() for relation in hilum.related(finding)])
    query = f'SELECT ?id ?n {{ BIND("{MARK}" AS ?id) ?o g:finding h:{finding} ; g:positives ?n }} ORDER BY ?n'
    rows = hilum.query(query)
    yield Case("/query", rows, json.dumps({"sparql": query}).encode())

    def plain(answer):
        bindings = json.loads(answer)["results"]["bindings"]
        return [{"id": row["id"]["value"], "n": int(row["n"]["value"])} for row in bindings]

    yield Case(
        "/sparql", rows, urlencode({"query": query}).encode(), "application/x-www-form-urlencoded", plain
    )
    yield Case("/health", "ok", part=lambda answer: json.loads(answer)["status"])


def make_cases(folder, classifier):
    reader, chance, cases = hilum.Reader(), random.Random(0), defaultdict(list)
    made = [case for image in pictures(folder) for case in image_cases(reader, image)]
    made += [case for _ in range(VARIANTS) for case in table_cases(reader, classifier, chance)]
    made += [case for finding in reader.detectors[0].findings for case in graph_cases(finding)]
    for case in made:
        cases[case.path[1:].partition("?")[0]].append(case)
    return cases


@contextmanager
def serving(classifier):
    command = [sys.executable, "-m", "hilum", "serve", "--port", "0", "--classifier", classifier]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | {"HILUM_TOKEN": ""}
    ) as service:
        try:
            for line in service.stderr:
                if address := re.search(r"http://127\.0\.0\.1:(\d+)", line):
                    yield int(address[1])
                    return
                print(line, end="", file=sys.stderr)
            sys.exit("the service did not start")
        finally:
            service.terminate()


def load(port, cases, weights, clients, seconds):
    """For each call its times in milliseconds, and the number of wrong answers."""
    end, times, wrong = time.monotonic() + seconds, defaultdict(list), []

    def client(number):
        chance = random.Random(number)
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=180)) as connection:
            while time.monotonic() < end:
                (name,) = chance.choices(list(weights), list(weights.values()))
                case, own = chance.choice(cases[name]), f"id-{chance.getrandbits(64):x}"
                body = case.body and case.body.replace(MARK.encode(), own.encode(), 1)
                start = time.perf_counter()
                connection.request(
                    "POST" if body else "GET", case.path, body, {"Content-Type": case.media_type}
                )
                response = connection.getresponse()
                answer = response.read()
                times[name].append(1000 * (time.perf_counter() - start))
                expected = json.loads(json.dumps(case.expected).replace(MARK, own))
                if response.status != 200 or case.part(answer) != expected:
                    wrong.append(name)

    with ThreadPoolExecutor(clients) as threads:
        list(threads.map(client, range(clients)))
    return times, Counter(wrong)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("images", nargs="?")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--clients", type=int, default=32)
    options = parser.parse_args()
    logging.getLogger("hilum").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "classifier.json")
        rows = [{"text": f"{a} {b}", "fluid": int("effusion" in a + b)} for a in SENTENCES for b in SENTENCES]
        cases = make_cases(options.images, hilum.train_classifier(rows, "fluid", path))
        equal = dict.fromkeys(cases, 1.0)
        # Fewer images leave more clients free for the quick calls, which then compete with each other.
        few_images = equal | dict.fromkeys(IMAGE_CALLS, 0.15)
        failures = 0
        with serving(path) as port:
            load(port, cases, equal, 4, 3)
            for title, weights, clients, seconds in (
                ("control: one client", equal, 1, options.seconds / 6),
                ("all calls equally often", equal, options.clients, options.seconds),
                ("one call in 19 is an image", few_images, options.clients, options.seconds / 3),
            ):
                busy = os.getloadavg()[0]
                times, wrong = load(port, cases, weights, clients, seconds)
                total = sum(map(len, times.values()))
                print(
                    f"\n{title}: {clients} clients, {seconds:.0f} s, {total:,} requests (load before: {busy:.1f})"
                )
                print_table(
                    ("call", "answers", "wrong", "median ms", "p95 ms", "p99 ms"),
                    (
                        (
                            name,
                            len(times[name]),
                            wrong[name],
                            *map(round, np.percentile(times[name], (50, 95, 99))),
                        )
                        for name in cases
                        if times[name]
                    ),
                )
                failures += wrong.total()
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
