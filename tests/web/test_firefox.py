"""The pages' main tests in Firefox, from disk and with no network.

Playwright drives only its own build of Firefox, so this speaks WebDriver BiDi to the system's,
which needs no driver.
"""

import itertools
import json
import os
import re
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest
from websockets.sync.client import connect

PROBES = Path(__file__).with_name("probes.js").read_text(encoding="utf-8")
SLICED = "sparse-attention/lab-cpu.html"
HOME, END, ENTER = "\ue011", "\ue010", "\ue007"
PATIENCE = 120  # seconds; a busy machine is no fault of the page
PREFERENCES = {
    "remote.prefs.recommended": False,  # they would let a page read files, as a reader's Firefox does not
    "layout.css.prefers-color-scheme.content-override": 0,  # dark
    "widget.gtk.overlay-scrollbars.enabled": True,  # as on a phone
    "focusmanager.testmode": True,
    "browser.preonboarding.enabled": False,
    "browser.aboutwelcome.enabled": False,
    "browser.startup.homepage_override.mstone": "ignore",
    "termsofuse.bypassNotification": True,
    # Firefox itself must reach nothing either: it looks up no name, and its only proxy refuses.
    "datareporting.policy.dataSubmissionEnabled": False,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.proxy.type": 1,
    "network.proxy.socks": "127.0.0.1",
    "network.proxy.socks5_remote_dns": True,
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
}
REPORT_MISSING_FILES = """() => addEventListener(
  "error", ({ target }) => target !== window && console.error(`missing: ${target.src ?? target.href}`), true
)"""


