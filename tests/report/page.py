"""A report in the browser, as its reader handles it."""

import json
from urllib.parse import parse_qsl, urlencode, urlsplit

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from ..browser import set_viewport

WIDE, NARROW = 1366, 400
_WITH_TEXT = """return [...document.querySelectorAll(arguments[0])].find(
    (node) => node.textContent.startsWith(arguments[1]))"""
_SCENE = """const canvas = document.querySelector('canvas');
    const [block] = chosenDevice().sections[0].blocks, lanes = decodedLanes(block.lanes);
    const mark = parsedMark(lanes, field('mark'));
    const scene = sceneOf(lanes, canvas.clientWidth, wantedView(block, mark), mark);
    const band = scene.bands.find(({lane}) => lane.id === arguments[0]);
    const [x, y] = [scene.xOf(arguments[1]), band.top + band.rows * ROW_HEIGHT - 3];"""
# From a copy, since Chromium warns of a canvas that is read often.
_OPACITY = """const pen = new OffscreenCanvas(1, 1).getContext('2d');
    pen.drawImage(canvas, -Math.floor(x), -y);
    return pen.getImageData(0, 0, 1, 1).data[3] / 255"""


class Page:
    def __init__(self, driver):
        self.driver, self._loaded, self._opened = driver, None, set()

    def open(self, path, width=WIDE, **fields):
        """A page that is there already only gets another address, which is much faster."""
        self._opened.add(path.as_uri())
        if self._loaded == (path, width) and not fields:
            self.run("go(Object.fromEntries([...address.keys()].map((name) => [name, '']))); scrollTo(0, 0)")
            self.run("document.querySelector('nav a').focus()")
        else:
            if self._loaded and self._loaded[0] == path:
                self.driver.get("about:blank")
            set_viewport(self.driver, width)
            self.driver.get(f"{path.as_uri()}#{urlencode(fields)}")
        self._loaded = path, width

    def draw_plots(self, within="body"):
        """As if each had been scrolled to."""
        self.run(
            "document.querySelectorAll(arguments[0]).forEach((own) => undrawn.get(own)?.())",
            f"{within} .plot",
        )

    def complaints(self):
        events = (json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance"))
        urls = {e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"}
        foreign = [url for url in urls - self._opened if not url.startswith(("data:", "blob:"))]
        return [*self.driver.get_log("browser"), *foreign]

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.run(
            "return [...document.querySelectorAll(arguments[0])].map((own) => own.textContent)", selector
        )

    def text(self, selector):
        return self.run("return document.querySelector(arguments[0]).innerText", selector)

    def column(self, section, title):
        return self.texts(f"#{section} td:nth-child({self.texts(f'#{section} th').index(title) + 1})")

    def click(self, within, text=""):
        """On the first link or button there whose text begins so."""
        node = self.run(_WITH_TEXT, f"{within} :is(a, button)", text)
        assert node, f"{within} has no {text}"
        self.run("arguments[0].scrollIntoView({block: 'center'})", node)
        ActionChains(self.driver, duration=0).click(node).perform()

    def press(self, *keys):
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def tab_to(self, selector):
        for _ in range(40):
            if self.run("return document.activeElement.matches(arguments[0])", selector):
                return
            self.press(Keys.TAB)
        raise AssertionError(f"the Tab key does not reach {selector}")

    def choose(self, device):
        Select(self.find("#device")).select_by_visible_text(device)

    def wait_for(self, condition):
        return WebDriverWait(self.driver, 20, 0.03).until(lambda _: condition())

    def back(self):
        before = self.run("return String(address)")
        self.driver.back()
        self.wait_for(lambda: self.run("return String(address)") != before)

    @property
    def address(self):
        self.wait_for(lambda: self.run("return location.hash.slice(1) === String(address)"))
        return dict(parse_qsl(urlsplit(self.driver.current_url).fragment))

    @property
    def device(self):
        """On which the selector and the content agree."""
        [label] = {self.find("#device").get_property("value"), *self.texts("#device-sections h2 small")}
        return label

    @property
    def marked(self):
        """What the timeline, which must be on the screen, says is marked."""
        assert -1 <= self.run("return document.querySelector('#timeline').getBoundingClientRect().top") < 400
        return self.text(".inspector")

    def pointer_at(self, lane, instant):
        script = f"{_SCENE} const box = canvas.getBoundingClientRect(); return [box.x + x, box.y + y]"
        actions = ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(*map(round, self.run(script, lane, instant)))
        return actions

    def opacity_at(self, lane, instant):
        return self.run(_SCENE + _OPACITY, lane, instant)
