import io
import shutil
import zipfile

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import hilum
from tests.api.service.running import TOKEN, wait_until
from tests.perception.pictures import dicom

QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")
MARKUP = "<img src=x onerror=alert(1)><b>"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=[f"--disable-{part}" for part in QUIET]
        )


@pytest.fixture
def page(browser, service):
    """Fails its test if a script fails, the policy is broken, or anything is asked of another address."""
    context = browser.new_context(viewport={"width": 1440, "height": 900})
    page, faults = context.new_page(), []
    page.set_default_timeout(60_000)
    page.on("pageerror", faults.append)
    page.on(
        "console", lambda m: m.type == "error" and "Failed to load" not in m.text and faults.append(m.text)
    )
    page.on("request", lambda r: "http://127.0.0.1:" not in r.url and faults.append(r.url))
    page.goto(service.url)
    yield page
    context.close()
    assert not faults


def listed(page):
    return {
        row.get_attribute("id").removeprefix("finding-"): row.locator(".number").all_text_contents()
        for row in page.locator(".finding").all()
    }


def shown(study):
    return {f.finding: [f"{f.detector_score:.3f}", f"{f.probability:.3f}"] for f in study.findings}


def drop(page, name, content):
    make = """([name, bytes]) => {
        const dragged = new DataTransfer();
        dragged.items.add(new File([new Uint8Array(bytes)], name));
        return dragged;
    }"""
    page.dispatch_event("#stage", "drop", {"dataTransfer": page.evaluate_handle(make, [name, list(content)])})


def test_the_demo_is_explained_and_evidence_can_be_switched_off(page):
    reading = hilum.demo().reading
    expect(page.locator("#caution")).to_contain_text("not for diagnosis")
    page.keyboard.press("d")
    expect(page.locator(".finding")).to_have_count(len(reading.explanation.findings))
    assert listed(page) == shown(reading.explanation)
    ranked = sorted(reading.explanation.findings, key=lambda found: (not found.called, -found.probability))
    assert list(listed(page)) == [found.finding for found in ranked]
    page.keyboard.press("ArrowDown")
    expect(page.locator("#waterfall h4")).to_have_text(ranked[1].name, ignore_case=True)

    found, step = next((f, step) for f in ranked for step in f.steps if step.switchable and f.probability < 1)
    page.click(f"#finding-{found.finding}")
    assert step.reason[1:] in page.inner_text("#waterfall")
    page.uncheck(f"[data-key='{step.key}']")
    expect(page.locator("#without")).to_be_visible()
    assert listed(page) == shown(reading.adjusted.explain(0, [step.key])) != shown(reading.explanation)
    expect(page.locator("#export")).to_be_disabled()
    page.keyboard.press("r")
    expect(page.locator("#without")).to_be_hidden()
    assert listed(page) == shown(reading.explanation)

    with page.expect_download() as download:
        page.keyboard.press("s")
    assert "report.sr.dcm" in zipfile.ZipFile(download.value.path()).namelist()


def test_the_viewer_zooms_windows_and_shows_a_heat_map(page):
    def after(key):
        page.keyboard.press(key)
        page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        pixels = np.asarray(Image.open(io.BytesIO(page.locator("#picture").screenshot())).convert("RGB"), int)
        return pixels[120:-120, 2:-2]  # clear of the corners' text

    page.click("#demo")
    expect(page.locator("#corner-heat")).to_contain_text("Where the detector looked")
    assert np.ptp(after("0"), axis=2).max() > 20
    plain = after("h")
    assert not np.ptp(plain, axis=2).any()
    assert after(".").mean() > plain.mean() + 3
    assert np.array_equal(after("0"), plain)
    assert np.abs(after("+") - plain).mean() > 3
    after("0")
    assert np.abs(after("i") + plain - 255).mean() < 2


def test_a_dicom_stays_text_and_takes_earlier_reports_that_the_next_image_does_not_inherit(page, picture):
    pixels = (hilum.load_radiograph(picture).pixels[::2, ::2] * 4095).astype(np.uint16)
    drop(page, f"{MARKUP}.dcm", dicom(pixels, SeriesDescription=MARKUP, StudyDate="20240510"))
    expect(page.locator("#corner-study")).to_contain_text(f"{MARKUP}.dcm {MARKUP} 2024-05-10")
    page.click("#finding-pleural_effusion")
    page.keyboard.press("e")
    page.fill(".earlier textarea", "Left pleural effusion.")
    expect(page.locator("#waterfall")).to_contain_text("was reported in the previous study")
    page.fill(".earlier input", "2024-06-01")
    expect(page.locator(".earlier small")).to_be_visible()
    expect(page.locator("#waterfall")).not_to_contain_text("was reported")
    assert not page.locator("main img, main b").count()

    page.set_input_files("#file", {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"notes"})
    expect(page.locator("#read-error")).to_contain_text("not a DICOM, PNG or JPEG image")
    assert not page.locator(".finding, .earlier, .steps").count()


