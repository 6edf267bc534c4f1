"""Real VS Code for the tests: code-server on loopback, shown in Chromium."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect, sync_playwright

from tests.editors.story import BATON
from tests.support.needs import ROOT, program

EXTENSION = ROOT / "editors" / "vscode"
SCREENSHOTS = os.environ.get("BATON_SCREENSHOTS")  # read now, because each test clears BATON_ variables
USER_ENVIRONMENT = dict(os.environ)  # npm needs the real HOME
PATIENCE = 90
SETTINGS = {
    "telemetry.telemetryLevel": "off",
    "update.mode": "none",
    "extensions.autoUpdate": False,
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "json.schemaDownload.enable": False,
    "chat.disableAIFeatures": True,
    "remote.autoForwardPorts": False,
    "breadcrumbs.enabled": False,
    "git.enabled": False,
    "files.autoSave": "off",
    "editor.minimap.enabled": False,
    "window.autoDetectColorScheme": True,
    "window.commandCenter": False,
    "window.title": "${rootName}",
    "terminal.integrated.gpuAcceleration": "off",  # then its text can be read
    "workbench.enableExperiments": False,
    "workbench.startupEditor": "none",
    "workbench.tips.enabled": False,
    "workbench.secondarySideBar.defaultVisibility": "hidden",
}
CHROMIUM = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def package():
    """The .vsix, built again if any source is newer."""
    vsix = EXTENSION / "baton.vsix"
    sources = [
        EXTENSION / "package.json",
        *(f for d in ("src", "webview", "media") for f in (EXTENSION / d).iterdir()),
    ]
    with FileLock(EXTENSION / "dist" / "build.lock"):
        if not vsix.exists() or vsix.stat().st_mtime < max(source.stat().st_mtime for source in sources):
            npm = shutil.which("npm") or program("npm")
            if not (EXTENSION / "node_modules").exists():
                subprocess.run([npm, "install"], cwd=EXTENSION, env=USER_ENVIRONMENT, check=True)
            subprocess.run([npm, "run", "package"], cwd=EXTENSION, env=USER_ENVIRONMENT, check=True)
    return vsix


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return value


@contextmanager
def running(folder):
    """One code-server with the extension installed, and one browser."""
    server, chromium = program("code-server"), program("chromium")
    # Without any installed Baton, so that the extension finds only the one in ~/.local/bin.
    path = [str(Path(server).parent), *(p for p in os.get_exec_path() if not shutil.which("baton", path=p))]
    environment = {"PATH": os.pathsep.join(path), "HOME": str(folder), "EXTENSIONS_GALLERY": "{}"}
    command = [server, "--user-data-dir", folder / "data", "--extensions-dir", folder / "extensions"]
    command += ["--disable-telemetry", "--disable-update-check"]
    subprocess.run([*command, "--install-extension", package()], env=environment, check=True)
    command += [
        "--auth",
        "none",
        "--bind-addr",
        "127.0.0.1:0",
        "--disable-workspace-trust",
        "--disable-proxy",
    ]
    log = folder / "code-server.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command, env=environment, stdout=output, stderr=output, start_new_session=True
        )
    try:
        url = until(lambda: re.search(r"http://127\.0\.0\.1:\d+", log.read_text()))[0]
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM)
            # With no GPU, drawing a spinner would keep a core busy.
            context = browser.new_context(
                viewport={"width": 1280, "height": 800}, color_scheme="dark", reduced_motion="reduce"
            )
            context.set_default_timeout(PATIENCE * 1000)
            expect.set_options(timeout=PATIENCE * 1000)
            yield Installation(folder, url, context)
            browser.close()
    finally:
        os.killpg(process.pid, signal.SIGTERM)
        process.wait()


class Installation:
    def __init__(self, home, url, browser):
        self.home, self.url, self.browser = home, url, browser
        self.baton = home / ".local" / "bin" / "baton"

    def install_baton(self, **environment):
        """A launcher that gives the server this test's HOME and PATH, and notes its process id."""
        environment = {name: os.environ[name] for name in ("HOME", "BATON_HOME", "PATH")} | environment
        variables = shlex.join(f"{name}={value}" for name, value in environment.items())
        self.baton.parent.mkdir(parents=True, exist_ok=True)
        self.baton.write_text(
            f'#!/bin/sh\n[ "$1" = serve ] && echo $$ > "$HOME/pid"\n'
            f'exec env {variables} {shlex.quote(BATON)} "$@"\n'
        )
        self.baton.chmod(0o755)

    def crash_baton(self):
        os.kill(int((self.home / "pid").read_text()), signal.SIGKILL)

    def settings_file(self, kind):
        """`User`, or `Machine` for machine-scoped settings."""
        path = self.home / "data" / kind / "settings.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    @contextmanager
    def window(self, project):
        self.settings_file("User").write_text(json.dumps(SETTINGS))
        self.settings_file("Machine").write_text("{}")
        page = self.browser.new_page()
        window = Window(page)
        try:
            page.goto(f"{self.url}/?folder={project}" if project else f"{self.url}/?ew=true")
            yield window
        finally:
            window.screenshot("last", themes=[])
            page.goto("about:blank")  # leaving the page, unlike closing it, ends its extension host
            page.close()


