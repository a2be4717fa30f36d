"""Headless Chromium that can reach no host, for the HTML report. As a program it takes REPORT.html SHOT.png [dark]"""

import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


def open_page(browser, path, **options):
    """The page's `troubles` lists script errors, refusals by its security policy, dialogs and requests."""
    page = browser.new_page(**{"viewport": {"width": 1200, "height": 900}, **options})
    address = Path(path).resolve().as_uri()
    page.troubles = []
    page.on("pageerror", lambda error: page.troubles.append(str(error)))
    page.on("console", lambda message: page.troubles.append(message.text))
    page.on("dialog", lambda dialog: (page.troubles.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url == address or page.troubles.append(request.url))
    page.goto(address)
    return page


if __name__ == "__main__":
    # Down to the end of the timeline: the picture in the README.
    with chromium() as browser:
        shown = open_page(
            browser, sys.argv[1], color_scheme=sys.argv[3] if sys.argv[3:] else "light", device_scale_factor=1.5
        )
        timeline = shown.locator("#timeline").bounding_box()
        shown.screenshot(
            path=sys.argv[2],
            full_page=True,
            clip={"x": 20, "y": 0, "width": 1160, "height": timeline["y"] + timeline["height"] + 20},
        )
