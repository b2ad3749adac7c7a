"""Chromium and Firefox, and a user's hands on our pages."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from support.tools import ROOT, call

QUIET = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in [*QUIET.split(), *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    return webdriver.Chrome(service=service, options=options)


def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    options.add_argument("-headless")
    driver = call(ROOT / "fixtures/conda-program", "geckodriver", timeout=900).stdout.strip()
    service = webdriver.firefox.service.Service(f"{driver}/bin/geckodriver", log_path=os.devnull)
    return webdriver.Firefox(service=service, options=options)


class Page:
    def __init__(self, browser, path, width=1300):
        self.browser = browser
        browser.set_window_size(width, 900)
        browser.get(f"file://{path}")

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def __getitem__(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return self[selector].get_property("textContent")

    def labels(self, selector=".frames div"):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.browser.execute_script(script, selector)

    def having(self, selector, ending):
        index = next(i for i, text in enumerate(self.labels(selector)) if text.endswith(ending))
        return self.all(selector)[index]

    def frame(self, name):
        return self.having(".frames div", name)

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def control(self, key):
        chain = ActionChains(self.browser).key_down(Keys.CONTROL).send_keys(key)
        chain.key_up(Keys.CONTROL).perform()

    def search(self, text):
        self["input"].click()
        self.control("a")
        self.press(text)
        return self.text(".matched")

    def clipboard(self):
        script = "const a = document.body.appendChild(document.createElement('textarea')); a.focus({preventScroll: true}); a.style.cssText = 'position: fixed; top: 0; right: 0'; return a"
        area = self.browser.execute_script(script)
        self.control("v")
        text = area.get_property("value")
        self.browser.execute_script("arguments[0].remove()", area)
        return text

    def is_in_view(self, element):
        script = """const box = arguments[0].getBoundingClientRect();
            const top = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
            return box.right <= innerWidth && arguments[0].contains(top)"""
        return self.browser.execute_script(script, element)
