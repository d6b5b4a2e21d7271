"""Remakes docs/images/demo.png, the demo in the reading view. Needs Chromium on the PATH, and Playwright."""

import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import hilum

TARGET = Path(__file__).parents[1] / "docs/images/demo.png"
QUIET = ("gpu", "quic", "background-networking", "component-update", "sync", "lcd-text")


def most_moved_by_history():
    findings = hilum.demo().reading.explanation.findings
    return max(
        findings, key=lambda f: sum(step.delta for step in f.steps if step.source == "history")
    ).finding


def screenshot(address, finding):
    with sync_playwright() as playwright:
        flags = [f"--disable-{part}" for part in QUIET]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1400, "height": 840})
        page.goto(address)
        page.keyboard.press("d")
        page.wait_for_selector(".steps", timeout=120_000)
        page.click(f"#finding-{finding}")
        page.wait_for_timeout(500)
        return Image.open(io.BytesIO(page.screenshot())).convert("RGB")


def main():
    command = [sys.executable, "-m", "hilum", "serve", "--port", "0"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | {"HILUM_TOKEN": ""}
    ) as service:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in service.stderr)
            image = screenshot(next(filter(None, found))[0], most_moved_by_history())
        finally:
            service.terminate()
    TARGET.parent.mkdir(exist_ok=True)
    image.save(TARGET, optimize=True)
    print(f"wrote {TARGET}: {TARGET.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
