"""The review page in Chromium."""

import pytest
from reviewing import MARKUP, fill_store, saved_labels, start_chromium
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

from pulsesift.review import server
from pulsesift.review.server import serving


class Page:
    def __init__(self, browser, address):
        self.browser = browser
        browser.get(address)
        self.shows("#place", "1 of 30")

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def until(self, script, *arguments):
        wait = WebDriverWait(self.browser, 30, 0.03)
        wait.until(lambda browser: browser.execute_script(f"return {script}", *arguments), str(arguments))

    def shows(self, selector, text):
        script = "(e => e.checkVisibility() && e.innerText)(document.querySelector(arguments[0])) || ''"
        self.until(f"({script}).includes(arguments[1])", selector, text)

    def has_plot(self, width):
        self.until("document.querySelector('#plot img')?.naturalWidth === arguments[0]", width)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with start_chromium(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


def test_a_review_from_the_keyboard(browser, tmp_path):
    with serving(fill_store(tmp_path)) as review:
        browser.get_log("browser")
        page = Page(browser, review.address)
        page.has_plot(1280)
        page.press("13", Keys.LEFT, "5")
        page.shows("#saved", "Saved: unsure")
        assert saved_labels(tmp_path) == {1: "real", 2: "unsure"}
        page.shows("#heading", "The file has gone")
        page.press("z")
        page.shows("#place", "2 of 30")
        assert saved_labels(tmp_path) == {1: "real", 2: "interference"}

        for part in ("#heading .name", "#heading .known", "#heading .aside"):
            page.shows(part, MARKUP)
        assert not browser.find_elements(By.CSS_SELECTOR, "img[src=x]")

        # Digits that are typed into a filter are not labels.
        page.press("/", "100", Keys.ENTER)
        page.shows("#progress", "0 of 1 labelled")
        page.press("4t")
        page.has_plot(1084)
        page.press("2")
        page.shows("#saved", "Saved: known")
        assert saved_labels(tmp_path, "pulsars") == {1: "known"}
        page.press("zz")
        page.shows("#heading", "gone_100%")
        assert saved_labels(tmp_path, "pulsars") == {}
        assert saved_labels(tmp_path) == {1: "real", 2: "interference"}

        page.press("c")
        page.shows("#place", "3 of 30")
        page.press(Keys.END)
        page.shows("#plot", "no views")
        page.until("location.hash.includes('id=30')")
        browser.refresh()
        page.until("document.querySelector('#place').innerText === '30 of 30'")
        page.shows("#progress", "2 of 30 labelled")

        # Time rises to the right and DM upwards, so the later half of the bursts lies in this corner.
        overview = page.find("#overview")
        right, top = overview.size["width"] // 2 - 3, 3 - overview.size["height"] // 2
        drag = ActionChains(browser, 0).move_to_element_with_offset(overview, right, top).click_and_hold()
        drag.move_to_element_with_offset(overview, 23, 30).release().perform()
        page.shows("#place", "15 of 15")

        page.press("c")
        Select(page.find("[name=show]")).select_by_value(f"reason:{MARKUP}")
        page.shows("#heading", f"Rejected: {MARKUP}")
        assert [line for line in browser.get_log("browser") if "status of 422" not in line["message"]] == []


def test_the_page_says_when_labels_cannot_be_saved(browser, tmp_path, monkeypatch):
    fill_store(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(server.os, "access", lambda *_: False)
        with serving(tmp_path) as review:
            page = Page(browser, review.address)
            page.shows("#read-only", "may not write")
            assert not page.find("#labels button").is_enabled()
    with serving(tmp_path) as review:
        page = Page(browser, review.address)
    page.press("1")
    page.shows("#problem", "not saved")
    assert (page.find("#place").text, page.find("#progress").text) == ("1 of 30", "0 of 30 labelled")