class Firefox:
    """One tab. `faults` has its script errors, missing files and requests for anything but a file."""

    def __init__(self, connection):
        self.connection, self.ids, self.faults = connection, itertools.count(), []
        self.send("session.new", capabilities={})
        self.tab = self.send("browsingContext.create", type="tab")["context"]
        events = ["log.entryAdded", "network.beforeRequestSent"]
        self.send("session.subscribe", events=events, contexts=[self.tab])
        self.send("script.addPreloadScript", functionDeclaration=REPORT_MISSING_FILES, contexts=[self.tab])

    def send(self, method, **params):
        request_id = next(self.ids)
        self.connection.send(json.dumps({"id": request_id, "method": method, "params": params}))
        while (message := json.loads(self.connection.recv(PATIENCE))).get("id") != request_id:
            event = message["params"]
            # Firefox may lay out a page that it has only half parsed, and complain of half a fraction.
            # The probe `malformedMaths` checks the finished page instead.
            if event.get("level") == "error" and "Incorrect number of children" not in event["text"]:
                self.faults.append(event["text"])
            elif "request" in event and not event["request"]["url"].startswith(("file:", "data:", "blob:")):
                self.faults.append(f"outside request: {event['request']['url']}")
        if message["type"] == "error":
            raise RuntimeError(f"{method}: {message['message']}")
        return message["result"]

    def open(self, path, width=1280):
        self.send("browsingContext.navigate", context=self.tab, url="about:blank", wait="complete")
        self.faults.clear()
        self.send("browsingContext.setViewport", context=self.tab, viewport={"width": width, "height": 844})
        self.send("browsingContext.navigate", context=self.tab, url=path.as_uri(), wait="complete")
        self.wait_until_live()

    def run(self, script):
        done = self.send(
            "script.evaluate", expression=script, target={"context": self.tab}, awaitPromise=True
        )
        if done["type"] != "success":
            raise RuntimeError(done["exceptionDetails"]["text"])
        return done["result"]

    def value(self, script):
        return json.loads(self.run(f"Promise.resolve({script}).then(JSON.stringify)")["value"])

    def probe(self, name):
        return self.value(f"({PROBES}).{name}()")

    def texts(self, selector):
        shown = f"[...document.querySelectorAll({selector!r})].filter((one) => one.checkVisibility())"
        return self.value(f"{shown}.map((one) => one.textContent)")

    def wait_until(self, script):
        deadline, error = time.monotonic() + PATIENCE, None
        while time.monotonic() < deadline:
            try:
                if self.value(f"!!({script})"):
                    return
            except RuntimeError as caught:  # between two pages, there is nowhere to run it
                error = caught
            time.sleep(0.05)
        pytest.fail(f"waited in vain for {script}: {error or self.faults}")

    def wait_until_live(self, address=""):
        loaded = f"location.href.includes({address!r}) && document.readyState == 'complete'"
        self.wait_until(f"{loaded} && !document.querySelector('.ab-figure:not([data-live])')")

    def click(self, selector):
        query = f"document.querySelector({selector!r})"
        self.run(f"{query}.scrollIntoView({{ block: 'center' }})")
        # The scroll's event comes with the next frame, and would hide a tooltip that the click had shown.
        self.run("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        element = self.run(query)
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": {"type": "element", "element": element}}
        self._act("pointer", [move, *({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))])

    def type(self, selector, keys):
        self.run(f"document.querySelector({selector!r}).focus()")
        self._act("key", [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")])

    def _act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self.send("input.performActions", context=self.tab, actions=[source])


@pytest.fixture(scope="module")
def firefox(need, tmp_path_factory):
    program = next(
        filter(None, map(shutil.which, (os.environ.get("FIREFOX", "firefox-esr"), "firefox"))), None
    )
    need(program, "needs Firefox on PATH, or named in FIREFOX")
    profile = tmp_path_factory.mktemp("firefox")
    with socket.socket() as refusing, (profile / "log.txt").open("w") as log:
        refusing.bind(("127.0.0.1", 0))
        preferences = PREFERENCES | {"network.proxy.socks_port": refusing.getsockname()[1]}
        lines = (
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items()
        )
        (profile / "user.js").write_text("".join(lines))
        command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
        environment = os.environ | {"HOME": str(profile), "MOZ_CRASHREPORTER_DISABLE": "1"}
        with subprocess.Popen([*command, "about:blank"], stdout=log, stderr=log, env=environment) as process:
            try:
                address = listening_at(process, profile / "log.txt")
                with connect(
                    f"{address}/session", proxy=None, max_size=None, ping_interval=None
                ) as connection:
                    yield Firefox(connection)
            finally:
                process.terminate()


def listening_at(process, log):
    deadline = time.monotonic() + PATIENCE
    while not (match := re.search(r"BiDi listening on (ws://\S+)\n", log.read_text())):
        assert process.poll() is None and time.monotonic() < deadline, log.read_text()
        time.sleep(0.05)
    return match[1]


def test_what_goes_wrong_in_a_page_is_noticed(firefox, served, tmp_path):
    page = tmp_path / "broken.html"
    page.write_text(
        f'<img src="{served}index.html"><script src="lost.js"></script><script>undefinedName</script>'
        "<math><mfrac><mi>a</mi></mfrac></math>"
    )
    firefox.open(page)
    for fault in ("outside request", "lost.js", "undefinedName"):
        assert any(fault in text for text in firefox.faults), firefox.faults
    assert firefox.probe("malformedMaths") == ["<mfrac><mi>a</mi></mfrac>"]
    (tmp_path / "beside.txt").write_text("A page may not read this.")
    assert firefox.value("fetch('beside.txt').then(() => 'read', () => 'refused')") == "refused"


def test_pages_draw_and_come_alive_on_a_phone_in_the_dark(firefox, site, thorough):
    sample = [site / "chapters/openings/anchoring.html", site / "ablation/mudd-speedrun.html"]
    panels, faults_by_page = 0, {}
    for page in sorted(site.rglob("*.html")) if thorough else sample:
        firefox.open(page, width=390)
        marks, brightness = firefox.probe("visibleMarksPerPanel"), firefox.probe("brightness")
        assert all(marks), page
        assert firefox.value("document.querySelectorAll('.ab-chart > div > svg').length") == len(marks), page
        assert brightness["page"] < 50 and brightness["label"] > 110, page
        probes = ("tooWide", "clippedOrOverlappingLabels", "malformedMaths")
        faults = [fault for probe in probes for fault in firefox.probe(probe)] + firefox.faults
        if faults:
            faults_by_page[page.relative_to(site).as_posix()] = faults
        panels += len(marks)
    assert faults_by_page == {}
    assert panels > (100 if thorough else 8)
    assert firefox.value("innerWidth") == 390


def test_a_pages_controls_work_and_back_keeps_them(firefox, site):
    firefox.open(site / SLICED)
    dimmed = "document.querySelectorAll('#figure-scaling .role-mark > [style*=opacity]').length"
    firefox.click("#figure-scaling [data-series=MoBA]")
    assert 0 < firefox.value(dimmed) < sum(firefox.probe("visibleMarksPerPanel"))
    firefox.click("#figure-scaling .ab-panel:last-child .mark-symbol.role-mark path")
    assert firefox.texts(".ab-tooltip dd")[:2] == ["MoBA", "384-512"]
    firefox.click("#figure-scaling [data-series=MoBA]")
    assert firefox.value(dimmed) == 0

    assert "undecided" in firefox.texts(".ab-margin .ab-badge")
    firefox.type(".ab-margin input", END)
    assert set(firefox.texts(".ab-margin .ab-badge")) == {"supported"}

    before = firefox.probe("labelsPerPanel")
    firefox.click("#figure-scaling [data-zoom=in]")
    firefox.type("#figure-scaling select", HOME)
    after = firefox.probe("labelsPerPanel")
    assert after != before
    assert all(firefox.probe("visibleMarksPerPanel"))
    parts = firefox.texts("[data-slice]")
    assert parts and all("0-96" in part for part in parts)

    firefox.click("a[rel=prev]")
    firefox.wait_until(f"!location.href.includes({SLICED!r}) && document.readyState == 'complete'")
    firefox.run("history.back()")
    firefox.wait_until_live(SLICED)
    assert firefox.probe("labelsPerPanel") == after
    assert firefox.value("document.querySelector('#figure-scaling select').value") == "0-96"
    assert firefox.texts("[data-slice]") == parts
    assert firefox.faults == []


def test_search_finds_a_phrase_and_lands_on_it(firefox, site):
    firefox.open(site / "chapters/references.html")
    firefox.type("input[type=search]", f'"the speedrun asks"{ENTER}')
    firefox.wait_until("document.querySelector('ul.search a')")
    firefox.click("ul.search a")
    firefox.wait_until_live("mudd-speedrun.html")
    assert firefox.probe("matchesInView") == ["The speedrun asks"]
    assert firefox.faults == []
