"""Headless Chromium, driven by its DevTools protocol over a pair of pipes."""

import json
import os
import subprocess

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    # Containers seldom allow Chromium's sandbox, and the pages are the tests' own.
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
NO_BUS = {"DBUS_SYSTEM_BUS_ADDRESS": "disabled:", "DBUS_SESSION_BUS_ADDRESS": "disabled:"}


class Browser:
    """One tab. `requests` holds every address that its page has asked for."""

    def __init__(self, profile):
        # Chromium reads commands from descriptor 3, and answers on 4.
        launcher = ["sh", "-c", 'exec timeout 300 chromium "$@" 3<&0 4>&1 1>&2', "sh"]
        self._process = subprocess.Popen(
            [*launcher, *FLAGS, f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | NO_BUS,
        )
        self._unread = b""
        self._session = {}
        self._loaded = False
        self.requests = []
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", flatten=True, **target)
        self._call("Page.enable")
        self._call("Network.enable")
        # The page's policy must not hide a flaw in its escaping.
        self._call("Page.setBypassCSP", enabled=True)

    def close(self):
        self._process.stdin.close()
        self._process.wait()

    def open(self, path, width=1100):
        self._call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=800,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.requests = []
        self._loaded = False
        self._call("Page.navigate", url=path.as_uri())
        while not self._loaded:
            self._receive()

    def evaluate(self, expression):
        answer = self._call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression):
        """The value of `expression` for each element `e` that matches."""
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{elements}.map(e => {expression})")

    def text(self, selector):
        """What a reader sees of the one element that matches."""
        [text] = self.each(selector, "e.innerText")
        return text

    def rows(self, selector):
        """What a reader sees of each cell of the tables there."""
        return self.each(f"{selector} tbody tr", "[...e.cells].map(cell => cell.innerText.trim())")

    def boxes(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")

    def _call(self, method, **params):
        command = {"id": 1, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        self._process.stdin.flush()
        while "id" not in (message := self._receive()):
            pass
        assert "result" in message, message
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            block = self._process.stdout.read1()
            assert block, "Chromium has ended; is it installed?"
            self._unread += block
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        if message.get("method") == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        self._loaded |= message.get("method") == "Page.loadEventFired"
        return message
