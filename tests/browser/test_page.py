"""The page in Chromium."""
import os
import shutil

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from support.arrays import write_safetensors
from support.fixtures import EXAMPLE_MODEL
from support.mount import mount
from support.people import HOSTILE_NAMES, transformer
from support.programs import smtool

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


def count_plots(browser):
    return browser.execute_script("return [...document.images].filter(image => image.naturalWidth).length")


def unfold_all(browser):
    browser.execute_script("for (const part of document.querySelectorAll('details')) part.open = true")


def test_a_plot_is_read_only_when_it_comes_into_view(browser, tmp_path):
    model = write_safetensors(tmp_path / "m.safetensors", transformer() | {"large": np.ones(1 << 20)})
    with mount(model) as mounted:
        browser.get((mounted / "index.html").as_uri())
        assert "layers.{0..11}." in browser.find_element(By.TAG_NAME, "body").text
        assert count_plots(browser) == 0
        browser.find_element(By.XPATH, "//summary[span='embed_tokens.weight']").click()
        WebDriverWait(browser, 30).until(count_plots)
        assert count_plots(browser) == 1
        assert mounted.bytes_read < 1 << 20
        assert browser.get_log("browser") == []


def test_hostile_names_stay_text_and_have_their_plots(browser, tmp_path):
    arrays = {name: np.ones(n + 1) for n, name in enumerate(HOSTILE_NAMES)}
    model = write_safetensors(tmp_path / "<b>m", arrays)
    (tmp_path / "alone.html").write_bytes(smtool("info", "--html", model).data)
    with mount(model) as mounted:
        for page, plots in (tmp_path / "alone.html", 0), (mounted / "index.html", len(HOSTILE_NAMES)):
            browser.get(page.as_uri())
            unfold_all(browser)
            assert browser.title == "<b>m"
            assert HOSTILE_NAMES[0] in browser.find_element(By.TAG_NAME, "body").text
            assert browser.find_elements(By.CSS_SELECTOR, "script, b, [onerror]") == []
            images = browser.find_elements(By.TAG_NAME, "img")
            assert len(images) == plots
            for image in images:
                browser.execute_script("arguments[0].scrollIntoView()", image)
                WebDriverWait(browser, 30).until(lambda _: image.get_property("naturalWidth"))
            assert browser.get_log("browser") == []


@pytest.mark.parametrize("scheme, background", [("light", "rgba(255, 255, 255, 1)"),
                                                ("dark", "rgba(20, 24, 29, 1)")])
def test_the_page_to_send_fits_a_phone(browser, tmp_path, scheme, background):
    (tmp_path / "page.html").write_bytes(smtool("info", "--html", EXAMPLE_MODEL).data)
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                            {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False})
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia",
                            {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
    browser.get((tmp_path / "page.html").as_uri())
    unfold_all(browser)
    body = browser.find_element(By.TAG_NAME, "body")
    assert body.value_of_css_property("background-color") == background
    assert "serving_default" in body.text and browser.find_elements(By.CSS_SELECTOR, "td svg path")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 390