class Window:
    def __init__(self, page):
        self.page = page
        self.chat = page.frame_locator("iframe.webview").frame_locator("#active-frame")
        self.prompt = self.chat.get_by_label("Message", exact=True)
        self.log = self.chat.get_by_role("log")
        self.tab = page.locator(".tab.active")
        self.editor = page.locator(".editor-instance .view-lines").last
        self.status = page.locator(".statusbar")
        self.terminal = page.locator(".terminal-wrapper.active .xterm-rows")
        self.picker = page.locator(".quick-input-list")
        self.dialog = page.locator(".monaco-dialog-box")
        self.diff = page.locator(".monaco-diff-editor")
        self.question = self.chat.get_by_role("alertdialog")

    def open_chat(self):
        self.page.locator('.activitybar a[aria-label^="Baton"]').click()

    def command(self, title):
        row = self.page.locator(".quick-input-list .monaco-list-row").get_by_text(title, exact=True).first
        deadline = time.monotonic() + PATIENCE
        while True:  # the palette does not refresh when a command appears late, and closes when focus moves
            self.page.keyboard.press("F1")
            try:
                self.page.locator(".quick-input-box input").fill(f">{title}", timeout=5000)
                return row.click(timeout=5000)
            except PlaywrightTimeout:
                assert time.monotonic() < deadline, f"there is no command {title}"

    def choose(self, text):
        self.row(text).click()

    def row(self, text):
        return self.picker.locator(".monaco-list-row", has_text=text).first

    def enter(self, asked, text=""):
        """Answers the input box whose prompt has `asked`."""
        expect(self.page.locator(".quick-input-message", has_text=asked)).to_be_visible()
        box = self.page.locator(".quick-input-box input")
        box.fill(text)
        box.press("Enter")

    def send(self, text):
        self.prompt.fill(text)
        self.prompt.press("Enter")

    def option(self, name):
        """A button of the open question. A click waits until it takes answers."""
        return self.question.get_by_role("button", name=name).first

    def tool(self, title):
        return self.log.locator(".tool", has=self.chat.locator("summary", has_text=title)).last

    def button(self, name):
        return self.chat.get_by_role("button", name=name, exact=True)

    def lens(self, title):
        return self.page.locator(".codelens-decoration a", has_text=title).first

    def expect_reply(self, text):
        expect(self.log).to_contain_text(text)
        self.expect_idle()

    def expect_idle(self):
        expect(self.log).to_have_attribute("aria-busy", "false")

    def expect_message(self, text):
        """It is left to expire: notifications move as others come and go, so a click on one can miss."""
        message = self.page.locator(".notifications-toasts .notification-list-item", has_text=text)
        expect(message.first).to_be_attached()

    def reload(self):
        with self.page.expect_event("load"):
            self.command("Developer: Reload Window")

    def screenshot(self, name, themes=("light", "dark")):
        if not SCREENSHOTS:
            return
        for theme in themes:
            self.page.emulate_media(color_scheme=theme)
            self.page.wait_for_selector(".monaco-workbench.vs" + "-dark" * (theme == "dark"))
            self.page.wait_for_timeout(700)  # the webview follows a little later
            self.page.screenshot(path=Path(SCREENSHOTS) / f"vscode-{name}-{theme}.png")
        if not themes:
            self.page.screenshot(path=Path(SCREENSHOTS) / f"vscode-{name}.png")