def test_the_graph_is_searched_drawn_and_queried(page):
    pairs = [r for r in hilum.related("pneumothorax", corpus="NIH") if r.relation == "co-occurs" and r.count]
    page.keyboard.press("2")
    expect(page.locator("#details h4")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("neumotorax")
    page.keyboard.press("Enter")
    expect(page.locator("#details h4")).to_have_text("Pneumothorax")
    expect(page.locator("#details")).to_contain_text(hilum.load_ontology()["pneumothorax"].snomed)
    expect(page.locator("#details")).to_contain_text("neumotórax")
    expect(page.locator(".node.co-occurs")).to_have_count(len(pairs))
    page.uncheck("#kinds .co-occurs input")
    expect(page.locator(".node.co-occurs")).to_have_count(0)
    page.check("#kinds .co-occurs input")
    page.click("[data-mode=matrix]")
    page.select_option("#measure", "weight")
    cells = page.locator("#matrix tr.own td:not(.unpaired)").all_text_contents()
    assert sorted(cells) == sorted(f"{pair.weight:.2f}" for pair in pairs)
    page.select_option("#corpus", "Open-I")
    expect(page.locator("#details")).to_contain_text("In Open-I")
    page.click("[data-mode=network]")
    page.click(".node.excludes circle")
    expect(page.locator("#details code")).to_have_text("normal")

    page.keyboard.press("q")
    for example in page.locator("#examples button").all():
        example.click()
        expect(page.locator("#answer td").first).to_be_visible()
    page.fill("#query", f'SELECT ?text {{ BIND("{MARKUP}" AS ?text) }}')
    page.keyboard.press("Control+Enter")
    expect(page.locator("#answer td")).to_have_text([MARKUP])
    page.fill("#query", "SELECT")
    page.click("#run")
    expect(page.locator("#query-error")).to_contain_text("not valid SPARQL")


def test_a_reports_mentions_are_coloured_and_its_text_stays_text(page):
    report = f"🫁 {MARKUP}. No pneumothorax. Possible pneumonia. Large right effusion."
    page.keyboard.press("3")
    page.fill("#report", report)
    expect(page.locator("#marked")).to_have_text(report)
    for state, words in (("absent", "pneumothorax"), ("possible", "pneumonia"), ("present", "effusion")):
        expect(page.locator(f"#marked mark.{state}")).to_have_text([words])
    expect(page.locator("#marked .cue")).to_have_text(["No", "Possible"])
    expect(page.locator("#prediction")).to_contain_text("Classifier: fluid")
    assert not page.locator("#annotation img, #annotation b").count()


def test_the_api_is_documented_offline_and_its_examples_run(page, service):
    page.goto(f"{service.url}/docs")
    expect(page.locator("#api h4")).to_contain_text("Hilum")
    calls = page.locator("#api details:has(.trial):not(:has([type=file]))").all()
    assert len(calls) == 12
    for call in calls:
        call.locator("summary").click()
        call.get_by_text("Try it").click()
        wait_until(call.locator("pre").inner_text)
        assert call.locator("pre").inner_text().startswith("200\n")


@pytest.mark.parametrize(("width", "height"), [(768, 1024), (1024, 768)])
def test_every_panel_is_in_view_on_a_tablet(page, width, height):
    page.set_viewport_size({"width": width, "height": height})
    for key, view in zip("123", ("read", "graph", "reports"), strict=True):
        page.keyboard.press(key)
        expect(page.locator(f"#{view}")).to_be_visible()
        for panel in page.locator(f"#{view} > section").all():
            expect(panel).to_be_in_viewport(ratio=0.99)
            assert min(panel.bounding_box()[side] for side in ("width", "height")) > 200


def test_the_page_asks_for_the_token(page, strict):
    page.goto(f"{strict.url}/#graph/pneumothorax")
    for token in ("not-the-right-token", TOKEN):
        page.fill("#token", token)
        page.keyboard.press("Enter")
    expect(page.locator("#details h4")).to_have_text("Pneumothorax")
